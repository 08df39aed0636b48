package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/gogpu/gogpu/internal/proc/guard"
)

// A Command is a compiler or linker to run.
type Command struct {
	Path string
	Args []string
	Env  []string // beside this process's
	Dir  string

	Stdin          io.Reader
	Stdout, Stderr io.Writer

	// Started is told the id of the process, unless it is nil.
	Started func(pid int)
}

// String returns the command as a shell would take it.
func (c Command) String() string {
	return shellquote.Join(slices.Concat(c.Env, []string{c.Path}, c.Args)...)
}

// Getenv returns a variable as the program will see it.
func (c Command) Getenv(name string) string {
	for _, entry := range slices.Backward(c.Env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return os.Getenv(name)
}

// killDelay is how long a program may take to obey a signal.
const killDelay = 2 * time.Second

// Run runs the command under a guard. If it fails, the error is an [Exit]. If
// ctx ends with an Exit that has a signal, the program gets that signal.
func (c Command) Run(ctx context.Context, g *guard.Guard) error {
	cmd := exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Cancel = func() error {
		signal := syscall.SIGTERM
		if exit, ok := errors.AsType[Exit](context.Cause(ctx)); ok && exit.Signal != 0 {
			signal = exit.Signal
		}
		err := cmd.Process.Signal(signal)
		// nvcc does not pass a signal on, and waits for its children.
		g.Halt()
		return err
	}
	tee, err := c.under(g).start(cmd)
	if err != nil {
		return err
	}
	err = cmd.Wait()
	exit := ExitOf(cmd.ProcessState)
	// After Ctrl-C, nvcc may fail in the ordinary way, and before the signal has ended ctx.
	if !cmd.ProcessState.Success() || ctx.Err() != nil {
		g.Halt()
	}
	exit.Stderr = tee.finish()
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

// under returns the command with the mark by which a guard finds its processes.
func (c Command) under(g *guard.Guard) Command {
	c.Env = append(slices.Clip(c.Env), g.Env())
	return c
}

// start starts cmd with the command's folder, environment and streams.
func (c Command) start(cmd *exec.Cmd) (*stderrTee, error) {
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = c.Dir, c.Stdin, killDelay
	cmd.Env = slices.Concat(cmd.Environ(), c.Env)
	tee, err := newStderrTee(cmd, c.Stdout, c.Stderr)
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		tee.finish()
		return nil, fmt.Errorf("cannot run %s: %w", c.Path, err)
	}
	if c.Started != nil {
		c.Started(cmd.Process.Pid)
	}
	return tee, nil
}
