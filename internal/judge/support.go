package judge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
)

// Libraries such as cuBLAS and cuDNN hold thousands of modules, and load those
// that suit the GPU. So some modules fail on every GPU, and their share says
// nothing: cuBLASLt 13.1 supports the T4 with 6% of its modules, while cuDNN
// 9.12 has dropped the V100 and still has two modules that load there.
//
// What does tell is the general modules: those that the library's makers built
// for its whole range of GPUs, such as the kernels that every routine shares.
// cuDNN 9.12's engines have these kinds of module, among others:
//
//	262  sm_75 sm_80 sm_86 sm_90 sm_100 sm_120    general
//	 48  sm_90a                                   for one GPU
//	  2  sm_70 sm_75                              left over from 9.10
//
// The general modules are those with code for the most major versions, and
// among them, for the oldest GPU. A library supports a GPU if they all load on
// it. Nothing here knows a version of any library, so newer ones work too.
//
// Two exceptions keep that from misfiring. A handful of modules that are broader
// than a great many others are leftovers, and do not set the range. And a library
// whose broadest modules cover no more than half of its major versions has no
// general modules: it supports each GPU for which it has more than leftovers.
//
// A registered module that fails for want of a newer driver is never optional,
// because the library would choose it on this GPU.

// A breadth measures the range of GPUs that a module was built for.
type breadth struct {
	majors int
	lowest gencode.Capability
}

func breadthOf(images []gencode.Image) breadth {
	var b breadth
	var majors []int
	for _, image := range images {
		capability := image.Arch.Capability
		if !slices.Contains(majors, capability.Major()) {
			majors = append(majors, capability.Major())
		}
		if b.lowest == 0 || capability < b.lowest {
			b.lowest = capability
		}
	}
	b.majors = len(majors)
	return b
}

// lowestSASS returns the oldest GPU for which the module has machine code, or zero.
func (m *module) lowestSASS() gencode.Capability {
	return breadthOf(lists.Filter(m.images, func(image gencode.Image) bool { return image.Kind == gencode.SASS })).lowest
}

func (b breadth) compare(other breadth) int {
	return cmp.Or(cmp.Compare(b.majors, other.majors), cmp.Compare(other.lowest, b.lowest))
}

func areLeftovers(few, many int) bool {
	const handful, outnumbered = 3, 25
	return few <= handful && few*outnumbered <= many
}

// generalBreadth returns the breadth of the file's general modules, or zero if it has none.
func (b *binary) generalBreadth() breadth {
	counts := map[breadth]int{}
	var kinds []breadth
	var images []gencode.Image
	for _, m := range b.modules {
		kind := m.breadth
		if counts[kind]++; counts[kind] == 1 {
			kinds, images = append(kinds, kind), append(images, m.images...)
		}
	}
	slices.SortFunc(kinds, func(a, b breadth) int { return b.compare(a) })
	if len(kinds) > 1 && areLeftovers(counts[kinds[0]], counts[kinds[1]]) {
		kinds = kinds[1:]
	}
	if len(kinds) == 0 || 2*kinds[0].majors <= breadthOf(images).majors {
		return breadth{}
	}
	return kinds[0]
}

func (b *binary) isGeneral(m *module) bool { return b.general.majors > 0 && m.breadth == b.general }

// generalFits counts the general modules that may load on the target, and those of them that need no JIT.
func (s *selection) generalFits() (loading, withSASS int) {
	for i, m := range s.modules {
		if status := s.fits[i].status; status != verdict.Fails && s.isGeneral(m) {
			if loading++; status != verdict.JIT {
				withSASS++
			}
		}
	}
	return loading, withSASS
}

// lacksGeneral reports whether the file has general modules, all of which were built for other GPUs and have no excuse.
func (s *selection) lacksGeneral() bool {
	general := s.indexes(func(m *module, _ fit) bool { return s.isGeneral(m) })
	serves := func(i int) bool { return s.fits[i].excuse != "" || !s.hasNothingFor(i) }
	return len(general) > 0 && !slices.ContainsFunc(general, serves)
}

// isForOtherGPUs reports whether a module was built without the target's GPU. That is not so of one that only needs a newer driver.
func (s *selection) isForOtherGPUs(i int) bool {
	f := s.fits[i]
	dependsOnDriver := f.picked >= 0 && (isDriversFault(f.code) || f.status == verdict.JIT)
	if !dependsOnDriver {
		return f.status == verdict.Fails
	}
	// nvcc adds PTX for an old architecture without being asked, and the driver of an
	// old GPU picks it. If all the module's SASS is for later GPUs, it was still not built for this one.
	return s.modules[i].lowestSASS() > s.target.Arch.Capability
}

