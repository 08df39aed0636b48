// Package steps runs the steps of one nvcc compile itself, as a graph.
//
// nvcc is a driver. For each source it runs a list of programs, which
// `nvcc --dryrun` prints as shell commands. For two architectures they are:
//
//	preprocess ── cudafe++ ─────────────────────────────┐
//	                 │ module id                        │
//	preprocess ── cicc (75) ── ptxas (75) ─┐            │
//	preprocess ── cicc (90) ── ptxas (90) ─┴─ fatbinary ┴─ host compiler
//
// nvcc runs them one by one, or with --threads on a number of cores that is
// fixed when it starts. This package runs the same commands, in the same
// environment, and asks for a core before each one. So a long compile uses
// cores as they fall idle, and a busy machine runs no more steps than it has
// cores. Two kinds of step may also start before their input exists: see
// moduleid.go and fatbin.go.
//
// Each step becomes a job for an [action.Executor], which may find it in a cache or
// send it to another machine. job.go decides which steps are known well enough for that.
//
// The result must be what nvcc would give without --threads. Each step's
// messages are held, and printed in nvcc's order. When a step fails, the steps
// that nvcc would have run before it still finish, and the first failure in
// nvcc's order is the result. Messages of later steps are dropped.
//
// Whatever is not recognised in full is left to nvcc: see [Eligible] and
// parse.go. That can also be decided late, as when a step is killed. Nothing
// has been printed by then, so the caller just runs nvcc.
package steps

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/compile/action"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/proc"
	"github.com/gogpu/gogpu/internal/proc/guard"
)

// An Unrecognised error says why a compile must be left to nvcc.
type Unrecognised struct{ Reason string }

func (u Unrecognised) Error() string { return u.Reason }

func unrecognised(format string, args ...any) error {
	return Unrecognised{fmt.Sprintf(format, args...)}
}

// Cores hands out cores beyond the one that every compile has.
type Cores interface {
	// TryAcquire takes one more core if one is idle. It never waits.
	TryAcquire() bool

	// Yield gives one of them back.
	Yield()
}

// A Compile is one run of nvcc, to be carried out step by step.
type Compile struct {
	// NVCC is the run that is replaced, and Line is what nvcc would read from it.
	NVCC proc.Command
	Line cmdline.Line

	Guard *guard.Guard
	Cores Cores
	Executors

	// CanSplit tells that ptxas has --split-compile.
	CanSplit bool
}

// Executors say where steps run.
type Executors struct {
	// Executor is the one to ask, and hands jobs on to the others. Cache is one of those, or nil.
	Executor action.Executor
	Cache    *action.Cache

	// IsSpread tells that heavy steps go to other machines, so that none should start early here.
	IsSpread bool
}

// Eligible returns an [Unrecognised] error unless the line is a plain compile
// of one source by an nvcc whose dry run tells all that it would do.
func Eligible(nvcc string, version gencode.Version, line cmdline.Line) error {
	// The dependency filter and the files that steps exchange were compared with these releases and none beyond.
	oldest, beyond := gencode.Version{Major: 12, Minor: 4}, gencode.Version{Major: 13, Minor: 3}
	inputs, phase := line.Values(cmdline.Input), line.Phase()
	isCompile := phase == cmdline.Compile || phase == cmdline.Fatbin
	hasOneSource := len(inputs) == 1 && len(line.DeviceSources()) == 1 && isRegular(line.Resolve(inputs[0]))
	switch {
	case runtime.GOOS != "linux":
		return unrecognised("gogpu runs steps only on Linux")
	case version.Before(oldest) || !version.Before(beyond):
		return unrecognised("gogpu does not know the steps of CUDA %s", version)
	case !isCompile || !hasOneSource || line.WritesNoCode():
		return unrecognised("this is not a compile of one CUDA source")
	case !fsutil.Exists(filepath.Dir(action.Folder)):
		return unrecognised("/proc is not mounted")
	case !isDriver(nvcc):
		return unrecognised("%s is a wrapper, which may do more than its dry run shows", nvcc)
	}
	// An option that cmdline does not list is known by its word alone.
	options := line.OtherWords()
	for argument := range line.All() {
		options = append(options, "--"+string(argument.Option))
	}
	if i := slices.IndexFunc(options, actsInDriver); i >= 0 {
		return unrecognised("nvcc itself carries out %s", options[i])
	}
	if line.Has(cmdline.Threads, cmdline.Jobserver) {
		return unrecognised("the command line sets its own threads")
	}
	return nil
}

// actsInDriver reports the options whose effect is not in the commands of a dry run.
func actsInDriver(word string) bool {
	option, _, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
	return slices.Contains(strings.Fields(`verbose v verbose2 vv v2 time keep save-temps keep-dir objdir-as-tempdir objtemp
		fdevice-time-trace input-drive-prefix idp dependency-drive-prefix ddp drive-prefix dp`), option)
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// isDriver tells nvcc from a script or a compile cache of that name.
func isDriver(nvcc string) bool {
	resolved, _ := filepath.EvalSymlinks(nvcc)
	return isProgramNamed(nvcc, "nvcc") && isRegular(resolved+".profile")
}

// Run carries out a compile that is [Eligible]. If a step fails, the error is a
// [Failure]. After an [Unrecognised] error, nothing has been printed.
func (c Compile) Run(ctx context.Context) error {
	temp, err := c.Guard.TempDir()
	if err != nil {
		return unrecognised("%v", err)
	}
	c.NVCC.Env = append(slices.Clip(c.NVCC.Env), "TMPDIR="+temp)
	var printed bytes.Buffer
	dryRun := c.NVCC
	dryRun.Args, dryRun.Stdin, dryRun.Stdout, dryRun.Stderr = append([]string{"--dryrun"}, c.NVCC.Args...), nil, &printed, &printed
	if err := dryRun.Run(ctx, c.Guard); ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return unrecognised("the dry run failed")
	}
	listed, err := parse(printed.String(), temp)
	if err != nil {
		return err
	}
	if err := checkRules(c.Line, listed); err != nil {
		return err
	}
	c.NVCC.Env = append(c.NVCC.Env, listed.env...)
	workspace, err := makeWorkspace(temp, listed)
	defer os.RemoveAll(string(workspace))
	if err != nil {
		return unrecognised("%v", err)
	}
	run := newRun(c, listed, workspace)
	ran, err := run.all(ctx)
	if err == nil && run.isDrafted {
		err = run.deliver()
	}
	if _, leftToNVCC := errors.AsType[Unrecognised](err); leftToNVCC {
		return err
	}
	messages := listed.warnings
	_, _ = fmt.Fprint(c.NVCC.Stderr, messages)
	for _, result := range ran {
		// A path through a descriptor would mean nothing to the reader.
		result.Stderr = bytes.ReplaceAll(result.Stderr, []byte(prefix), []byte(filepath.Join(temp, nameStart)))
		result.Replay(c.NVCC.Stdout, c.NVCC.Stderr)
		messages += string(result.Stderr)
	}
	if exit, failed := errors.AsType[proc.Exit](err); failed && ctx.Err() == nil {
		exit.Stderr = messages
		return run.failure(exit)
	}
	return err
}

// makeWorkspace makes the folder for one run's temporary files. A later run of the same call uses the same names.
func makeWorkspace(temp string, listed listing) (action.Workspace, error) {
	dir, err := os.MkdirTemp(temp, nameStart)
	workspace := action.Workspace(dir)
	if err == nil && listed.hostsCicc != nil {
		err = os.Symlink(filepath.Base(listed.hostsCicc.value("--stub_file_name")), workspace.Path(listed.hostStub))
	}
	return workspace, err
}
