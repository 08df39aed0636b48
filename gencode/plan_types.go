package gencode

// A Toolkit is what the planner needs to know about an nvcc.
type Toolkit struct {
	Version Version

	// Archs are the architectures that it builds, with their variants, lowest first.
	Archs []Arch
}

// A Pair is one -gencode argument: the code to embed, and the virtual
// architecture that it is compiled from.
type Pair struct {
	Virtual Arch
	Kind    Kind
	Arch    Arch
}

// An Optimize is what the planner favours.
type Optimize string

// The goals. The zero value is Speed.
const (
	Speed Optimize = "speed" // SASS for each architecture
	Size  Optimize = "size"  // the fewest images that give every target SASS
)

// A Request is the input of [NewPlan].
type Request struct {
	Targets  []Target
	Toolkit  Toolkit
	Optimize Optimize

	// NoForwardPTX leaves out the PTX for GPUs newer than the fleet.
	NoForwardPTX bool

	// Existing are pairs that the caller builds anyway. The plan keeps them
	// and adds what the targets lack.
	Existing []Pair
}

// A Plan is the device code to build.
type Plan struct {
	// Pairs are in a stable order, without duplicates.
	Pairs []Pair

	// Flags are further nvcc arguments that the targets need, for compression
	// and the CUDA runtime.
	Flags []string

	// Served has an entry for each target that the plan serves.
	Served []Service

	// Warnings name targets that are served by JIT only, or not at all.
	Warnings []string
}

// A Service is what one target gets from a plan.
type Service struct {
	Target    Target
	Image     Image
	Selection Selection
}
