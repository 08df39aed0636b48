// Package probe describes the local GPUs at a cost that every compile can
// bear, whatever state the driver is in.
package probe

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gogpu/gogpu/detect"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/gpu/child"
	"github.com/gogpu/gogpu/internal/libcuda"
)

// Command is the hidden command that must call [Serve].
const Command = "__probe"

// How long an answer holds while the key stays the same.
const (
	soundLifetime  = 10 * time.Minute // no file shows a new compute mode
	hungLifetime   = 2 * time.Minute  // asking again costs the whole time limit
	brokenLifetime = 5 * time.Second  // someone is probably mending it
)

const storeName = "machine-1"

// Serve is the child process of a probe.
func Serve() error { return child.Answer(detect.Local) }

// A Result describes this machine.
type Result struct {
	detect.Machine

	// Key digests all that decides what the driver tells this process. It is empty without a driver.
	Key string
}

// Machine describes this machine, from the cache if nothing has changed.
func Machine(ctx context.Context) Result { return describe(ctx, recallOrProbe) }

// Fresh asks the driver anew, and updates the cache.
func Fresh(ctx context.Context) Result { return describe(ctx, probe) }

func describe(ctx context.Context, ask func(ctx context.Context, key string) detect.Machine) Result {
	key, installed := currentKey()
	if !installed {
		return Result{Machine: detect.Machine{State: detect.NoDriver, Reason: libcuda.NotInstalled}}
	}
	return Result{ask(ctx, key), key}
}

func recallOrProbe(ctx context.Context, key string) detect.Machine {
	if machine, ok := recall(key); ok {
		return machine
	}
	// Of the compiles that start together, one asks the driver.
	waiting, cancel := context.WithTimeout(ctx, libcuda.TimeLimit()+time.Second)
	defer cancel()
	defer cache.Open[entry](storeName).Lock(waiting, slot(key))()
	if machine, ok := recall(key); ok {
		return machine
	}
	return probe(ctx, key)
}

func probe(ctx context.Context, key string) detect.Machine {
	machine, err := child.Ask[detect.Machine](ctx, libcuda.TimeLimit(), Command)
	lifetime := soundLifetime
	if err != nil {
		machine = detect.Machine{State: detect.DriverBroken, Reason: fmt.Sprint("asking the NVIDIA driver for its GPUs: ", err),
			Fix: "see whether nvidia-smi works, and reboot if it does not"}
	}
	switch {
	case ctx.Err() != nil:
		return machine
	case errors.Is(err, child.ErrTimeout):
		lifetime = hungLifetime
		machine.Fix += "; if it is only slow, set GOGPU_DRIVER_TIMEOUT=2m"
	case machine.State == detect.DriverBroken, machine.State == detect.NoDriver:
		lifetime = brokenLifetime
	}
	cache.Open[entry](storeName).Save(slot(key), entry{key, time.Now(), lifetime, machine})
	return machine
}

type entry struct {
	Key      string
	Saved    time.Time
	Lifetime time.Duration
	Machine  detect.Machine
}

// slot bounds the store to 256 files, although every boot and job has a new key.
func slot(key string) string { return key[:2] }

func recall(key string) (detect.Machine, bool) {
	saved, found := cache.Open[entry](storeName).Load(slot(key))
	return saved.Machine, found && saved.Key == key && time.Since(saved.Saved).Abs() < saved.Lifetime
}
