package judge

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cudalib"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/kernels"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/parallel"
)

// A binary is a file with what has been read of it once, for any number of targets.
type binary struct {
	file *fatbin.File

	// modules are those with device code.
	modules []*module

	// empties are the registered modules without device code.
	empties []*module

	// links are the outputs of device links, empty ones included.
	links []*module

	// inputs are the relocatable modules that have had their device link.
	inputs []*module

	// lacksDeviceLink is set for a library that leaves the link of some inputs to others.
	lacksDeviceLink bool

	// general is the breadth of the general modules, or zero if there are none.
	general breadth

	// toolkit is the newest that the images are known to come from.
	toolkit gencode.Version

	// linked is the CUDA runtime that is linked into the file, if any.
	linked fatbin.Runtime

	// needsBudget is how many bytes may be unpacked for each target, to find what images need.
	needsBudget int64
}

// A module is a fatbin.Module with what judging has learnt about it.
type module struct {
	*fatbin.Module
	index   int // among the file's modules
	images  []gencode.Image
	breadth breadth
	empty   bool

	// kernels and sampleKernels return sorted, mangled names, and read them once.
	kernels, sampleKernels func() ([]string, error)

	// alternatives are the modules, this one among them, of which the program needs only one. It may be nil.
	alternatives []*module

	// comparison and unregistered are what comparing its images has shown. Both are nil if they were not compared.
	comparison   *kernels.Comparison
	unregistered []kernels.Finding

	// shape is shared by modules with equal images. A library has thousands
	// of modules, and few shapes to judge.
	shape int
}

// mostWorkers bounds memory: each worker may hold an unpacked image.
const mostWorkers = 4

// newBinary reads what judging needs.
func newBinary(file *fatbin.File, options Options) (*binary, error) {
	b := &binary{file: file, needsBudget: math.MaxInt64}
	all := make([]module, len(file.Modules))
	err := parallel.Each(len(all), mostWorkers, func(i int) (err error) {
		m := file.Modules[i]
		images := m.Images()
		all[i] = module{Module: m, index: i, images: images, breadth: breadthOf(images),
			kernels: sync.OnceValues(m.Kernels), sampleKernels: sync.OnceValues(m.SampleKernels)}
		all[i].empty, err = all[i].Empty()
		return err
	})
	if err != nil {
		return nil, err
	}
	for i := range all {
		m := &all[i]
		if !m.empty {
			b.modules = append(b.modules, m)
		} else if m.Host != nil && !m.DeviceLinked {
			b.empties = append(b.empties, m)
		}
		if m.DeviceLinked && !m.Relocatable && b.isHostFile() {
			b.links = append(b.links, m)
		}
	}
	if len(b.links) > 0 || file.Format == fatbin.Program || file.Format == fatbin.SharedLibrary {
		b.modules = slices.DeleteFunc(b.modules, isDeviceRuntime)
		b.inputs = lists.Filter(b.modules, func(m *module) bool { return b.isRelocatable(m) && !m.Embedded })
	}
	if len(b.inputs) > 0 && file.Format == fatbin.SharedLibrary {
		imports, err := file.ImportedSymbols()
		if err != nil {
			return nil, err
		}
		b.lacksDeviceLink = slices.ContainsFunc(imports, isFromDeviceLink)
	}
	if err := b.findToolkits(hasOldDriver(options.Targets)); err != nil {
		return nil, err
	}
	if b.linked, err = file.LinkedRuntime(); err != nil {
		return nil, err
	}
	if b.linked.Version.IsZero() && file.Format == fatbin.SharedLibrary {
		b.linked.Version.Major = cudalib.OldestMajor(filepath.Base(filepath.Join(file.Path, file.Member)))
	}
	b.classify()
	return b, b.groupAlternatives(options.Depth)
}

// A device link defines one such symbol for each of its inputs.
const linkedBinarySymbol = "__cudaRegisterLinkedBinary"

func isFromDeviceLink(symbol string) bool { return strings.HasPrefix(symbol, linkedBinarySymbol) }

// isDeviceRuntime recognises libcudadevrt. nvcc links it unasked into some
// programs, and it has code for every GPU that its toolkit knows.
func isDeviceRuntime(m *module) bool {
	// Damage is reported when the module is validated.
	is, _ := m.IsDeviceRuntime()
	return is
}

func (b *binary) isHostFile() bool {
	return slices.Contains([]fatbin.Format{fatbin.Program, fatbin.SharedLibrary, fatbin.Object, fatbin.Archive}, b.file.Format)
}

// startsRuntime reports whether the file is host code that starts the CUDA runtime. Bare
// device code does not, nor does a file that holds all its device code as plain data.
func (b *binary) startsRuntime() bool {
	holdsOnlyData := len(b.file.Modules) > 0 && lists.All(b.file.Modules, func(m *fatbin.Module) bool { return m.Embedded })
	return b.isHostFile() && !holdsOnlyData
}

func (b *binary) isRelocatable(m *module) bool { return m.Relocatable && b.isHostFile() }

// classify finds the general modules, and gives each module its shape.
func (b *binary) classify() {
	b.general = b.generalBreadth()
	// A list of images is known by its last image and the shape of those before it.
	type list struct {
		before int
		last   gencode.Image
	}
	shapes := map[list]int{}
	for _, m := range slices.Concat(b.modules, b.links) {
		m.shape = 0
		for _, image := range m.images {
			key := list{m.shape, image}
			if m.shape = shapes[key]; m.shape == 0 {
				m.shape = len(shapes) + 1
				shapes[key] = m.shape
			}
		}
	}
}
