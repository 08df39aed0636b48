package judge

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A package may hold code that it uses on some GPUs only. vLLM 0.10 has these kinds of module:
//
//	 34  sm_70 sm_80 sm_86 sm_89 sm_90 sm_100 sm_120    general, in two files
//	  2  sm_80 sm_86 sm_89                              beside general ones
//	332  sm_80 sm_90a                                   an extension of its own
//
// Code for a few generations was built so on purpose. Code for most of the package's
// generations was meant to serve them all, and a GPU that it lacks is a fault: xformers
// 0.0.34 skips 9.0, and PyTorch's linear algebra starts at 8.0 where the rest starts at 7.5.
//
// One file cannot tell which it has, since the general modules may be in another. So
// a failing verdict carries a second one that excuses the modules for other GPUs, and
// package survey chooses it if [Range.IsOptional] says so.

// mayBeOptional reports whether a verdict needs that second one.
func (t *trial) mayBeOptional(v verdict.Verdict) bool {
	// A program cannot choose to leave out all of itself.
	isWholeProgram := t.file.Format == fatbin.Program && v.Status == verdict.Fails
	return v.Lacks.Modules > 0 && !isWholeProgram && !t.takesAsOptional
}

// lack describes the modules of a package's file that are in the way because they were built for other GPUs.
func (t *trial) lack(s *selection) (lack verdict.Lack) {
	if t.owner != Package {
		return lack
	}
	for _, i := range lists.Filter(s.blamed(), s.wasBuiltForOthers) {
		lack.Modules, lack.Width = lack.Modules+1, max(lack.Width, widthOf(s.modules[i]))
		lack.General = lack.General || s.isGeneral(s.modules[i])
		lack.StopsShort = lack.StopsShort || s.stopsShort(s.modules[i])
		if from := servesAllFrom(s.modules[i]); from != 0 {
			lack.AllFrom = min(from, cmp.Or(lack.AllFrom, from))
		}
	}
	return lack
}

// stopsShort reports whether a module was built from a list of GPUs that ends before the target's, or skips it. Special
// code begins with the GPU that brought its feature. Plain code for several earlier generations has no such
// reason to leave a later one out, however many obsolete generations the rest of its package still serves.
func (s *selection) stopsShort(m *module) bool {
	// Beside general modules, vLLM has some for 7.5 to 8.9 that it replaces on later GPUs.
	isList := m.breadth.majors > 2 || m.breadth.majors == 2 && s.isGeneral(m)
	return isList && !slices.ContainsFunc(m.images, isSpecific) && m.breadth.lowest < s.target.Arch.Capability
}

func isSpecific(image gencode.Image) bool { return image.Arch.Variant != gencode.Plain }

// wasBuiltForOthers reports whether a module fails because its makers left the GPU out, and not for a fault or a driver.
func (s *selection) wasBuiltForOthers(i int) bool {
	f := s.fits[i]
	hasOnlyStrayPTX := f.status == verdict.Fails && f.picked >= 0 && isDriversFault(f.code) && s.isForOtherGPUs(i)
	return s.hasNothingFor(i) || hasOnlyStrayPTX
}

// widthOf counts the generations that a module serves. Code for one GPU's own
// features often comes with a fallback for the generation before, and those count as one.
func widthOf(m *module) int {
	if m.breadth.majors == 2 && slices.ContainsFunc(m.images, isSpecific) {
		return 1
	}
	return m.breadth.majors
}

// servesAllFrom returns the first generation of a module whose PTX serves all later ones, or else zero.
func servesAllFrom(m *module) int {
	isPlainPTX := func(image gencode.Image) bool { return image.Kind == gencode.PTX && !isSpecific(image) }
	if !slices.ContainsFunc(m.images, isPlainPTX) {
		return 0
	}
	// PTX for an older GPU than all its SASS is nvcc's default, and nobody's choice.
	return cmp.Or(m.lowestSASS(), m.breadth.lowest).Major()
}

