package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/launch"
	"github.com/gogpu/gogpu/internal/text"
)

// The errors that a launch can give although its kernel loads.
const (
	invalidValue         gencode.Code = 1
	invalidConfiguration gencode.Code = 9
	invalidHandle        gencode.Code = 400
	outOfResources       gencode.Code = 701
	failedAssertion      gencode.Code = 710
	launchFailure        gencode.Code = 719
)

// launchQuestion says what must be read of each kernel to tell whether it can give the error.
func (e knownError) launchQuestion() launch.Question {
	switch {
	case e.isLibraryAbort():
		return launch.Question{Traits: fatbin.MayTrap | fatbin.MayAssert}
	case e.code == launchFailure:
		return launch.Question{Traits: fatbin.MayTrap}
	case e.code == failedAssertion:
		return launch.Question{Traits: fatbin.MayAssert}
	case e.code == invalidValue:
		return launch.Question{Limits: true, Traits: fatbin.MayUseDynamicShared}
	default:
		return launch.Question{Limits: e.code == outOfResources}
	}
}

// isLibraryAbort reports whether the error is a message that a library's kernel prints when it has no
// code for the GPU. The kernel may then trap, assert or just return.
func (e knownError) isLibraryAbort() bool { return !e.hasCode && e.code == launchFailure }

// A suspect is a kernel that can give the error on one target. The file does not show which launch failed.
type suspect struct {
	Kernel string `json:"kernel"`
	Reason string `json:"reason"`

	suspicion
}

// A suspicion is a reason to suspect a kernel. The stronger come first.
type suspicion int

const (
	onlyStops suspicion = iota
	stopsOnlyHere
	mayStop
	fitsWorseHere
	manyRegisters
	registersUnknown
	takesShared
	mayTakeShared
	boundedByChoice
)

func (s suspicion) fix(target gencode.Target) string {
	switch s {
	case onlyStops, stopsOnlyHere:
		return fmt.Sprintf("see which test of __CUDA_ARCH__ leads there, and build the kernel for an architecture that passes it or give it code for %s", target.Arch)
	case mayStop:
		return "run with CUDA_LAUNCH_BLOCKING=1 or under compute-sanitizer to see which launch it was"
	case takesShared, mayTakeShared:
		return "ask for no more than that, and beyond 48 KiB in all opt in with cudaFuncSetAttribute; the attribute cudaDevAttrMaxSharedMemoryPerBlockOptin gives each GPU's limit"
	case boundedByChoice:
		return "launch no more threads in a block than __launch_bounds__ allows"
	default:
		return "launch fewer threads in a block, or give the kernel __launch_bounds__ with the size that you launch, so that it takes fewer registers"
	}
}

// suspectsIn returns the kernels that can give the error on a target, the likeliest first.
func suspectsIn(table *launch.Table, column int, known knownError) []suspect {
	var found []suspect
	for _, kernel := range table.Kernels {
		fit := kernel.Fits[column]
		judge := stopsIn
		switch {
		case fit.Basis == launch.Absent:
			continue
		case known.code == outOfResources:
			judge = registersOf
		case known.code == invalidValue:
			judge = requestsOf
		}
		if s, isSuspect := judge(fit, known, table.Targets[column]); isSuspect {
			s.Kernel = kernel.Name
			if s.suspicion == manyRegisters {
				s = s.comparedWith(kernel, column, table.Targets)
			}
			found = append(found, s)
		}
	}
	slices.SortStableFunc(found, func(a, b suspect) int { return cmp.Compare(a.suspicion, b.suspicion) })
	return found
}

func suspected(why suspicion, format string, args ...any) (suspect, bool) {
	return suspect{Reason: fmt.Sprintf(format, args...), suspicion: why}, true
}

func registersOf(fit launch.Fit, _ knownError, target gencode.Target) (suspect, bool) {
	limits, _ := target.Arch.Capability.Limits()
	switch {
	case fit.Basis == launch.JIT && fit.Bound == 0:
		return suspected(registersUnknown, "has no launch bound, and the driver chooses its registers when it compiles the %s PTX", fit.Image)
	case fit.LargestBlock > 0 && fit.LargestBlock < cmp.Or(fit.Bound, limits.Threads):
		return suspected(manyRegisters, "takes %d registers in the %s image, so a block can have at most %d threads", fit.Registers, fit.Image, fit.LargestBlock)
	default:
		return suspect{}, false // a block over a launch bound gives error 1
	}
}

// comparedWith adds the largest block that another target allows, if that is more.
func (s suspect) comparedWith(kernel launch.Kernel, column int, targets []gencode.Target) suspect {
	best := column
	for other, fit := range kernel.Fits {
		if fit.LargestBlock > kernel.Fits[best].LargestBlock {
			best = other
		}
	}
	if best != column {
		s.suspicion = fitsWorseHere
		s.Reason += fmt.Sprintf(" (%d on %s)", kernel.Fits[best].LargestBlock, cmp.Or(targets[best].Name, targets[best].Arch.String()))
	}
	return s
}

