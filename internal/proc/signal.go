package proc

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// catchSignals collects the signals that would end this process, and further ones.
func catchSignals(further ...os.Signal) chan os.Signal {
	signals := make(chan os.Signal, 4)
	for _, each := range append([]os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}, further...) {
		// What nohup has made this process ignore, its children must go on ignoring too.
		if !signal.Ignored(each) {
			signal.Notify(signals, each)
		}
	}
	return signals
}

// Interruptibly runs work with a context that a signal ends, with an [Exit] as its cause.
func Interruptibly(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	caught := make(chan struct{})
	go func() {
		signals := catchSignals(syscall.SIGPIPE)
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
