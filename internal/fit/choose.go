package fit

import (
	"cmp"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/lists"
)

// This file chooses the entries of each module. The choice rests on nothing that a
// fit changes, so a second fit chooses the same again.

// A choice is what one module is to hold.
type choice struct {
	module *module

	// kept has the new entries last.
	kept, dropped []entry

	// repacked are the kept entries to pack with LZ4 instead of zstd.
	repacked []entry
}

func (c choice) added() []entry {
	return lists.Filter(c.kept, func(e entry) bool { return e.recipe != nil })
}
func (c choice) isChange() bool { return len(c.added())+len(c.dropped)+len(c.repacked) > 0 }

func holds(entries []entry, e entry) bool {
	return slices.ContainsFunc(entries, func(other entry) bool { return other.index == e.index && other.recipe == e.recipe })
}

// usable leaves out new SASS that a target would pick for which it was not made. A GPU
// prefers sm_86 SASS to its own compute_89 PTX, and would run other code than before.
func (v *inventory) usable(m *module, made []entry) []entry {
	for _, target := range v.targets {
		all := slices.Concat(m.entries, made)
		picked := selectFrom(all, target).Picked
		if picked >= len(m.entries) && all[picked].Arch.Capability != target.Arch.Capability {
			return v.usable(m, slices.Delete(slices.Clone(made), picked-len(m.entries), picked-len(m.entries)+1))
		}
	}
	return made
}

// isOfUse reports whether any target can run the host code and picks any of the device code. If none does,
// the targets are probably a slip, or the file is one of several builds. Dropping would only destroy it.
func (v *inventory) isOfUse(file *fatbin.File) bool {
	hosts := lists.Filter(v.targets, func(target gencode.Target) bool {
		hasOtherProcessor := file.Processor != "" && target.HostProcessor() != "" && target.HostProcessor() != gencode.Processor(file.Processor)
		hasOtherSystem := file.OS != "" && target.OS != "" && target.OS != file.OS
		return !hasOtherProcessor && !hasOtherSystem
	})
	return slices.ContainsFunc(v.modules, func(m *module) bool { return m.hasCode && len(picks(m.entries, hosts)) > 0 })
}

// choose returns the changes, once the new entries have been made.
func (v *inventory) choose(drops bool) (choices []choice) {
	// An input of a device link also keeps the images that the linker took from it.
	// A verdict needs those to see that the input was not left out of the link.
	withLinks := slices.Clone(v.targets)
	for _, link := range lists.Filter(v.modules, func(m *module) bool { return m.DeviceLinked }) {
		for _, e := range picks(slices.Concat(link.entries, link.made), v.targets) {
			if linked := (gencode.Target{Arch: e.Arch}); !slices.Contains(withLinks, linked) {
				withLinks = append(withLinks, linked)
			}
		}
	}
	for _, m := range v.modules {
		if m.left != "" {
			continue
		}
		c := choice{module: m, kept: slices.Concat(m.entries, m.made)}
		if drops {
			targets := v.targets
			if m.isInput() {
				targets = withLinks
			}
			needed := v.needed(m, c.kept, targets)
			c.dropped = lists.Filter(c.kept, func(e entry) bool { return !holds(needed, e) })
			c.kept = lists.Filter(c.kept, func(e entry) bool { return holds(needed, e) })
		}
		if v.Add {
			c.repacked = v.unreadable(c.kept)
		}
		if c.isChange() {
			choices = append(choices, c)
		}
	}
	return choices
}

// picks returns the entries that some targets may be given.
func picks(entries []entry, targets []gencode.Target) (picked []entry) {
	latest := newestRelease()
	for _, target := range targets {
		// A declared driver is only the oldest, and a newer one gives an Orin other code.
		newest := target
		newest.Driver, newest.CUDA = gencode.Driver{}, latest
		for _, s := range []gencode.Selection{selectFrom(entries, target), selectFrom(entries, newest)} {
			switch {
			case s.Fit == gencode.Unsure:
				picked = append(picked, lists.Filter(entries, func(e entry) bool { return e.Arch.Capability <= target.Arch.Capability })...)
			case s.Picked >= 0:
				picked = append(picked, twins(entries, entries[s.Picked])...)
			}
		}
	}
	return picked
}

