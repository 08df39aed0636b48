package proc

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/gogpu/gogpu/internal/proc/guard"
)

// A Result is how a captured program ended, and what it printed.
type Result struct {
	// Err is an [Exit] if the program did not succeed.
	Err error

	// If the command's two streams are one, Stderr holds both, in their order.
	Stdout, Stderr []byte

	// CPU is the time that it and its children computed, and Peak the most memory that one of them held.
	CPU  time.Duration
	Peak int64
}

// Capture runs one of several commands that run at once under a guard. It writes
// nothing to the command's streams, but the program sees a terminal if Stderr is one.
// If ctx ends, the program and its descendants are killed, and the error is ctx's cause.
func (c Command) Capture(ctx context.Context, g *guard.Guard) Result {
	return c.under(g).capture(ctx, nil, killTree)
}

// CaptureApart is [Command.Capture] for a program that has to tidy up even if this process
// is killed. No guard ends it, and neither does a signal to this process's group. If ctx
// ends, the program is asked to end, and is killed only if that takes too long.
func (c Command) CaptureApart(ctx context.Context) Result {
	return c.capture(ctx, ownGroup(), func(process *os.Process) {
		_ = process.Signal(syscall.SIGTERM)
		time.AfterFunc(5*killDelay, func() { killTree(process) })
	})
}

func (c Command) capture(ctx context.Context, attributes *syscall.SysProcAttr, interrupt func(*os.Process)) Result {
	cmd, stdout, stderr := exec.Command(c.Path, c.Args...), Hold(c.Stdout), Hold(c.Stderr)
	cmd.SysProcAttr, c.Stdout, c.Stderr = attributes, stdout, stderr
	tee, err := c.start(cmd)
	if err != nil {
		return Result{Err: err}
	}
	stop := context.AfterFunc(ctx, func() { interrupt(cmd.Process) })
	err = cmd.Wait()
	tee.finish()
	wasInterrupted, state := !stop(), cmd.ProcessState
	if state == nil {
		return Result{Err: err}
	}
	tee.busy.Lock()
	defer tee.busy.Unlock()
	result := Result{
		Stdout: stdout.messages.Bytes(), Stderr: stderr.messages.Bytes(),
		CPU: state.UserTime() + state.SystemTime(), Peak: peakOf(state),
	}
	switch {
	case state.Success():
	case wasInterrupted:
		result.Err = context.Cause(ctx)
	default:
		result.Err = ExitOf(state)
	}
	return result
}

// killTree ends a process and its descendants.
func killTree(root *os.Process) {
	descendants := tree(root.Pid)[1:]
	// If it has been waited for, the id may be another program's by now.
	if root.Kill() != nil {
		return
	}
	for _, pid := range descendants {
		if process, err := os.FindProcess(pid); err == nil {
			_ = process.Kill()
			_ = process.Release()
		}
	}
}

// Replay prints what the program printed.
func (r Result) Replay(stdout, stderr io.Writer) {
	_, _ = io.Copy(stdout, bytes.NewReader(r.Stdout))
	_, _ = io.Copy(stderr, bytes.NewReader(r.Stderr))
}
