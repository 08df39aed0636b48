package fit

import (
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/lists"
)

// A program built with -rdc holds the output of its device link, and beside that the
// link's inputs (see judge/devicelink.go). A driver that finds no image in the
// output links the inputs itself, and takes nothing from a newer toolkit. So SASS for
// the inputs would not help. The link is made again for the target, and its result is
// added to the output.

func (m *module) isInput() bool { return m.Relocatable }

// links returns the outputs that inputs went into. Every link through nvcc leaves
// an empty one too. A link for virtual architectures alone leaves one without images.
func (v *inventory) links() []*module {
	links := lists.Filter(v.modules, func(m *module) bool { return m.DeviceLinked && m.hasCode })
	if len(links) > 0 {
		return links
	}
	return lists.Filter(v.modules, func(m *module) bool { return m.DeviceLinked && len(m.entries) == 0 })
}

// leaveUnlinked keeps the inputs whole if another file may link them, for architectures that are unknown here.
func (v *inventory) leaveUnlinked(file *fatbin.File) error {
	inputs := lists.Filter(v.modules, (*module).isInput)
	if len(inputs) == 0 {
		return nil
	}
	imports, err := file.ImportedSymbols()
	isOfDeviceLink := func(symbol string) bool { return strings.HasPrefix(symbol, fatbin.RegisterLinkedPrefix) }
	hasLink := slices.ContainsFunc(v.modules, func(m *module) bool { return m.DeviceLinked })
	if !hasLink || slices.ContainsFunc(imports, isOfDeviceLink) {
		for _, m := range inputs {
			m.left = "its device link is in another file"
		}
	}
	return err
}

// inputsOf returns the modules that went into a link. Files do not record that. Among
// several links, an input belongs to those that have any of its kernels. One without
// kernels is offered to all of them, and the linker takes only what is called.
func (v *inventory) inputsOf(link *module) ([]*module, error) {
	inputs := lists.Filter(v.modules, (*module).isInput)
	if len(v.links()) == 1 {
		return inputs, nil
	}
	linked, err := link.Kernels()
	if err != nil {
		return nil, err
	}
	var own []*module
	for _, m := range inputs {
		kernels, err := m.Kernels()
		if err != nil {
			return nil, err
		}
		isLinked := func(kernel string) bool { _, found := slices.BinarySearch(linked, kernel); return found }
		isRuntime, _ := m.IsDeviceRuntime() // its damage was found above
		if len(kernels) == 0 || isRuntime || slices.ContainsFunc(kernels, isLinked) {
			own = append(own, m)
		}
	}
	return own, nil
}

// linkRecipe returns nil unless every input has an image that the driver's own linker would pick.
func linkRecipe(link *module, inputs []*module, target gencode.Target) *recipe {
	r := &recipe{module: link, arch: gencode.Arch{Capability: target.Arch.Capability}, links: true}
	for _, m := range inputs {
		picked, found := surePick(m, target)
		if !found {
			return nil
		}
		r.parts = append(r.parts, part{m, picked})
		if variant := picked.Arch.Variant; variant != gencode.Plain && r.arch.Variant != gencode.Specific {
			r.arch.Variant = variant
		}
	}
	if len(r.parts) == 0 {
		return nil
	}
	return r
}
