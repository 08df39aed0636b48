package compile

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/compile/action"
	"github.com/gogpu/gogpu/internal/compile/steps"
	"github.com/gogpu/gogpu/internal/compile/trace"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/proc/guard"
	"github.com/gogpu/gogpu/internal/proc/slots"
	"github.com/gogpu/gogpu/toolchain"
)

// The variables that say how much of the machine a build may use, and which other machines.
const (
	coresVariable     = "GOGPU_CORES"
	memoryVariable    = "GOGPU_MEMORY"
	cacheSizeVariable = "GOGPU_CACHE_SIZE"
	slurmVariable     = "GOGPU_SLURM"
)

const defaultCacheSize = 5e9

// StepStore is the name of the cache of steps, among the stores of package cache.
const StepStore = "steps"

// CacheSize returns the bound on the cache of steps. Zero turns that cache off.
func CacheSize() (int64, error) {
	return fromEnvironment(cacheSizeVariable, defaultCacheSize, config.ParseSize)
}

// Cores returns how many programs may run at once, for work that no build tool schedules.
func Cores(settings config.Build) (int, error) {
	cores, err := fromEnvironment(coresVariable, settings.Cores.Value, config.ParseCores)
	return cmp.Or(cores, runtime.GOMAXPROCS(0)), err
}

func fromEnvironment[T any](name string, otherwise T, parse func(string) (T, error)) (T, error) {
	text := os.Getenv(name)
	if text == "" {
		return otherwise, nil
	}
	value, err := parse(text)
	if err != nil {
		p := problem.Of(err)
		return value, problem.New("%s: %s", name, p.What).Fix("%s, or unset it", p.Fixes[0])
	}
	return value, nil
}

// executors applies the user's settings, and lines up the trace, the cache, Slurm and this machine.
func (r Runner) executors() (steps.Executors, error) {
	cores, coresErr := fromEnvironment(coresVariable, r.Settings.Cores.Value, config.ParseCores)
	memory, memoryErr := fromEnvironment(memoryVariable, r.Settings.Memory.Value, config.ParseSize)
	cacheSize, sizeErr := CacheSize()
	slurm, slurmErr := r.findSlurm()
	if err := cmp.Or(coresErr, memoryErr, sizeErr, slurmErr); err != nil {
		return steps.Executors{}, err
	}
	r.Lease.Cap(slots.Caps{Cores: cores, Memory: memory})
	e := steps.Executors{Executor: action.Local{Guard: r.Guard, Lease: r.Lease}}
	if slurm != nil {
		// The build's -j is meant for the whole allocation, and would swamp this machine.
		r.Lease.Cap(slots.Caps{Cores: r.Lease.Cores(), Memory: memory})
		slurm.Next = e.Executor
		e.Executor, e.IsSpread = slurm, true
	}
	store, err := cache.OpenBlobs(StepStore, cacheSize)
	if err == nil && cacheSize > 0 && r.Settings.Cache.Value {
		e.Cache = &action.Cache{Store: store, Next: e.Executor}
		e.Executor = e.Cache
	}
	if log := os.Getenv(trace.Variable); log != "" {
		e.Executor = trace.Recorder{Log: log, Next: e.Executor}
	}
	return e, nil
}

// findSlurm returns nil unless the user has asked for Slurm, and this is inside an allocation.
func (r Runner) findSlurm() (*action.Slurm, error) {
	shared := os.Getenv(slurmVariable)
	allocation, isInside := action.FindAllocation(os.Getenv)
	if shared == "" || !isInside {
		return nil, nil
	}
	if info, err := os.Stat(shared); err != nil || !info.IsDir() || !filepath.IsAbs(shared) {
		return nil, problem.New("%s=%q is not the full path of a folder", slurmVariable, shared).
			Fix("name a folder that all nodes see and that you can write to, or unset it")
	}
	gogpu, err := os.Executable()
	var oneAtATime sync.Mutex
	return &action.Slurm{Allocation: allocation, Shared: shared, Gogpu: gogpu, Warn: func(message string) {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		r.Warn(message)
	}}, err
}

// Assemble runs a toolkit's ptxas on PTX as it would run a step of a compile: from the
// cache, or when there is memory for it. options are ptxas's own, such as -arch=sm_80
// and -v, and name stands for the PTX in messages. If ptxas fails, the error is a
// [proc.Exit], and the messages say why. Any number of goroutines may call it.
func Assemble(ctx context.Context, toolkit *toolchain.Toolkit, settings config.Build, name string, ptx []byte, options ...string) (cubin []byte, messages string, err error) {
	r := Runner{Settings: settings, Lease: slots.Open(), Guard: guard.Start(nil, nil), Warn: func(string) {}}
	defer r.Lease.Release()
	defer r.Guard.Finish()
	e, err := r.executors()
	if err != nil {
		return nil, "", err
	}
	return steps.Assembly{PTXAS: toolkit.PTXAS, Options: options, Name: name, PTX: ptx}.Run(ctx, e.Executor, r.Guard)
}