// twins returns an entry with its equals, among which the driver's choice is undocumented.
func twins(entries []entry, of entry) []entry {
	return lists.Filter(entries, func(e entry) bool { return e.Kind == of.Kind && e.Arch == of.Arch })
}

// needed returns the entries that stay, in any order.
func (v *inventory) needed(m *module, entries []entry, targets []gencode.Target) []entry {
	needed := picks(entries, targets)
	// The image that a target ran before gogpu added any SASS, in this fit or an earlier one, stays too.
	original := lists.Filter(entries, func(e entry) bool { return !e.isAdded() })
	for _, target := range targets {
		if s := selectFrom(original, target); s.Fit.Loads() {
			needed = append(needed, twins(original, original[s.Picked])...)
		}
		// No driver loads LTO-IR, but a linker may have taken it, or may yet.
		isLinkable := func(e entry) bool {
			return e.Kind == gencode.LTO && gencode.Linkable([]gencode.Image{e.Image}, target.Arch)
		}
		needed = append(needed, lists.Filter(entries, isLinkable)...)
	}
	if v.ForwardPTX {
		needed = append(needed, v.forward(entries)...)
	}
	if len(needed) == 0 && len(entries) > 0 && !v.mayBeEmpty(m) {
		// One image still tells which kernels the module has, and that it could have been built for any GPU.
		return []entry{slices.MinFunc(entries, func(a, b entry) int {
			return cmp.Or(cmp.Compare(a.Arch.Variant, b.Arch.Variant), cmp.Compare(a.Size, b.Size))
		})}
	}
	return needed
}

// forward returns the PTX for GPUs that are newer than all targets: the highest
// that every one of those can compile, and the highest of all.
func (v *inventory) forward(entries []entry) (forward []entry) {
	byArch := func(a, b entry) int { return a.Arch.Compare(b.Arch) }
	top := slices.MaxFunc(v.targets, func(a, b gencode.Target) int { return a.Arch.Compare(b.Arch) }).Arch.Capability
	plain := lists.Filter(entries, func(e entry) bool { return e.Kind == gencode.PTX && e.Arch.Variant == gencode.Plain })
	for _, candidates := range [][]entry{plain, lists.Filter(plain, func(e entry) bool { return e.Arch.Capability <= top })} {
		if len(candidates) > 0 {
			forward = append(forward, twins(entries, slices.MaxFunc(candidates, byArch))...)
		}
	}
	return forward
}

// mayBeEmpty reports whether a module is known to be used only on the GPUs that it was built for, or not at all.
func (v *inventory) mayBeEmpty(m *module) bool {
	if m.DeviceLinked {
		// nvcc adds an empty device link to a program without relocatable code, and sometimes gives that no image itself.
		return !m.hasCode && !slices.ContainsFunc(v.modules, (*module).isInput)
	}
	isPlain := func(e entry) bool { return e.Arch.Variant == gencode.Plain }
	isPackagedForOneGPU := v.owner == judge.Package && !slices.ContainsFunc(m.entries, isPlain)
	choosesByGPU := v.owner == judge.Library || isPackagedForOneGPU
	return choosesByGPU && m.hasCode && !m.isInput()
}

// unreadable returns the entries whose zstd is in some target's way.
func (v *inventory) unreadable(entries []entry) (unreadable []entry) {
	images := readable(entries)
	for i, e := range entries {
		if e.Image == images[i] {
			continue
		}
		asItIs := slices.Clone(images)
		asItIs[i] = e.Image
		suffers := func(target gencode.Target) bool {
			return gencode.Select(asItIs, target).Fit != gencode.Select(images, target).Fit
		}
		if slices.ContainsFunc(v.targets, suffers) {
			unreadable = append(unreadable, e)
		}
	}
	return unreadable
}
