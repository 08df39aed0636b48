// Package compile carries out one run of nvcc whose command line is decided. It
// chooses how: step by step, by nvcc itself with threads, or behind ccache or
// sccache. Every way gives the outputs, messages and status of plain nvcc.
package compile

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/compile/steps"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/proc/guard"
	"github.com/gogpu/gogpu/internal/proc/slots"
	"github.com/gogpu/gogpu/toolchain"
)

// A Runner holds what all runs of one call of gogpu share.
type Runner struct {
	Toolkit  *toolchain.Toolkit
	Settings config.Build

	// Tree finds the build tree, which may name a launcher.
	Tree func() buildtree.Tree

	Guard *guard.Guard
	Lease *slots.Lease

	// HasSiblings tells that the caller is starting other compiles as well.
	HasSiblings bool

	// HasOuterCcache tells that gogpu has taken over from a ccache in front of it.
	HasOuterCcache bool

	// Explain takes what is shown under GOGPU_VERBOSE, and Warn what is always shown.
	Explain, Warn func(message string)
}

// Streams are the standard streams of a run. Stdin may be nil.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// A Failure is a run that did not succeed. It names architectures only if gogpu ran the steps.
type Failure = steps.Failure

// Run does what nvcc would do with a line, in the line's folder. If nvcc would fail, the error is a [Failure].
func (r Runner) Run(ctx context.Context, line cmdline.Line, streams Streams) error {
	executors, err := r.executors()
	if err != nil {
		return err
	}
	run := run{Runner: r, Streams: streams, executors: executors}
	if via := r.findLauncher(line); via.name != "" {
		return run.behindLauncher(ctx, line, via)
	}
	return run.withoutLauncher(ctx, line)
}

// Succeeds carries out a line as a trial, and prints nothing.
func (r Runner) Succeeds(ctx context.Context, line cmdline.Line) bool {
	r.Explain, r.Warn = func(string) {}, func(string) {}
	return r.Run(ctx, line, Streams{Stdout: io.Discard, Stderr: io.Discard}) == nil
}

// FilesRead has nvcc list the sources and headers that a line would read now. It returns nil if that fails.
func (r Runner) FilesRead(ctx context.Context, line cmdline.Line) []string {
	list, err := r.Guard.ScratchPath("headers.d")
	if err != nil || !r.Succeeds(ctx, line.WithoutDependencies().Without(cmdline.OutputFile).With("-M", "-o", list)) {
		return nil
	}
	names, _ := buildtree.ReadDepFile(list)
	return lists.Map(names, line.Resolve)
}

// A run is a [Runner] at work on one set of streams.
type run struct {
	Runner
	Streams
	executors steps.Executors
}

// stepsVariable set to "nvcc" leaves the steps of every compile to nvcc.
const stepsVariable = "GOGPU_STEPS"

// withoutLauncher runs the steps of a plain compile, and nvcc for any other line.
func (r run) withoutLauncher(ctx context.Context, line cmdline.Line) error {
	switch runner := os.Getenv(stepsVariable); runner {
	case "", "gogpu":
		err := r.steps(ctx, line)
		unrecognised, leftToNVCC := errors.AsType[steps.Unrecognised](err)
		if !leftToNVCC {
			return err
		}
		r.Explain("leaving the steps to nvcc: " + unrecognised.Reason)
	case "nvcc":
	default:
		return problem.New("%s=%q is neither gogpu nor nvcc", stepsVariable, runner).
			Fix("unset it, or set %s=nvcc to let nvcc run the steps of a compile", stepsVariable)
	}
	return r.leaveToNVCC(ctx, line, launcher{}, r.usefulThreads(line))
}

func (r run) steps(ctx context.Context, line cmdline.Line) error {
	if err := steps.Eligible(r.Toolkit.NVCC, r.Toolkit.Version, line); err != nil {
		return err
	}
	nvcc, err := r.render(line)
	if err != nil {
		return err
	}
	r.Explain("running the steps of " + nvcc.String())
	return steps.Compile{
		NVCC: nvcc, Line: line, Guard: r.Guard, Cores: r.Lease, Executors: r.executors,
		// ptxas was seen to give the same code with --split-compile from 12.9 on. 12.4 lacks the option.
		CanSplit: !r.Toolkit.Version.Before(gencode.Version{Major: 12, Minor: 9}),
	}.Run(ctx)
}
