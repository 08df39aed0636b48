package proc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
)

// Attached returns a command that has this process's streams.
func Attached(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd
}

// PassThrough runs a command, hands it this process's signals, and ends as it
// does. The command decides what a signal means: `go run` outlives Ctrl-C.
func PassThrough(ctx context.Context, cmd *exec.Cmd) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	// A signal that came just after the start would otherwise end this process, and leave the command running.
	signals := catchSignals()
	defer close(signals)
	defer signal.Stop(signals)
	// The kernel takes the end of the thread that started the command for the end of its parent.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = endsWithParent()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot run %s: %w", cmd.Args[0], err)
	}
	go func() {
		for received := range signals {
			_ = cmd.Process.Signal(received)
		}
	}()
	err := cmd.Wait()
	if cmd.ProcessState == nil || cmd.ProcessState.Success() {
		return err
	}
	return ExitOf(cmd.ProcessState)
}
