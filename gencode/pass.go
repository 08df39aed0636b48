package gencode

import (
	"slices"

	"github.com/gogpu/gogpu/internal/lists"
)

// A pass is one reading of a source, under one virtual architecture. __CUDA_ARCH__
// makes each pass a different program: its values, the layout of its structs and
// its launch bounds may all differ, and most of that cannot be seen in the output.
// So where the caller has named passes, the planner adds machine code and no pass.
// With -arch=sm_80, an H100 gets "arch=compute_80,code=sm_90", which is what its
// driver would have made of the caller's PTX.
//
// Host code sees the passes in __CUDA_ARCH_LIST__, and takes it that a GPU runs the
// highest one that is not above it. So when the planner does add a pass, no target
// after that pass is left with the code of an earlier one. Nor does a GPU that has none
// of the caller's code skip a pass: after sm_80 and sm_90a, a B200 gets its own.

// followsCaller reports whether the targets get their code from the caller's passes.
func (p *planner) followsCaller() bool { return len(p.Existing) > 0 && !p.OwnPasses }

// callersPassFor returns the pass of the caller's that a target gets its code from,
// or false if the target needs its own.
func (p *planner) callersPassFor(target Target) (Arch, bool) {
	usable := lists.Filter(p.Existing, func(pair Pair) bool {
		isTooOld := p.OwnPasses && pair.Virtual.Capability < target.Arch.Capability
		return !isTooOld && fits(Image{Kind: PTX, Arch: pair.Virtual}, target) == yes
	})
	if len(usable) == 0 || target.Arch.Variant != Plain {
		return Arch{}, false
	}
	picked := selectDirect(p.Toolkit.images(usable), target).Picked
	if picked < 0 {
		// With plain nvcc this GPU gets an error, which is better than code that the host does not expect.
		pass := slices.MaxFunc(usable, Pair.compare).Virtual
		return pass, lastPassUpTo(p.pairs, target.Arch.Capability) <= pass.Capability
	}
	// The GPU may run a lower pass than the host expects, as when only that one has
	// PTX. A program that works so must go on computing the same.
	pass := usable[picked].Virtual
	added := lists.Filter(p.pairs, func(pair Pair) bool { return !hasPass(p.Existing, pair.Virtual) })
	return pass, lastPassUpTo(added, target.Arch.Capability) <= pass.Capability
}

// mayRun reports whether a target may share SASS that was compiled from a pass.
func (p *planner) mayRun(target Target, pass Arch) bool {
	if callers, found := p.callersPassFor(target); found {
		return pass == callers
	}
	return pass.Capability == lastPassUpTo(p.pairs, target.Arch.Capability)
}

// compiledFrom returns the pair that gives a target its code from one of the caller's
// passes. own is the pair that the target would get from a pass of its own.
func (p *planner) compiledFrom(pass Arch, own Pair, target Target) Pair {
	if own.Kind == PTX || own.Arch.Capability < pass.Capability {
		return NewPair(PTX, pass)
	}
	pair := Pair{Virtual: pass, Kind: SASS, Arch: Arch{own.Arch.Capability, pass.Variant}}
	// Family code excludes plain SASS of its number, and needs a newer driver. The
	// GPU's "a" code has all of the family's instructions.
	images := p.Toolkit.images(append(slices.Clip(p.Existing), pair))
	selection := Select(images, target)
	refusesFamily := selection.Picked >= 0 && !selection.Fit.Loads() && images[selection.Picked].Arch.Variant == Family
	if specific := (Arch{own.Arch.Capability, Specific}); refusesFamily && p.Toolkit.Builds(specific) {
		pair.Arch = specific
	}
	return pair
}

// protectBystanders keeps the GPUs outside the fleet on the caller's pass for them. An
// A10 runs the caller's compute_86 PTX, but would prefer sm_80 SASS that was added
// for an A100.
func (p *planner) protectBystanders(targets []Target) {
	if !p.followsCaller() {
		return
	}
	for _, gpu := range p.Toolkit.desktopGPUs() {
		isTarget := slices.ContainsFunc(targets, func(t Target) bool { return t.Arch.Capability == gpu.Arch.Capability })
		picked := Select(p.Toolkit.images(p.pairs), gpu).Picked
		if isTarget || picked < 0 {
			continue
		}
		if pass, found := p.callersPassFor(gpu); found && p.pairs[picked].Virtual.Capability != pass.Capability {
			p.pairs = append(p.pairs, p.compiledFrom(pass, NewPair(SASS, gpu.Arch), gpu))
		}
	}
}

// addPTXAfter gives PTX to each later GPU that has no code yet, from the pass that
// the host expects there. Where that pass is "a" or "f" code alone, the GPU gets none.
// Nor then do the GPUs before it, since it would pick their PTX.
func (p *planner) addPTXAfter(highest Capability) {
	const unreleased Capability = 990
	images := p.Toolkit.images(p.pairs)
	for _, gpu := range slices.Backward(append(p.Toolkit.desktopGPUs(), Target{Arch: Arch{Capability: unreleased}})) {
		if gpu.Arch.Capability <= highest || Select(images, gpu).Picked >= 0 {
			continue
		}
		pass := Arch{Capability: lastPassUpTo(p.pairs, gpu.Arch.Capability)}
		if !hasPass(p.pairs, pass) {
			return
		}
		p.pairs = append(p.pairs, NewPair(PTX, pass))
	}
}

// desktopGPUs returns a target for each capability that the toolkit builds, Jetsons aside, from the lowest up.
func (k Toolkit) desktopGPUs() []Target {
	var gpus []Target
	for _, arch := range k.Archs {
		if arch.Variant == Plain && !arch.Capability.Generation().isolated {
			gpus = append(gpus, Target{Arch: arch})
		}
	}
	return gpus
}

func hasPass(pairs []Pair, pass Arch) bool {
	return slices.ContainsFunc(pairs, func(pair Pair) bool { return pair.Virtual == pass })
}

// lastPassUpTo returns the entry of __CUDA_ARCH_LIST__ that host code takes for a GPU, or zero.
func lastPassUpTo(pairs []Pair, gpu Capability) Capability {
	var last Capability
	for _, pair := range pairs {
		if pair.Virtual.Capability <= gpu {
			last = max(last, pair.Virtual.Capability)
		}
	}
	return last
}
