package verify

import (
	"fmt"
	"slices"

	"github.com/gogpu/gogpu/gencode"
)

// beforeDeviceLink judges a module of a file that has had no device link.
func (t *trial) beforeDeviceLink(m *module) outcome {
	own := t.selected(m)
	if !t.isRelocatable(m) || own.picked >= 0 && m.images[own.picked].Kind == gencode.SASS {
		return own
	}
	if lto := bestLTO(m.images, t.target.Arch); lto >= 0 {
		return outcome{status: Deferred, picked: lto,
			reason: fmt.Sprintf("the device link compiles its %s LTO-IR; judge the linked file", m.images[lto])}
	}
	if own.code == gencode.UnsupportedPTXVersion {
		// The driver's limit stands: nothing shows that the link will name this GPU.
		own.fix += fmt.Sprintf(", or device-link it for %s and verify the result", t.target.Arch)
	}
	return own
}

func bestLTO(images []gencode.Image, arch gencode.Arch) int {
	best := -1
	for i, image := range images {
		if image.Kind == gencode.LTO && gencode.Linkable(images[i:i+1], arch) && (best < 0 || image.Arch.Compare(images[best].Arch) > 0) {
			best = i
		}
	}
	return best
}

// A link is the output of a device link that has an image for the target.
type link struct {
	outcome
	image gencode.Image
}

// afterDeviceLink returns the judge for the modules of a linked file. Its
// relocatable modules are the link's inputs, and run as part of its output.
func (t *trial) afterDeviceLink() (func(*module) outcome, error) {
	inputs := slices.DeleteFunc(slices.Clone(t.modules), func(m *module) bool { return !t.isRelocatable(m) })
	if len(inputs) == 0 {
		return t.selected, nil
	}
	links := t.fittingLinks()
	var fallback map[*module]outcome
	if len(links) == 0 || slices.ContainsFunc(t.links, func(m *module) bool { return !m.empty && !t.fits(m) }) {
		var err error
		if fallback, err = t.linkedByDriver(inputs, len(links) == 0); err != nil {
			return nil, err
		}
	}
	return func(m *module) outcome {
		switch {
		case t.isRelocatable(m) && len(links) > 0:
			return t.throughLinks(m, links)
		case t.isRelocatable(m):
			return fallback[m]
		case m.DeviceLinked && !t.fits(m):
			return t.unlinkedOutput(inputs, fallback)
		default:
			return t.selected(m)
		}
	}, nil
}

func (t *trial) fits(m *module) bool { return t.selected(m).picked >= 0 }

// fittingLinks leaves out empty outputs: nvcc adds one to every link, and a
// link for the wrong architecture gives one too.
func (t *trial) fittingLinks() []link {
	var links []link
	for _, m := range t.links {
		if picked := t.selected(m); !m.empty && picked.picked >= 0 {
			links = append(links, link{picked, m.images[picked.picked]})
		}
	}
	return links
}

// throughLinks judges an input of a device link whose output fits the target.
// The linker leaves out an input that lacks its architecture, with only a warning.
func (t *trial) throughLinks(m *module, links []link) outcome {
	took := func(l link) bool { return gencode.Linkable(m.images, l.image.Arch) }
	missed := slices.IndexFunc(links, func(l link) bool { return !took(l) })
	if missed < 0 {
		result := links[0].outcome
		result.picked = -1
		return result
	}
	arch := links[missed].image.Arch
	result := outcome{status: Fails, code: gencode.SymbolNotFound, picked: -1,
		reason: fmt.Sprintf("it was compiled for %s, so the device link for %s left it out", listImages(m.images), arch),
		fix:    fmt.Sprintf("compile it with %s, like the device link", gencodeFlag(arch))}
	if slices.ContainsFunc(links, took) {
		result.status, result.code = Unsure, 0
		result.reason = fmt.Sprintf("it was compiled for %s, and the file does not tell whether its device link was the one for %s", listImages(m.images), arch)
	}
	return result
}

// linkedByDriver judges relocatable code without a linked image for the target.
// The driver compiles and links PTX itself. It has been seen to link SASS alone
// too, or only some of the inputs, but nothing promises that.
func (t *trial) linkedByDriver(inputs []*module, onlyWay bool) (map[*module]outcome, error) {
	outcomes := map[*module]outcome{}
	allLoad, anyPTX := true, false
	for _, m := range inputs {
		input, err := t.driverInput(m)
		if err != nil {
			return nil, err
		}
		outcomes[m] = input
		allLoad, anyPTX = allLoad && input.status.Loads() && len(m.Unknown) == 0, anyPTX || input.status == JIT
	}
	for m, input := range outcomes {
		switch {
		case !input.status.Loads():
			input.reason = "no device-linked image fits, and as for the relocatable code, " + input.reason
		case onlyWay && allLoad && anyPTX:
			input.status = JIT
			input.reason = fmt.Sprintf("no device-linked image fits, so the driver compiles and links the relocatable %s code at first use", m.images[input.picked])
			if t.target.DriverCUDA().IsZero() {
				input.reason += fmt.Sprintf("; that needs a driver for CUDA %s or later", input.needs)
			}
		default:
			input.status = Unsure
			input.reason = fmt.Sprintf("no device-linked image fits, so it runs only if the driver links the relocatable %s code itself, which is undocumented", m.images[input.picked])
		}
		input.fix = fmt.Sprintf("pass %s to both the compiles and the device link", gencodeFlag(t.target.Arch))
		outcomes[m] = input
	}
	return outcomes, nil
}

// driverInput judges a module as an input of the driver's own linker, which
// takes nothing from a newer toolkit.
func (t *trial) driverInput(m *module) (outcome, error) {
	input := t.selected(m)
	if input.code == gencode.NoKernelImage {
		input.code = gencode.SymbolNotFound
	}
	if !input.status.Loads() || input.status == JIT {
		return input, nil
	}
	toolkit, err := m.Toolkit(input.picked)
	input.needs = later(input.needs, toolkit)
	if have := t.target.DriverCUDA(); !have.IsZero() && have.Before(toolkit) {
		input = outcome{status: Fails, code: gencode.NoKernelImage, picked: -1,
			reason: fmt.Sprintf("its %s SASS is from CUDA %s, which a driver for CUDA %s cannot link", m.images[input.picked], toolkit, have)}
	}
	return input, err
}

// unlinkedOutput is the outcome for a device link's output that has no image
// for the target: that of its inputs together.
func (t *trial) unlinkedOutput(inputs []*module, outcomes map[*module]outcome) outcome {
	if t.target.Via == gencode.GPGPUSim {
		return hiddenFromSimulator()
	}
	together := outcomes[inputs[0]]
	for _, m := range inputs[1:] {
		if input := outcomes[m]; together.status == Fails && (input.status == Unsure || together.code == gencode.SymbolNotFound) {
			together = input
		}
	}
	together.picked = -1
	return together
}

func gencodeFlag(arch gencode.Arch) string {
	return fmt.Sprintf("-gencode=arch=compute_%s,code=%s", arch.Number(), arch)
}