// isIncidental reports whether a module's PTX or LTO-IR leaves a library independent of JIT. What
// cuDNN and cuFFT hold as data are the pieces of kernels that they generate at run time.
func (s *selection) isIncidental(i int) bool {
	needsCompiling := s.fits[i].status == verdict.JIT || s.fits[i].status == verdict.Deferred
	return needsCompiling && (s.modules[i].Embedded || s.isForOtherGPUs(i))
}

func isDriversFault(code gencode.Code) bool {
	return code == 0 || code == gencode.InvalidImage || code == gencode.UnsupportedPTXVersion || code == gencode.InsufficientDriver
}

// isDropped reports whether the modules that load are only what is left of the support for a GPU.
func (s *selection) isDropped() bool {
	if loading, _ := s.generalFits(); loading > 0 {
		return false
	}
	others := 0
	for i := range s.modules {
		if s.isForOtherGPUs(i) {
			others++
		}
	}
	onlyLeftovers := others > 0 && areLeftovers(len(s.modules)-others, others)
	return onlyLeftovers || s.target.Arch.Capability < s.general.lowest
}

func (s *selection) causeOfDropping(failing int) verdict.Cause {
	gpu := s.target.Arch.Capability
	cause := because(verdict.Remedy{Action: verdict.BuildFor, Arch: s.target.Arch},
		"it does not support %s: only %d of its modules load there", gpu, len(s.modules)-failing)
	if lowest := s.general.lowest; gpu < lowest {
		cause.Text += fmt.Sprintf(", and those that were built for all its GPUs start at %s", lowest)
	}
	return *cause
}

// neededBy returns the test for the modules that an owner's file loads on every GPU.
func (b *binary) neededBy(owner Owner) func(*module) bool {
	return func(m *module) bool {
		switch owner {
		case Library:
			return b.isGeneral(m)
		case Package:
			couldServeAny := !m.Embedded && !lists.All(m.images, isSpecific)
			return couldServeAny || b.isGeneral(m)
		default:
			return true
		}
	}
}

// optional returns the indexes of the modules that are for other GPUs and not needed on this one.
func (s *selection) optional(isNeeded func(*module) bool) (indexes []int) {
	status := statusOf(s.fits)
	if someLoad := status == verdict.Partial || status == verdict.JIT; !someLoad || s.isDropped() {
		return nil
	}
	for i, m := range s.modules {
		if s.isForOtherGPUs(i) && !isNeeded(m) {
			indexes = append(indexes, i)
		}
	}
	if len(indexes) == len(s.modules) {
		return nil
	}
	return indexes
}

// runs is the status of the file, without the modules that its owner leaves alone on the target.
func (s *selection) runs(owner Owner) verdict.Status {
	needed := slices.Clone(s.fits)
	for _, i := range s.optional(s.neededBy(owner)) {
		needed[i].status = verdict.Native
	}
	unused := 0
	for i, f := range s.fits {
		isUnused := f.excuse == verdict.ByPackage || f.excuse == verdict.ByDriverCheck
		if isUnused {
			unused++
		}
		if isIncidental := owner == Library && s.isIncidental(i); isUnused || isIncidental {
			needed[i].status = verdict.Native
		}
	}
	if unused == len(needed) && len(s.fileFaults) == 0 {
		return ""
	}
	return s.withFileFaults(statusOf(needed))
}

// isOlderThanGPU reports whether the general modules hold code only for GPUs before the target's.
func (s *selection) isOlderThanGPU() bool {
	general := lists.Filter(s.modules, s.isGeneral)
	reachesGPU := func(image gencode.Image) bool { return image.Arch.Capability >= s.target.Arch.Capability }
	return len(general) > 0 && !slices.ContainsFunc(general, func(m *module) bool { return slices.ContainsFunc(m.images, reachesGPU) })
}

// ageWarnings is for a library that passes on a GPU which came after it.
func (t *trial) ageWarnings(s *selection) []verdict.Warning {
	if t.owner != Library || statusOf(s.fits) != verdict.Partial || !s.isOlderThanGPU() {
		return nil
	}
	if loading, withSASS := s.generalFits(); loading == 0 || withSASS > 0 {
		return nil
	}
	return []verdict.Warning{verdict.NewWarning(verdict.OlderThanGPU,
		" is older than %s: only its general kernels run there, by JIT, so some routines may be slow or answer NOT_SUPPORTED", s.target)}
}
