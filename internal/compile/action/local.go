package action

import (
	"context"
	"errors"
	"time"

	"github.com/gogpu/gogpu/internal/proc"
	"github.com/gogpu/gogpu/internal/proc/guard"
	"github.com/gogpu/gogpu/internal/proc/slots"
)

// ErrNoRoom ends an [Early] job for which there is not enough memory.
var ErrNoRoom = errors.New("too little memory is free")

// Local runs programs on this machine, each when there is memory for it.
type Local struct {
	Guard *guard.Guard
	Lease *slots.Lease
}

// Run implements [Executor]. A program that must give way to others is run again later.
func (l Local) Run(ctx context.Context, job Job) Result {
	job.place(Here)
	if job.Splits {
		return l.runSplit(ctx, job)
	}
	for atLeast := int64(0); ; {
		claim, err := l.await(ctx, job, atLeast)
		if err != nil {
			return failed(err)
		}
		result := runClaimed(ctx, job, claim, l.Guard)
		if ctx.Err() == nil {
			job.learn(result)
		}
		claim.Release()
		if job.Mode == Early || !errors.Is(result.Err, ErrNoRoom) {
			return result
		}
		atLeast = max(atLeast, result.Peak+result.Peak/2)
	}
}

// await returns a claim on the memory that a job is expected to need.
func (l Local) await(ctx context.Context, job Job, atLeast int64) (*slots.Claim, error) {
	standing := map[Mode]slots.Standing{Held: slots.Ordinary, Early: slots.Speculative, Attached: slots.Pinned}[job.Mode]
	for began := time.Now(); ; {
		// The steps that end meanwhile improve the estimate.
		if claim, ok := l.Lease.TryClaim(max(job.ExpectedMemory(), atLeast), standing); ok {
			return claim, nil
		}
		if job.Mode == Early {
			return nil, ErrNoRoom
		}
		// Hundreds of jobs may wait, so each asks less often as time goes by.
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(min(20*time.Millisecond+time.Since(began)/16, 400*time.Millisecond)):
		}
	}
}

// runClaimed runs a job once, and keeps its claim up to date.
func runClaimed(ctx context.Context, job Job, claim *slots.Claim, g *guard.Guard) Result {
	attempt, end := context.WithCancelCause(ctx)
	defer end(nil)
	result, command := Result{Place: Here, Began: time.Now()}, job.command()
	var seen chan int64
	command.Started = func(pid int) {
		seen = make(chan int64, 1)
		go func() { seen <- watch(attempt, pid, claim, end) }()
	}
	if job.Mode == Attached {
		result.Err = command.Run(ctx, g)
	} else {
		result.Result = command.Capture(attempt, g)
	}
	if end(nil); seen != nil {
		result.Peak = max(result.Peak, <-seen)
	}
	return result
}

// watch follows a program's memory until ctx ends, and returns the most that it saw.
func watch(ctx context.Context, pid int, claim *slots.Claim, giveWay func(error)) (peak int64) {
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return peak
		case <-tick.C:
		}
		resident := proc.Resident(pid)
		peak = max(peak, resident)
		if !claim.Update(resident) {
			giveWay(ErrNoRoom)
		}
	}
}
