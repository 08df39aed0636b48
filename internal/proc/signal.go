package proc

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// Interruptibly runs work with a context that a signal ends, with a [Exit] as its cause.
func Interruptibly(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	caught := make(chan struct{})
	go func() {
		signals := make(chan os.Signal, 1)
		for _, fatal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE} {
			// Under nohup, nvcc must go on ignoring it too.
			if !signal.Ignored(fatal) {
				signal.Notify(signals, fatal)
			}
		}
		close(caught)
		for received := range signals {
			// A closed pipe is only caught, so that it cannot cut the cleaning up short.
			if number, ok := received.(syscall.Signal); ok && number != syscall.SIGPIPE {
				cancel(Exit{Status: 128 + int(number), Signal: number})
			}
		}
	}()
	err := work(signalContext{ctx, caught})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// A signalContext lets work begin while the handlers are being installed, which
// takes half a millisecond. Whatever has to be stopped after a signal, such as a
// child process, asks for Done before it starts, and waits there for the handlers.
type signalContext struct {
	context.Context
	caught <-chan struct{}
}

func (c signalContext) Done() <-chan struct{} {
	<-c.caught
	return c.Context.Done()
}
