package verify

import (
	"encoding/binary"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
)

// A subject is a file made ready for judging against any number of targets.
type subject struct {
	file *fatbin.File

	// modules are those with device code.
	modules []*module

	// links are the outputs of device links, empty ones included.
	links []*module

	// linked is set when the relocatable code has had its device link.
	linked bool

	// toolkit is the newest that the images are known to come from.
	toolkit gencode.Version
}

// A module is a fatbin.Module with what judging has learnt about it.
type module struct {
	*fatbin.Module
	number int // from 1, as people count
	images []gencode.Image
	empty  bool

	// shape is shared by modules with equal images. A library has thousands
	// of modules, and few shapes to judge.
	shape int
}

// newSubject reads what judging needs. With oldDrivers it is ready for those before CUDA 12.
func newSubject(file *fatbin.File, oldDrivers bool) (*subject, error) {
	s := &subject{file: file, linked: file.Format == fatbin.Program || file.Format == fatbin.SharedLibrary}
	for i, raw := range file.Modules {
		empty, err := raw.Empty()
		if err != nil {
			return nil, err
		}
		m := &module{Module: raw, number: i + 1, images: raw.Images(), empty: empty}
		if !empty {
			s.modules = append(s.modules, m)
		}
		if raw.DeviceLinked && !raw.Relocatable && s.isHostFile() {
			s.links = append(s.links, m)
			s.linked = true
		}
	}
	if err := s.findToolkits(oldDrivers); err != nil {
		return nil, err
	}
	s.assignShapes()
	return s, nil
}

func (s *subject) isHostFile() bool {
	return slices.Contains([]fatbin.Format{fatbin.Program, fatbin.SharedLibrary, fatbin.Object, fatbin.Archive}, s.file.Format)
}

// startsRuntime tells host code that launches kernels from mere device code.
func (s *subject) startsRuntime() bool { return s.isHostFile() }

func (s *subject) isRelocatable(m *module) bool { return m.Relocatable && s.isHostFile() }

func (s *subject) assignShapes() {
	shapes := map[string]int{}
	var key []byte
	for _, m := range slices.Concat(s.modules, s.links) {
		key = key[:0]
		for _, image := range m.images {
			key = appendImage(key, image)
		}
		if _, known := shapes[string(key)]; !known {
			shapes[string(key)] = len(shapes)
		}
		m.shape = shapes[string(key)]
	}
}

func appendImage(key []byte, image gencode.Image) []byte {
	for _, word := range []string{string(image.Kind), string(image.Arch.Variant), string(image.Compression)} {
		key = append(append(key, word...), 0)
	}
	for _, number := range []int{int(image.Arch.Capability), image.ISA.Major, image.ISA.Minor, image.Toolkit.Major, image.Toolkit.Minor} {
		key = binary.AppendVarint(key, int64(number))
	}
	return key
}
