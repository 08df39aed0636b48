package action

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/proc"
)

// A cost is what an action took when it last ran. It is remembered by source, tool and
// architecture, and so outlives edits. It only ever decides when and where an action runs.
type cost struct {
	Memory int64
	CPU    time.Duration
}

func costs() cache.Store[cost] { return cache.Open[cost]("costs") }

func (a Action) ownCostKey() string { return cache.Key(string(a.Tool), a.Source, a.Arch) }

// neighboursCostKey stands for all sources of one folder, which tend to be alike.
func (a Action) neighboursCostKey() string { return cache.Key(string(a.Tool), filepath.Dir(a.Source)) }

// isAlwaysSmall reports the tools whose cost is not worth a record.
func (a Action) isAlwaysSmall() bool { return a.Tool == Preprocessor || a.Tool == Fatbinary }

func (j Job) inputSize() (bytes int64) {
	for _, input := range j.Inputs {
		if info, err := os.Stat(j.Workspace.Path(input)); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}

// ExpectedMemory returns the peak that a job is likely to reach.
func (j Job) ExpectedMemory() int64 {
	if j.isAlwaysSmall() {
		return 64<<20 + 2*j.inputSize()
	}
	known, found := costs().Load(j.ownCostKey())
	if !found {
		known, found = costs().Load(j.neighboursCostKey())
	}
	switch {
	case found && j.Tool == NVCC:
		return known.Memory * int64(max(j.Cores, 1))
	case found:
		return known.Memory
	case j.Tool == NVCC:
		return 1 << 30 * int64(max(j.Cores, 1))
	default:
		// This is about what a source that includes CUB takes.
		return 64<<20 + 48*j.inputSize()
	}
}

// isHeavy reports a job that is likely to take well over the time of a trip to another machine.
func (j Job) isHeavy() bool {
	if known, found := costs().Load(j.ownCostKey()); found && known.CPU > 0 {
		return known.CPU >= time.Second
	}
	switch j.Tool {
	case PTXAS:
		return j.inputSize() >= 512<<10
	case Cudafe:
		return j.inputSize() >= 4<<20
	default:
		// A short source can instantiate templates for an hour.
		return j.Tool == Cicc
	}
}

// learn records what a job took.
func (j Job) learn(result Result) {
	if j.isAlwaysSmall() || result.Peak == 0 {
		return
	}
	seen := cost{result.Peak, result.CPU}
	if j.Tool == NVCC {
		seen.Memory /= int64(max(j.Cores, 1))
	}
	exit, _ := errors.AsType[proc.Exit](result.Err)
	switch {
	case result.Err == nil:
	case errors.Is(result.Err, ErrNoRoom), exit.Signal == syscall.SIGKILL:
		// It was stopped on its way up, by gogpu or by the kernel.
		known, _ := costs().Load(j.ownCostKey())
		seen = cost{Memory: max(known.Memory, seen.Memory+seen.Memory/2), CPU: known.CPU}
	default:
		return
	}
	costs().Save(j.ownCostKey(), seen)
	// The folder's estimate shrinks by an eighth each time, so that one large source does not set it for ever.
	neighbours, _ := costs().Load(j.neighboursCostKey())
	costs().Save(j.neighboursCostKey(), cost{Memory: max(seen.Memory, neighbours.Memory-neighbours.Memory/8)})
}
