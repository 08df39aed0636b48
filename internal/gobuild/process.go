package gobuild

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/gogpu/gogpu/internal/wrap"
)

// attached returns a command that has this process's streams.
func attached(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd
}

// onSignals calls handle for each signal that would end this process, until the result is called.
func onSignals(handle func(syscall.Signal)) (stop func()) {
	signals := make(chan os.Signal, 4)
	for _, each := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM} {
		if !signal.Ignored(each) {
			signal.Notify(signals, each)
		}
	}
	go func() {
		for received := range signals {
			handle(received.(syscall.Signal))
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}

func killedBy(signal syscall.Signal) wrap.Exit {
	return wrap.Exit{Status: 128 + int(signal), Signal: signal}
}

// passThrough runs a command, hands it this process's signals, and ends as it
// does. The command decides what a signal means: `go run` outlives Ctrl-C.
func passThrough(ctx context.Context, cmd *exec.Cmd) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot run %s: %w", cmd.Args[0], err)
	}
	defer onSignals(func(received syscall.Signal) { _ = cmd.Process.Signal(received) })()
	err := cmd.Wait()
	if cmd.ProcessState == nil || cmd.ProcessState.Success() {
		return err
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return killedBy(status.Signal())
	}
	return wrap.Exit{Status: cmd.ProcessState.ExitCode()}
}
