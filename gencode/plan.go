package gencode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gogpu/gogpu/internal/lists"
)

// The planner works in four stages. It first sets aside the targets that the
// toolkit cannot serve at all. It then goes through the others from the oldest GPU
// up, and adds SASS for each one that the code so far does not serve well enough;
// a GPU that is newer than the toolkit gets the nearest older code, and pass.go says
// which pass the code comes from. Third, it adds PTX, so that GPUs bought later can
// run the program.
// Last, it runs [Select] on the images that the plan would produce, for every
// target. A target that fails there refuses the plan, so a mistake in the earlier
// stages shows as a refusal, and never as a program that does not load.
//
// Declared targets are promises. This machine's GPUs are served where that is
// possible and otherwise get a warning, so that a fleet builds on any machine.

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

	// Existing are pairs that the caller builds anyway. The plan keeps them, and
	// assembles what the targets lack from their virtual architectures. It adds a
	// virtual architecture only for a target that none of them can serve.
	Existing []Pair

	// OwnPasses compiles each target from its own virtual architecture, even where
	// an older one of Existing could serve it.
	OwnPasses bool
}

// A Plan is the device code to build.
type Plan struct {
	// Pairs have no duplicates, and go from the lowest virtual architecture to the
	// highest. nvcc registers the kernels of the last one.
	Pairs []Pair

	// Flags are further nvcc arguments that the targets need, for compression
	// and the CUDA runtime.
	Flags []string

	// CompressionFlags are those of Flags that choose a codec, and SharedRuntime
	// tells whether Flags ask for the shared CUDA runtime.
	CompressionFlags []string
	SharedRuntime    bool

	// Served has an entry for each target that the plan serves.
	Served []Service

	// Warnings name targets that are newer than the toolkit, and local GPUs
	// that are not served.
	Warnings []string
}

// A Service is what one target gets from a plan: the image that its driver will
// pick, and how that loads.
type Service struct {
	Target    Target
	Image     Image
	Selection Selection

	// Pass is the virtual architecture that the image is compiled from.
	Pass Arch
}

// Args returns the plan as nvcc arguments.
func (p Plan) Args() []string {
	return append(lists.Map(p.Pairs, Pair.Flag), p.Flags...)
}

// NewPlan chooses the code that serves the targets. A declared target is a
// promise: if one cannot be served, the error is a [*RefusalError]. Local GPUs
// are best effort, unless there are no other targets.
func NewPlan(request Request) (Plan, error) {
	if len(request.Targets) == 0 {
		return Plan{}, errors.New("there is no target to build for")
	}
	promised, optional := splitPromises(request.Targets)
	p := planner{Request: request, pairs: slices.Clone(request.Existing)}
	targets := append(p.admit(promised, p.refuse), p.admit(optional, p.giveUp)...)
	for _, target := range targets {
		p.serve(target)
	}
	// A local GPU is served last, and its pass may lie between a declared GPU and the code that it shares.
	for _, target := range slices.SortedFunc(slices.Values(targets), func(a, b Target) int { return a.Arch.Compare(b.Arch) }) {
		p.serve(target)
	}
	p.protectBystanders(targets)
	if !request.NoForwardPTX {
		p.addForwardPTX(promised)
	}
	p.limitPTXForSimulator(targets)
	p.tidy()
	plan := p.prove(targets, len(optional) > 0)
	if len(p.unserved) > 0 {
		return Plan{}, refuse(request.Toolkit.Version, promised, p.unserved)
	}
	return plan, nil
}

// splitPromises parts the declared targets from the local ones. If all are local, they count as promised.
func splitPromises(targets []Target) (promised, optional []Target) {
	promised = lists.Filter(targets, func(t Target) bool { return !t.Local })
	if len(promised) == 0 {
		return targets, nil
	}
	return promised, lists.Without(targets, promised)
}

type planner struct {
	Request
	pairs    []Pair
	unserved []Unserved
	warnings []string
}

