package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/gogpu/gogpu/internal/doctor"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/wrap"
)

// interruptibly runs work with a context that a signal ends, with a [wrap.Exit] as its cause.
func interruptibly(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	signals := make(chan os.Signal, 1)
	for _, fatal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE} {
		// Under nohup, nvcc must go on ignoring it too.
		if !signal.Ignored(fatal) {
			signal.Notify(signals, fatal)
		}
	}
	go func() {
		for received := range signals {
			// A closed pipe is only caught, so that it cannot cut the cleaning up short.
			if number, ok := received.(syscall.Signal); ok && number != syscall.SIGPIPE {
				cancel(wrap.Exit{Status: 128 + int(number), Signal: number})
			}
		}
	}()
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// endAs ends this process the way that a compiler ended, after a hint if the cause is known.
func endAs(exit wrap.Exit) int {
	if exit.Signal != 0 {
		dieBy(exit.Signal)
		return exit.Status
	}
	job := exit.Job
	if hint := doctor.Hint(exit.Stderr, doctor.Call{Toolkit: job.Toolkit, Fleet: job.Fleet, Args: job.Args, Dir: job.Dir}); hint != "" {
		text.Say(os.Stderr, hint)
	}
	return exit.Status
}