func requestsOf(fit launch.Fit, known knownError, target gencode.Target) (suspect, bool) {
	limits, _ := target.Arch.Capability.Limits()
	// A launch bound can explain error 1 itself. The libraries' messages are about shared memory alone.
	isBounded := known.hasCode && fit.Bound != 0 && fit.Bound < limits.Threads
	bound := suspect{Reason: fmt.Sprintf("has a launch bound of %d threads in the %s image", fit.Bound, fit.Image), suspicion: boundedByChoice}
	s := suspect{Reason: "takes dynamic shared memory", suspicion: takesShared}
	switch room := fmt.Sprintf("at most %d bytes of dynamic shared memory, or %d unless it opts in", fit.DynamicShared, max(limits.Shared-fit.StaticShared, 0)); {
	case fit.Traits == 0:
		return bound, isBounded
	case fit.DynamicShared == 0:
	case fit.StaticShared == 0:
		s.Reason = "can have " + room
	default:
		// Machine code does not show which of the two parts an access is to.
		s = suspect{Reason: fmt.Sprintf("has %d static bytes, which leaves %s", fit.StaticShared, room), suspicion: mayTakeShared}
	}
	if isBounded {
		s.Reason += ", and " + bound.Reason
	}
	return s, true
}

func stopsIn(fit launch.Fit, known knownError, _ gencode.Target) (suspect, bool) {
	stops := "traps"
	if fit.Traits&fatbin.MayAssert != 0 {
		stops = "fails an assertion"
	}
	switch {
	case fit.Body == fatbin.Prints && known.isLibraryAbort():
		return suspected(onlyStops, "only prints in the %s image", fit.Image)
	case fit.Traits == 0:
		return suspect{}, false
	case fit.Body != fatbin.Works:
		return suspected(onlyStops, "only %s in the %s image", stops, fit.Image)
	case len(fit.FreeIn) > 0:
		return suspected(stopsOnlyHere, "%s on some path in the %s image, and on none for %s", stops, fit.Image, text.And(fit.FreeIn))
	default:
		return suspected(mayStop, "%s on some path in the %s image", stops, fit.Image)
	}
}

// describeSuspects returns a line for each of the first few. A kernel that may stop
// on every GPU is no likely cause beside one that does so on this GPU, so it is only counted.
func describeSuspects(suspects []suspect) (lines []string) {
	const mostLines, mostRunes = 8, 100
	for _, s := range suspects {
		isOutweighed := s.suspicion == mayStop && suspects[0].suspicion != mayStop
		if len(lines) == mostLines || isOutweighed {
			return append(lines, fmt.Sprintf("and %d more, which --json lists", len(suspects)-len(lines)))
		}
		name := s.Kernel
		if runes := []rune(name); len(runes) > mostRunes {
			name = string(runes[:mostRunes]) + "..."
		}
		lines = append(lines, name+" "+s.Reason)
	}
	return lines
}

// gpuLimits is what a block may use on one GPU.
type gpuLimits struct {
	Name        string `json:"name"`
	Arch        string `json:"arch"`
	Threads     int    `json:"threads"`
	Registers   int    `json:"registers"`
	Shared      int    `json:"shared_bytes"`
	SharedOptIn int    `json:"shared_opt_in_bytes"`

	target gencode.Target
}

func (e knownError) isAboutLimits() bool {
	return slices.Contains([]gencode.Code{invalidValue, invalidConfiguration, outOfResources}, e.code)
}

func limitsOf(targets []gencode.Target) (all []gpuLimits) {
	for _, target := range targets {
		if l, known := target.Arch.Capability.Limits(); known {
			all = append(all, gpuLimits{target.Name, target.Arch.String(), l.Threads, l.Registers, l.Shared, l.SharedOptIn, target})
		}
	}
	return all
}

func (l gpuLimits) String() string {
	shared := fmt.Sprintf("%d KiB (%d bytes) of shared memory", l.SharedOptIn>>10, l.SharedOptIn)
	if l.SharedOptIn > l.Shared {
		shared += fmt.Sprintf(", or %d KiB unless its kernel opts in", l.Shared>>10)
	}
	return fmt.Sprintf("On %s, a block can have %d threads, %d registers and %s.", l.target, l.Threads, l.Registers, shared)
}

// sharedByCapability lists the limits for a reader whose GPU is not known.
func sharedByCapability() string {
	having := map[int][]gencode.Capability{}
	for _, generation := range gencode.Generations() {
		if limits, known := generation.Capability.Limits(); known && limits.SharedOptIn > limits.Shared {
			having[limits.SharedOptIn] = append(having[limits.SharedOptIn], generation.Capability)
		}
	}
	var out strings.Builder
	out.WriteString("A block can have 48 KiB of shared memory. If its kernel opts in, it can have:")
	for _, size := range slices.Sorted(maps.Keys(having)) {
		fmt.Fprintf(&out, "\n  %3d KiB on %s", size>>10, text.And(having[size]))
	}
	return out.String()
}
