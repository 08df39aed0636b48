package fit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/rewrite"
	"github.com/gogpu/gogpu/internal/text"
)

// A recipe says how to make the SASS that a module lacks: just as a driver would.
type recipe struct {
	module *module
	arch   gencode.Arch

	// parts is the PTX that the targets pick, or else their picks from the inputs of a device link.
	parts []part
	links bool

	// targets are those that the SASS is for. All have the same capability.
	targets []gencode.Target

	// When the recipe has been carried out, content is the new entry and toolkit has made it. Or else refusal says why there is none.
	content rewrite.Content
	toolkit gencode.Version
	refusal refusal
}

// A part is one image of a module.
type part struct {
	module *module
	entry
}

// recipes returns the SASS to add. It decides nothing about toolkits.
func (v *inventory) recipes() (recipes []*recipe, err error) {
	if !v.Add {
		return nil, nil
	}
	links := v.links()
	for _, m := range v.modules {
		isLink := slices.Contains(links, m)
		if mayGainCode := m.hasCode || isLink; !mayGainCode || m.left != "" || m.isInput() {
			continue
		}
		var own []*recipe
		for _, target := range v.targets {
			r, err := v.recipeFor(m, isLink, target)
			if err != nil {
				return nil, err
			}
			if r == nil {
				continue
			}
			if i := slices.IndexFunc(own, func(other *recipe) bool { return other.arch == r.arch }); i >= 0 {
				r = own[i]
			} else {
				own = append(own, r)
			}
			r.targets = append(r.targets, target)
		}
		// The order of the targets must not show in the output.
		slices.SortFunc(own, func(a, b *recipe) int { return a.arch.Compare(b.arch) })
		recipes = append(recipes, own...)
	}
	return recipes, nil
}

func (v *inventory) recipeFor(m *module, isLink bool, target gencode.Target) (*recipe, error) {
	if target.Via == gencode.GPGPUSim {
		return nil, nil // it runs the PTX itself
	}
	switch picked, found := surePick(m, target); {
	case found && picked.Kind == gencode.PTX:
		return &recipe{module: m, arch: gencode.Arch{Capability: target.Arch.Capability, Variant: picked.Arch.Variant}, parts: []part{{m, picked}}}, nil
	case found || !isLink:
		return nil, nil
	}
	inputs, err := v.inputsOf(m)
	return linkRecipe(m, inputs, target), err
}

// surePick returns the image that the target's GPU is known to be given, whether or not its driver can then read that.
func surePick(m *module, target gencode.Target) (picked entry, found bool) {
	target.Via = gencode.Direct
	i := selectFrom(m.entries, target).Picked
	if i < 0 {
		return picked, false
	}
	picked = m.entries[i]
	// The pick is sure if the rule has no doubt about this image alone. The copy has the oldest
	// version and no compression, so that the age of the driver has no bearing on the answer.
	alone := gencode.Image{Kind: picked.Kind, Arch: picked.Arch, ISA: gencode.Version{Major: 1}}
	return picked, gencode.Select([]gencode.Image{alone}, target).Fit != gencode.Unsure
}

// floor returns a target with the oldest driver that the SASS must load under. A target that
// declares none stands for every driver that can run the file now, and none of those may be lost.
func (v *inventory) floor(r *recipe, target gencode.Target) gencode.Target {
	if !target.DriverCUDA().IsZero() {
		return target
	}
	needs := []gencode.Version{{Major: v.runtime.Major}}
	for _, p := range r.parts {
		needs = append(needs, selectFrom([]entry{p.entry}, target).NeedsCUDA)
	}
	target.CUDA = slices.MaxFunc(needs, gencode.Version.Compare)
	return target
}

// canMake reports whether a toolkit reads a recipe's parts, and makes SASS that its targets load.
func (v *inventory) canMake(r *recipe, toolkit gencode.Toolkit) bool {
	isTooNew := func(p part) bool { return toolkit.Version.Before(p.Toolkit) }
	refuses := func(target gencode.Target) bool {
		return !gencode.Select([]gencode.Image{{Kind: gencode.SASS, Arch: r.arch, Toolkit: toolkit.Version}}, v.floor(r, target)).Fit.Loads()
	}
	return toolkit.Builds(r.arch) && !slices.ContainsFunc(r.parts, isTooNew) && !slices.ContainsFunc(r.targets, refuses)
}

// newestPart returns the release that the newest of a recipe's parts comes from.
func (r *recipe) newestPart() gencode.Version {
	return slices.MaxFunc(r.parts, func(a, b part) int { return a.Toolkit.Compare(b.Toolkit) }).Toolkit
}

// ableToolkits returns the releases that can carry out a recipe, oldest first.
func (v *inventory) ableToolkits(r *recipe) (able []gencode.Version) {
	for _, release := range gencode.Releases() {
		if release.HasToolkit && v.canMake(r, release.Toolkit()) {
			able = append(able, release.Version)
		}
	}
	if from := r.newestPart(); newestRelease().Before(from) && v.canMake(r, gencode.Toolkit{Version: from, Archs: []gencode.Arch{r.arch}}) {
		able = append(able, from)
	}
	return able
}

func newestRelease() gencode.Version {
	releases := gencode.Releases()
	return releases[len(releases)-1].Version
}

// lackOfToolkit says which toolkit a recipe needs.
func (v *inventory) lackOfToolkit(r *recipe) *problem.Problem {
	able := v.ableToolkits(r)
	if len(able) == 0 {
		return problem.New("no toolkit makes SASS from this CUDA %s code that loads on %s", r.newestPart(), text.And(r.targets))
	}
	first, last := able[0], able[len(able)-1]
	versions := fmt.Sprint(first, " to ", last)
	if first == last {
		versions = first.String()
	}
	// The code's own release is the closest to what its makers tested.
	p := problem.New("that takes a CUDA toolkit of version %s, and none is at hand", versions).
		Fix("run gogpu toolkit install %s, or set GOGPU_NVCC to such an nvcc", first)
	hasNoDriver := func(target gencode.Target) bool { return target.DriverCUDA().IsZero() }
	if last.Major < newestRelease().Major && slices.ContainsFunc(r.targets, hasNoDriver) {
		p.Fix("or declare the oldest driver, since a newer toolkit's SASS needs a newer driver than this code does")
	}
	return p
}

// cost orders recipes, so that the longest are begun first.
func (r *recipe) cost() (size int64) {
	for _, p := range r.parts {
		size += p.UnpackedSize
	}
	return size
}

func costliestFirst(a, b *recipe) int { return cmp.Compare(b.cost(), a.cost()) }
