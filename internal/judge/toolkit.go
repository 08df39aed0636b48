package judge

import (
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/lists"
)

// Headers show whether SASS is from CUDA 13. Only payloads tell 12 from what came before.
const newestHiddenMajor = 12

// hasOldDriver reports whether a target has a driver from before CUDA 12. Its verdict
// depends on the toolkit that made the SASS, which only the payloads show.
func hasOldDriver(targets []gencode.Target) bool {
	return slices.ContainsFunc(targets, func(target gencode.Target) bool {
		have := target.DriverCUDA()
		return !have.IsZero() && have.Major < newestHiddenMajor
	})
}

// findToolkits learns which toolkits built the images. One payload usually tells
// enough. A driver from before CUDA 12 refuses every later image, so for such a
// driver the caller sets thorough, and the search goes on until it meets one.
func (b *binary) findToolkits(thorough bool) error {
	// Code that is held as data says nothing of a runtime beside it.
	startsRuntime := b.startsRuntime()
	dates := func(m *fatbin.Module) bool { return !startsRuntime || !m.Embedded }
	// Bare device code and code held as data have no runtime whose version would cover them, so each image is read.
	for _, m := range b.modules {
		if hasRuntime := startsRuntime && !m.Embedded; hasRuntime || !thorough {
			continue
		}
		for entry := range m.images {
			if err := m.readToolkit(entry); err != nil {
				return err
			}
		}
	}
	// Empty modules count: the one that nvcc's link adds dates a static runtime.
	for _, m := range lists.Filter(b.file.Modules, dates) {
		for _, entry := range m.Entries {
			b.toolkit = later(b.toolkit, entry.Toolkit)
		}
	}
	dating := lists.Filter(slices.Concat(b.links, b.modules), func(m *module) bool { return dates(m.Module) })
	for _, m := range dating {
		for _, image := range m.images {
			b.toolkit = later(b.toolkit, image.Toolkit)
		}
	}
	for _, m := range dating {
		knowsEnough := !thorough && !b.toolkit.IsZero()
		if knowsEnough || b.toolkit.Major >= newestHiddenMajor {
			break
		}
		if entry := m.smallestSASS(); entry >= 0 {
			if err := m.readToolkit(entry); err != nil {
				return err
			}
			b.toolkit = later(b.toolkit, m.images[entry].Toolkit)
		}
	}
	return nil
}

// readToolkit replaces the header's lower bound by the version in the payload.
func (m *module) readToolkit(entry int) error {
	version, err := m.Toolkit(entry)
	m.images[entry].Toolkit = later(m.images[entry].Toolkit, version)
	return err
}

func (m *module) smallestSASS() int {
	found := -1
	for i, entry := range m.Entries {
		if entry.Kind == gencode.SASS && (found < 0 || entry.UnpackedSize < m.Entries[found].UnpackedSize) {
			found = i
		}
	}
	return found
}

func later(a, b gencode.Version) gencode.Version {
	if a.Before(b) {
		return b
	}
	return a
}