func (p *planner) refuse(target Target, reason string) {
	p.unserved = append(p.unserved, Unserved{target, reason})
}

func (p *planner) giveUp(target Target, reason string) {
	p.warnings = append(p.warnings, fmt.Sprintf("not building for %s: %s", target, reason))
}

// admit returns the targets that the toolkit can serve, in the order in which
// one's code may serve the next: those that ask for a variant, then from the lowest up.
func (p *planner) admit(targets []Target, reject func(Target, string)) []Target {
	var admitted []Target
	for _, target := range targets {
		if err := p.Toolkit.Check(target); err != nil {
			reject(target, err.Error())
		} else {
			admitted = append(admitted, target.Under(p.Toolkit.Version))
		}
	}
	slices.SortStableFunc(admitted, func(a, b Target) int {
		return cmp.Or(cmp.Compare(b.Arch.Variant.rank(), a.Arch.Variant.rank()), a.Arch.Compare(b.Arch))
	})
	return admitted
}

func (p *planner) serve(target Target) {
	if p.alreadyServes(target) {
		return
	}
	pass, isCallers := p.callersPassFor(target)
	for _, pair := range p.Toolkit.pairsFor(target) {
		if isCallers {
			pair = p.compiledFrom(pass, pair, target)
		}
		p.pairs = append(p.pairs, pair)
	}
}

func (p *planner) alreadyServes(target Target) bool {
	switch {
	case target.Via == GPGPUSim:
		return false
	case target.Arch.Variant != Plain:
		return slices.ContainsFunc(p.Toolkit.images(p.pairs), func(i Image) bool { return i.Kind == SASS && i.Arch == target.Arch })
	case p.Optimize == Size:
		selection := Select(p.Toolkit.images(p.pairs), target)
		olderSASSWillDo := selection.Fit == Compatible && p.mayRun(target, p.pairs[selection.Picked].Virtual)
		return selection.Fit == Native || olderSASSWillDo
	default:
		return Select(p.Toolkit.images(p.Existing), target).Fit == Native
	}
}

// addForwardPTX adds plain PTX for the GPUs after the highest promised target, so
// that the builder's own GPU never takes coverage away.
func (p *planner) addForwardPTX(promised []Target) {
	var highest Capability
	for _, target := range promised {
		highest = max(highest, target.Under(p.Toolkit.Version).Arch.Capability)
	}
	if p.followsCaller() {
		p.addPTXAfter(highest)
		return
	}
	// The PTX comes from passes that are built anyway, since a new one would put an entry into
	// the host's list that no target runs. A local GPU's later pass is in that list too, so
	// the GPUs after it need its PTX.
	first := lastPassUpTo(p.pairs, highest)
	for _, pair := range slices.Clone(p.pairs) {
		if pass := pair.Virtual.Capability; pass >= first && !p.callerAvoidsPlain(pass) {
			p.pairs = append(p.pairs, NewPair(PTX, Arch{Capability: pass}))
		}
	}
}

// limitPTXForSimulator drops the planner's own PTX above the lowest simulated GPU.
// GPGPU-Sim runs the highest PTX in a file, so that GPU would run another's code.
// Newer GPUs lose nothing but speed: they compile the simulated GPU's PTX instead.
func (p *planner) limitPTXForSimulator(targets []Target) {
	for _, target := range targets {
		if target.Via == GPGPUSim {
			p.pairs = slices.DeleteFunc(p.pairs, func(pair Pair) bool {
				return pair.Kind == PTX && pair.Arch.Capability > target.Arch.Capability && !slices.Contains(p.Existing, pair)
			})
		}
	}
}

// callerAvoidsPlain reports whether the caller builds a capability as a
// variant only. Its source then may not compile as plain code.
func (p *planner) callerAvoidsPlain(capability Capability) bool {
	builds := func(plain bool) bool {
		return slices.ContainsFunc(p.Existing, func(pair Pair) bool {
			return pair.Virtual.Capability == capability && (pair.Virtual.Variant == Plain) == plain
		})
	}
	return builds(false) && !builds(true)
}

