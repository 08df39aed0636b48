package nvcc

import (
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
)

// choosesOwnArch reports whether the caller has named the architecture of an
// output that holds one. -arch=native names none on a machine without a GPU,
// and CMake's default is nobody's choice.
func (d decider) choosesOwnArch(line cmdline.Line) bool {
	if line.Value(cmdline.Arch) == "native" && !line.Has(cmdline.Gencode) {
		return len(d.Fleet.Machine().GPUs) > 0
	}
	return d.namesArchs(line)
}

// chooseSingleArch finds the one image that serves the fleet, for -ptx, -cubin and the like.
func (d decider) chooseSingleArch(r run) (run, error) {
	plan, err := d.Fleet.Plan(r.scope, d.Toolkit.Toolkit, nil)
	if err != nil {
		return r, err
	}
	kind := gencode.SASS
	if r.line.Phase() <= cmdline.PTX {
		kind = gencode.PTX
	}
	promised := lists.Filter(plan.Served, func(service gencode.Service) bool { return !service.Target.Local })
	// This machine's GPUs are served too, if one image suits them and the declared targets.
	for _, services := range [][]gencode.Service{plan.Served, promised} {
		pair, found := d.commonPair(kind, services)
		if !found {
			continue
		}
		r.line = r.line.WithoutArchs()
		if r.line.Phase() == cmdline.Intermediate {
			// No driver loads this output, and -ltoir refuses -gencode.
			r.line = r.line.With("-arch=compute_" + pair.Arch.Number())
		} else {
			r.line, r.targets, r.expectsJIT = r.line.With(pair.Flag()), r.scope.Targets, true
		}
		return r, nil
	}
	return r, problem.New("a cubin holds one architecture, and no single one serves every target").
		Fix("use -fatbin, which holds several, or name one with -arch=sm_XX")
}

// commonPair returns the lowest image of the services, if it suits them all.
// PTX always does; whether the drivers read it is for verification to say.
func (d decider) commonPair(kind gencode.Kind, services []gencode.Service) (gencode.Pair, bool) {
	if len(services) == 0 {
		return gencode.Pair{}, false
	}
	lowest := slices.MinFunc(services, func(a, b gencode.Service) int { return a.Image.Arch.Compare(b.Image.Arch) }).Image.Arch
	for _, arch := range []gencode.Arch{lowest, {Capability: lowest.Capability}} {
		pair := gencode.NewPair(kind, arch)
		images := []gencode.Image{pair.Image(d.Toolkit.Version)}
		if lists.All(services, func(service gencode.Service) bool { return gencode.Linkable(images, service.Target.Arch) }) {
			return pair, true
		}
	}
	return gencode.Pair{}, false
}
