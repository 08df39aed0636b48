package wrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/kballard/go-shellquote"
)

// An Exit is how a program ended that did not succeed. The wrapper ends the same way.
type Exit struct {
	Status int
	Signal syscall.Signal // if it was killed

	// Stderr is the start and the end of what it printed.
	Stderr string

	// Job is the call that failed. Its Toolkit is nil for a host link.
	Job Job
}

func (e Exit) Error() string {
	if e.Signal != 0 {
		return "nvcc was killed: " + e.Signal.String()
	}
	return fmt.Sprint("nvcc failed with exit status ", e.Status)
}

// A process is a program to run.
type process struct {
	path string
	args []string
	env  []string // beside this process's

	// messages takes what would go to stderr, unless it is nil.
	messages io.Writer
}

// killDelay is how long a program may take to obey a signal.
const killDelay = 2 * time.Second

// run runs a process with the job's streams. If ctx ends with an [Exit] that
// has a signal, the process gets that signal.
func (c *call) run(ctx context.Context, p process) error {
	c.explain("running " + shellquote.Join(slices.Concat(p.env, []string{p.path}, p.args)...))
	cmd := exec.CommandContext(ctx, p.path, p.args...)
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = c.Dir, c.Stdin, killDelay
	cmd.Env = slices.Concat(cmd.Environ(), p.env, []string{c.guard.Env()})
	cmd.Cancel = func() error {
		signal := syscall.SIGTERM
		if exit, ok := errors.AsType[Exit](context.Cause(ctx)); ok && exit.Signal != 0 {
			signal = exit.Signal
		}
		err := cmd.Process.Signal(signal)
		// nvcc does not pass a signal on, and waits for its children.
		c.guard.Halt()
		return err
	}
	tap, err := newTap(cmd, c.Stdout, c.Stderr, cmp.Or(p.messages, c.Stderr))
	if err != nil {
		return err
	}
	if err = cmd.Start(); err != nil {
		tap.finish()
		return fmt.Errorf("cannot run %s: %w", p.path, err)
	}
	c.guard.Started(cmd.Process.Pid)
	err = cmd.Wait()
	exit := ExitOf(cmd.ProcessState)
	// After Ctrl-C, nvcc may fail in the ordinary way, and before the signal has ended ctx.
	if !cmd.ProcessState.Success() || ctx.Err() != nil {
		c.guard.Halt()
	}
	exit.Stderr, exit.Job = tap.finish(), c.Job
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !cmd.ProcessState.Success():
		return exit
	case errors.Is(err, exec.ErrWaitDelay):
		return nil
	default:
		return err
	}
}

// ExitOf returns how a process ended.
func ExitOf(state *os.ProcessState) Exit {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return Exit{Status: 128 + int(status.Signal()), Signal: status.Signal()}
	}
	return Exit{Status: state.ExitCode()}
}
