package gencode

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gogpu/gogpu/internal/lists"
)

// A Toolkit is what the planner needs to know about an nvcc.
type Toolkit struct {
	Version Version

	// Archs are the architectures that it builds, with their variants, lowest first.
	Archs []Arch
}

// Toolkit describes the release's nvcc from the tables, for when it is not installed.
func (r Release) Toolkit() Toolkit {
	toolkit := Toolkit{Version: r.Version}
	for _, generation := range generations() {
		for _, variant := range []Variant{Plain, Family, Specific} {
			arch := Arch{generation.Capability, variant}
			first, last := arch.firstToolkit(), generation.lastToolkit
			isIntroduced := !first.IsZero() && !r.Version.Before(first)
			isDropped := !last.IsZero() && last.Before(r.Version)
			if isIntroduced && !isDropped {
				toolkit.Archs = append(toolkit.Archs, arch)
			}
		}
	}
	return toolkit
}

// Builds reports whether the toolkit compiles for an architecture.
func (k Toolkit) Builds(arch Arch) bool { return slices.Contains(k.Archs, arch) }

// Dropped reports whether the toolkit is too new for a capability.
func (k Toolkit) Dropped(capability Capability) bool {
	if k.Builds(Arch{Capability: capability}) {
		return false
	}
	last := capability.Generation().lastToolkit
	_, hasOlder := k.newestFitting(PTX, Target{Arch: Arch{Capability: capability}})
	return !hasOlder || !last.IsZero() && last.Before(k.Version)
}

// Check reports why the toolkit cannot serve a target. It returns nil for a
// target that it can serve through JIT.
func (k Toolkit) Check(target Target) error {
	target = target.Under(k.Version)
	if err := k.checkBuildable(target); err != nil {
		return err
	}
	selection := Select(k.images(k.pairsFor(target)), target)
	if selection.Fit.Loads() {
		return nil
	}
	if k.Builds(target.Arch) {
		return errors.New(selection.Reason)
	}
	if selection.Code == UnsupportedPTXVersion || selection.Code == InvalidPTX {
		return fmt.Errorf("CUDA %s has no SASS for %s, and its PTX needs %s", k.Version, target.Arch.Capability,
			describeDriverFor(k.Version, target.OS))
	}
	return fmt.Errorf("CUDA %s cannot build for %s itself, and its nearest code does not serve: %s", k.Version, target.Arch.Capability, selection.Reason)
}

func (k Toolkit) checkBuildable(target Target) error {
	if err := target.CheckDriver(); err != nil {
		return err
	}
	generation := target.Arch.Capability.Generation()
	switch {
	case k.Dropped(generation.Capability) && !generation.lastToolkit.IsZero():
		return fmt.Errorf("CUDA %s has dropped %s (%s); the last toolkit that builds for it is %s",
			k.Version, target.Arch.plain(), generation.Name, generation.lastToolkit)
	case k.Dropped(generation.Capability):
		return fmt.Errorf("CUDA %s builds nothing for %s or lower", k.Version, target.Arch.plain())
	case target.Arch.Variant != Plain && !k.Builds(target.Arch):
		return fmt.Errorf("CUDA %s cannot build %s%s", k.Version, target.Arch, describeFirstToolkit(target.Arch, "; that takes"))
	}
	if failure, ok := CheckRuntime(k.Version, target); !ok {
		if failure.Fit == Unsure {
			return fmt.Errorf("%s; %s", failure.Reason, failure.Fix)
		}
		return fmt.Errorf("%s is too old: programs from CUDA %s need %s, or they stop with error %d",
			target.orLastDriver().driverLabel(), k.Version, describeDriverToRun(k.Version, target.OS), failure.Code)
	}
	return nil
}

func describeFirstToolkit(arch Arch, lead string) string {
	if first := arch.firstToolkit(); !first.IsZero() {
		return fmt.Sprintf("%s CUDA %s or later", lead, first)
	}
	return lead + " a newer toolkit"
}

// pairsFor returns the code that serves one target best.
func (k Toolkit) pairsFor(target Target) []Pair {
	var pairs []Pair
	if k.Builds(target.Arch) {
		pairs = append(pairs, NewPair(SASS, target.Arch))
		if target.Via == GPGPUSim {
			pairs = append(pairs, NewPair(PTX, target.Arch))
		}
		return pairs
	}
	if oldName := (Arch{Capability: thorBefore13}); target.Arch.Capability == thorFrom13 && k.Builds(oldName) {
		// The PTX serves if the driver does not take this.
		pairs = append(pairs, NewPair(SASS, oldName))
	}
	if compatible, ok := k.newestFitting(SASS, target); ok && target.Via != GPGPUSim {
		return []Pair{NewPair(SASS, compatible)}
	}
	if newest, ok := k.newestFitting(PTX, target); ok {
		pairs = append(pairs, NewPair(PTX, newest))
	}
	return pairs
}

// newestFitting returns the highest plain architecture whose code suits a target.
func (k Toolkit) newestFitting(kind Kind, target Target) (Arch, bool) {
	for _, arch := range slices.Backward(k.Archs) {
		if arch.Variant == Plain && fits(Image{Kind: kind, Arch: arch}, target) == yes {
			return arch, true
		}
	}
	return Arch{}, false
}

func (k Toolkit) images(pairs []Pair) []Image {
	return lists.Map(pairs, func(pair Pair) Image { return pair.Image(k.Version) })
}

// ToolkitsFor returns the releases whose toolkit builds every target's own
// SASS for its driver, oldest first. For a target behind Cricket they end before
// CUDA 13, whose programs launch kernels in a way that Cricket does not intercept.
func ToolkitsFor(targets []Target) []Release {
	return toolkitsWhere(targets, func(toolkit Toolkit, target Target) bool {
		if target.Via == Cricket && toolkit.Version.Major >= 13 {
			return false
		}
		return toolkit.Builds(target.Under(toolkit.Version).Arch) && toolkit.Check(target) == nil
	})
}

func toolkitsWhere(targets []Target, serves func(Toolkit, Target) bool) []Release {
	var found []Release
	for _, release := range releases() {
		toolkit := release.Toolkit()
		if release.HasToolkit && !slices.ContainsFunc(targets, func(t Target) bool { return !serves(toolkit, t) }) {
			found = append(found, release)
		}
	}
	return found
}
