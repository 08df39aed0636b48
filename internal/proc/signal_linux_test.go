package proc

import (
	"context"
	"errors"
	"syscall"
	"testing"
)

// Were the handlers not in place by then, the signal would end the test's process.
func TestSignalIsCaughtOnceWorkAsksForDone(t *testing.T) {
	err := Interruptibly(t.Context(), func(ctx context.Context) error {
		done := ctx.Done()
		if err := syscall.Kill(syscall.Getpid(), syscall.SIGTERM); err != nil {
			return err
		}
		<-done
		return ctx.Err()
	})
	if exit, _ := errors.AsType[Exit](err); exit.Signal != syscall.SIGTERM || exit.Status != 143 {
		t.Errorf("got %v, want the end by SIGTERM", err)
	}
}
