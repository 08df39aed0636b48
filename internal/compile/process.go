package compile

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/compile/action"
	"github.com/gogpu/gogpu/internal/proc"
)

// wholeJob returns the job of a line that is left to nvcc, without its command. The
// source is empty if it compiles no device code.
func wholeJob(line cmdline.Line) action.Job {
	job := action.Job{Mode: action.Attached, Action: action.Action{Tool: action.NVCC}}
	if sources := line.DeviceSources(); len(sources) > 0 && line.Phase() > cmdline.Preprocess && !line.WritesNoCode() {
		job.Source = line.Resolve(sources[0])
	}
	return job
}

// execute runs nvcc, or a launcher in front of it. If its job compiles a source, it waits for memory first.
// With privateTemp, it gets a TMPDIR of its own, which the guard removes.
func (r run) execute(ctx context.Context, nvcc proc.Command, job action.Job, privateTemp bool) error {
	r.Explain("running " + nvcc.String())
	if privateTemp {
		// If the folder cannot be made, nvcc will say in its own words what is wrong with TMPDIR.
		if dir, err := r.Guard.TempDir(); err == nil {
			nvcc.Env = append(slices.Clip(nvcc.Env), "TMPDIR="+dir)
		}
	}
	var err error
	if job.Source == "" {
		err = nvcc.Run(ctx, r.Guard)
	} else {
		job.Args, job.Env, job.Dir = append([]string{nvcc.Path}, nvcc.Args...), nvcc.Env, nvcc.Dir
		job.Stdin, job.Stdout, job.Stderr = nvcc.Stdin, nvcc.Stdout, nvcc.Stderr
		err = r.executors.Executor.Run(ctx, job).Err
	}
	if exit, ok := errors.AsType[proc.Exit](err); ok && ctx.Err() == nil {
		return Failure{Exit: exit}
	}
	return err
}

// render turns a line into the command that runs nvcc on the run's streams.
func (r run) render(line cmdline.Line) (proc.Command, error) {
	command, err := line.Render(func(content string) (string, error) {
		path, err := r.Guard.ScratchPath("options.rsp")
		if err != nil {
			return "", err
		}
		return path, os.WriteFile(path, []byte(content), 0o600)
	})
	return proc.Command{Path: r.Toolkit.NVCC, Args: command.Args, Env: command.Env, Dir: line.Dir,
		Stdin: r.Stdin, Stdout: r.Stdout, Stderr: r.Stderr}, err
}