// reach sums up the GPUs that the file was built for.
func (b *binary) reach() verdict.Reach {
	reach := verdict.Reach{GeneralModules: lists.Count(b.modules, b.isGeneral), GeneralWidth: b.general.majors}
	for _, m := range b.modules {
		for _, image := range m.images {
			if !slices.Contains(reach.Capabilities, image.Arch.Capability) {
				reach.Capabilities = append(reach.Capabilities, image.Arch.Capability)
			}
		}
	}
	slices.Sort(reach.Capabilities)
	return reach
}

// A Range describes the general modules of a whole package.
// The zero value describes a package that has none.
type Range struct {
	// width counts their generations, and modules counts them.
	width, modules int

	// majors are the generations of all its modules.
	majors []int
}

// RangeOf finds the general modules among a package's files, as support.go does within one.
func RangeOf(files []verdict.Reach) (r Range) {
	majors := map[int]bool{}
	for _, file := range files {
		for _, capability := range file.Capabilities {
			majors[capability.Major()] = true
		}
		if file.GeneralWidth > r.width {
			r = Range{width: file.GeneralWidth}
		}
		if file.GeneralWidth == r.width {
			r.modules += file.GeneralModules
		}
	}
	if 2*r.width <= len(majors) {
		return Range{}
	}
	r.majors = slices.Collect(maps.Keys(majors))
	return r
}

// IsGeneral reports whether a file holds some of the package's general modules.
func (r Range) IsGeneral(file verdict.Reach) bool { return r.width > 0 && file.GeneralWidth == r.width }

// IsOptional reports whether the package can do without the modules that one of its files
// lacks. The question is about a GPU on which the package's general modules load.
func (r Range) IsOptional(file verdict.Reach, lacks verdict.Lack) bool {
	width := lacks.Width
	// Code that serves all but the oldest generation is as broad through PTX as it would be through SASS.
	served := lists.Count(r.majors, func(major int) bool { return major >= lacks.AllFrom })
	if lacks.AllFrom != 0 && served >= r.width-1 {
		width = max(width, served)
	}
	isNarrow := 2*width <= r.width && !lacks.StopsShort
	lacksGeneral := lacks.General && r.IsGeneral(file)
	return isNarrow && !lacksGeneral && !areLeftovers(r.modules, lacks.Modules)
}

// optionalStrings returns the indexes of the PTX strings that are too new for the driver, if
// they are a small part beside registered modules. The runtime loads those unasked, but only
// the library's own code can load a string, and XLA for one asks the driver's version first.
func (s *selection) optionalStrings() []int {
	tooNew := s.indexes(func(m *module, f fit) bool {
		return m.Embedded && m.IsBarePTX() && f.status == verdict.Fails && f.code == gencode.UnsupportedPTXVersion
	})
	registered := s.indexes(func(m *module, f fit) bool { return !m.Embedded && f.status.Loads() })
	if len(tooNew) > len(registered) || s.pickedSize(tooNew) >= s.pickedSize(registered) {
		return nil
	}
	return tooNew
}

// pickedSize sums the unpacked bytes of the images that the driver picks from some modules.
func (s *selection) pickedSize(indexes []int) (size int64) {
	for _, i := range indexes {
		if picked := s.fits[i].picked; picked >= 0 {
			size += s.modules[i].Entries[picked].UnpackedSize
		}
	}
	return size
}

func (s *selection) stringWarnings() []verdict.Warning {
	excused := s.indexes(func(_ *module, f fit) bool { return f.excuse == verdict.ByDriverCheck })
	if len(excused) == 0 {
		return nil
	}
	return []verdict.Warning{verdict.NewWarning(verdict.NewerPTXString, " holds %s (%s) that would give error 222 on %s, and is trusted to use that only with %s",
		text.Count(len(excused), "PTX string"), text.Size(s.pickedSize(excused)), s.target, verdict.DriverFor(s.neediest(excused).needs, s.target))}
}