// tidy orders the pairs, and drops plain SASS beside family SASS of the same
// number, which nvcc refuses and which the family code stands in for.
func (p *planner) tidy() {
	images := p.Toolkit.images(p.pairs)
	p.pairs = slices.DeleteFunc(p.pairs, func(pair Pair) bool {
		image := pair.Image(p.Toolkit.Version)
		family := image
		family.Arch.Variant = Family
		return image.Kind == SASS && image.Arch.Variant == Plain && slices.Contains(images, family)
	})
	slices.SortFunc(p.pairs, Pair.compare)
	p.pairs = slices.Compact(p.pairs)
}

// prove judges the finished plan by the rule that will verify its output.
func (p *planner) prove(targets []Target, localIsOptional bool) Plan {
	flags, codec := p.compression(targets)
	plan := Plan{Pairs: p.pairs, Flags: slices.Clone(flags), CompressionFlags: flags}
	if slices.ContainsFunc(targets, func(t Target) bool { return t.Via != Direct }) {
		// Both layers work by replacing the shared runtime.
		plan.Flags, plan.SharedRuntime = append(plan.Flags, "--cudart=shared"), true
	}
	images := p.Toolkit.images(p.pairs)
	for i := range images {
		images[i].Compression = codec
	}
	for _, target := range targets {
		selection := Select(images, target)
		switch {
		case selection.Fit.Loads():
			service := Service{target, images[selection.Picked], selection, p.pairs[selection.Picked].Virtual}
			plan.Served = append(plan.Served, service)
			p.warnOfOlderCode(service)
		case target.Local && localIsOptional:
			p.giveUp(target, selection.Reason)
		default:
			p.refuse(target, selection.Reason)
		}
	}
	plan.Warnings = p.warnings
	return plan
}

func (p *planner) warnOfOlderCode(service Service) {
	target := service.Target
	if target.Via == GPGPUSim {
		isOlder := service.Pass.Capability < target.Arch.Capability && p.Toolkit.Builds(target.Arch)
		if isOlder && !hasPass(p.Existing, service.Pass) {
			p.warnings = append(p.warnings, fmt.Sprintf("%s gets the %s PTX of another simulated GPU, since GPGPU-Sim runs only the highest PTX in a file; build for each alone", target, service.Image))
		}
		return
	}
	if p.Toolkit.Builds(target.Arch) {
		return
	}
	gets := fmt.Sprintf("%s SASS", service.Image)
	if service.Image.Kind == PTX {
		gets = fmt.Sprintf("%s PTX, which the driver compiles (JIT) at first use", service.Image)
	}
	p.warnings = append(p.warnings, fmt.Sprintf("%s is newer than CUDA %s, so it gets %s%s",
		target, p.Toolkit.Version, gets, describeFirstToolkit(target.Arch, "; its own SASS takes")))
}

// compression returns the flags that choose a codec, and that codec if it
// applies to all images.
func (p *planner) compression(targets []Target) ([]string, Compression) {
	hasModes := !p.Toolkit.Version.Before(Version{12, 8})
	zstdByDefault := p.Toolkit.Version.Major >= 13
	zstdIsSafe := !slices.ContainsFunc(targets, func(t Target) bool {
		return t.RejectsZstd() || t.DriverCUDA().IsZero() && !zstdByDefault
	})
	if p.Optimize == Size && hasModes && zstdIsSafe {
		return []string{"--compress-mode=size"}, Zstd
	}
	var flags []string
	if zstdByDefault && !zstdIsSafe {
		flags = append(flags, "--compress-mode=speed")
	}
	if p.Optimize == Size {
		return append(flags, "-Xfatbin=-compress-all"), LZ4
	}
	return flags, Uncompressed
}
