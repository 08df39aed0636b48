package judge

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
)

// This file judges relocatable device code, which is built in two stages.
//
// "nvcc -dc" compiles each source into a relocatable module, which no driver
// loads as it stands. A device link (nvlink) then joins these inputs into one
// loadable module, with an image for each architecture on the link's command
// line. The finished program holds the inputs and the link's output side by side.
//
// The danger is that nvlink only warns when an input has no code for one of the
// link's architectures, and leaves that input out. Take a.o built for sm_80 and
// sm_90, b.o built for sm_80 alone, and a link for both. The output has an sm_90
// image, so it loads on an H100. But b.o's kernels are not in that image, and
// launching one gives error 500.
//
// So each input is judged by whether the link took it into the image that the
// target picks. A program may hold several links, and does not record which
// input went into which, so shared kernel names stand in for that record.
//
// If no linked image fits the target, the driver tries to link the inputs itself.
// That is documented for PTX. It has been seen to work for SASS too, but nothing
// promises it, so the verdict is then "unsure".

// afterDeviceLink judges the modules that took part in a device link. The
// relocatable ones are its inputs, and run as part of its output.
func (s *selection) afterDeviceLink() (map[*module]fit, error) {
	fits := map[*module]fit{}
	var unlinked []*module
	for _, m := range s.inputs {
		links, err := s.linksOf(m)
		if err != nil {
			return nil, err
		}
		if len(links) == 0 {
			unlinked = append(unlinked, m)
		} else {
			fits[m] = s.throughLinks(m, links)
		}
	}
	if len(unlinked) == 0 {
		return fits, nil
	}
	fallback, err := s.linkedByDriver(unlinked, len(fits) == 0)
	if err != nil {
		return nil, err
	}
	maps.Copy(fits, fallback)
	for _, link := range s.links {
		if !s.hasImage(link) {
			fits[link] = s.unlinkedOutput(unlinked, fallback)
		}
	}
	return fits, nil
}

func (s *selection) hasImage(link *module) bool { return s.selected(link).picked >= 0 }

// linkArch returns the architecture of the image that the target takes from a link that fits.
func (s *selection) linkArch(link *module) gencode.Arch {
	return link.images[s.selected(link).picked].Arch
}

// took reports whether nvlink takes an input into a link that fits.
func (s *selection) took(link, input *module) bool {
	arch := s.linkArch(link)
	if gencode.Linkable(input.images, arch) && !input.isTooSpecificFor(arch) {
		return true
	}
	// The rest depends on the linker's release. Damage is reported when the link is validated.
	linker, _ := link.Toolkit(s.selected(link).picked)
	choice := gencode.Select(input.images, gencode.Target{Arch: arch, CUDA: linker})
	switch choice.Fit {
	case gencode.Compatible: // desktop SASS for Orin
		return true
	case gencode.Native: // "a" SASS for the plain or the family architecture
		return linker.Before(gencode.Version{Major: 13, Minor: 1})
	default:
		return false
	}
}

// isSpecificFor reports whether "a" code is all that the module has for an architecture.
func (m *module) isSpecificFor(arch gencode.Arch) bool {
	general := lists.Filter(m.images, func(image gencode.Image) bool { return image.Arch.Variant != gencode.Specific })
	return gencode.Linkable(m.images, arch) && !gencode.Linkable(general, arch)
}

// isTooSpecificFor reports whether the module has only "a" code for a link that asks for none.
func (m *module) isTooSpecificFor(arch gencode.Arch) bool {
	return arch.Variant != gencode.Specific && m.isSpecificFor(arch)
}

// linksOf returns the outputs that fit the target, and that an input may have
// gone into. Files do not record that, so kernel names must tell.
func (s *selection) linksOf(input *module) ([]*module, error) {
	fitting := lists.Filter(s.links, s.hasImage)
	withCode := lists.Filter(fitting, func(link *module) bool { return !link.empty })
	if len(fitting) == 0 {
		return nil, nil
	}
	tookIt := func(link *module) bool { return s.took(link, input) }
	allTookIt := lists.Count(fitting, tookIt) == len(s.links)
	allFitWithCode := len(withCode) == len(s.links)
	anyWouldDo := len(withCode) > 0 && allTookIt
	if s.linksAreAlike() && (allFitWithCode || anyWouldDo) {
		// Whichever link it went into, the answer is the same. That spares unpacking gigabytes of NCCL.
		return withCode, nil
	}
	kernels, err := input.kernels()
	if err != nil {
		return nil, err
	}
	if len(withCode) == 0 {
		// An output is empty when the link was for the wrong architecture, or
		// when no kernel uses its inputs. Only the latter is harmless.
		if len(kernels) == 0 && allTookIt {
			return fitting, nil
		}
		return nil, nil
	}
	owners, err := withAnyKernel(s.links, kernels)
	switch {
	case err != nil || len(owners) > 0:
		return lists.Filter(owners, s.hasImage), err
	case len(kernels) > 0 && slices.ContainsFunc(withCode, tookIt) && !allTookIt:
		// Its kernels are in none of the links that could have taken it. So it went into
		// one of the other links, which left it out.
		return nil, nil
	default:
		return withCode, nil
	}
}

// linksAreAlike reports whether all the outputs that have code have the same images.
func (b *binary) linksAreAlike() bool {
	withCode := lists.Filter(b.links, func(link *module) bool { return !link.empty })
	return lists.All(withCode, func(link *module) bool { return link.shape == withCode[0].shape })
}

func withAnyKernel(modules []*module, kernels []string) ([]*module, error) {
	var found []*module
	for _, m := range modules {
		own, err := m.kernels()
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(kernels, func(kernel string) bool { _, has := slices.BinarySearch(own, kernel); return has }) {
			found = append(found, m)
		}
	}
	return found, nil
}

// throughLinks judges an input by the outputs that it may have gone into. The
// linker leaves out an input that lacks its architecture, with only a warning.
func (s *selection) throughLinks(input *module, links []*module) fit {
	missed := lists.Filter(links, func(link *module) bool { return !s.took(link, input) })
	if len(missed) == 0 {
		result := s.selected(links[0])
		result.picked, result.linkedFor = -1, s.linkArch(links[0])
		if arch := s.linkArch(links[0]); result.status == verdict.Compatible && input.isSpecificFor(arch) {
			result.status = verdict.Unsure
			result.cause = because(s.linkForTarget(), "the device link put code for %s alone into its %s image, which %s would pick",
				arch.Capability, arch, s.target.Arch.Capability)
		}
		return result
	}
	arch, has := s.linkArch(missed[0]), strings.Join(ImageNames(input.images), ", ")
	remedy := verdict.Remedy{Action: verdict.CompileFor, Arch: arch}
	if len(missed) < len(links) {
		return fit{status: verdict.Unsure, picked: -1,
			cause: because(remedy, "it was compiled for %s, and the file does not tell whether its device link was the one for %s", has, arch)}
	}
	return fit{status: verdict.Fails, code: gencode.SymbolNotFound, picked: -1,
		cause: because(remedy, "it was compiled for %s, so the device link for %s left it out", has, arch)}
}

func (s *selection) linkForTarget() verdict.Remedy {
	return verdict.Remedy{Action: verdict.LinkFor, Arch: s.target.Arch}
}

// linkedByDriver judges relocatable code without a linked image for the target.
// The driver compiles and links PTX itself. It has been seen to link SASS alone
// too, or only some of the inputs, but nothing promises that. onlyWay says that
// no other input of the file has a linked image either.
func (s *selection) linkedByDriver(inputs []*module, onlyWay bool) (map[*module]fit, error) {
	fits := map[*module]fit{}
	allLoad, anyPTX := true, false
	for _, m := range inputs {
		input, err := s.driverInput(m)
		if err != nil {
			return nil, err
		}
		fits[m] = input
		allLoad = allLoad && input.status.Loads() && len(m.Unknown) == 0
		anyPTX = anyPTX || input.status == verdict.JIT
	}
	for m, input := range fits {
		cause := because(s.linkForTarget(), "no device-linked image fits, ")
		switch {
		case !input.status.Loads():
			cause.Text, cause.Rule = cause.Text+"and as for the relocatable code, "+input.cause.Text, input.cause.Rule
		case onlyWay && allLoad && anyPTX:
			input.status = verdict.JIT
			cause.Text += fmt.Sprintf("so the driver compiles and links the relocatable %s code at first use", m.images[input.picked])
			if s.target.DriverCUDA().IsZero() {
				cause.Text += fmt.Sprintf("; that needs a driver for CUDA %s or later", input.needs)
			}
		default:
			input.status = verdict.Unsure
			cause.Text += fmt.Sprintf("so it runs only if the driver links the relocatable %s code itself, which is undocumented", m.images[input.picked])
		}
		input.cause = cause
		fits[m] = input
	}
	return fits, nil
}

// driverInput judges a module as an input of the driver's own linker, which
// takes nothing from a newer toolkit.
func (s *selection) driverInput(m *module) (fit, error) {
	input := s.selected(m)
	if input.code == gencode.NoKernelImage {
		input.code = gencode.SymbolNotFound
	}
	if !input.status.Loads() || input.status == verdict.JIT {
		return input, nil
	}
	toolkit, err := m.Toolkit(input.picked)
	input.needs = later(input.needs, toolkit)
	if have := s.target.DriverCUDA(); !have.IsZero() && have.Before(toolkit) {
		input = fit{status: verdict.Fails, code: gencode.NoKernelImage, picked: -1,
			cause: because(s.linkForTarget(), "its %s SASS is from CUDA %s, which a driver for CUDA %s cannot link",
				m.images[input.picked], toolkit, have)}
	}
	return input, err
}

// unlinkedOutput is the fit for a device link's output that has no image
// for the target: that of its inputs together.
func (s *selection) unlinkedOutput(inputs []*module, fits map[*module]fit) fit {
	if s.target.Via == gencode.GPGPUSim {
		return hiddenFromSimulator()
	}
	together := fits[inputs[0]]
	for _, m := range inputs[1:] {
		input := fits[m]
		// "Symbol not found" is what any missing input gives, so another error says more.
		saysMore := together.code == gencode.SymbolNotFound && input.code != together.code
		if together.status == verdict.Fails && (input.status == verdict.Unsure || saysMore) {
			together = input
		}
	}
	together.picked = -1
	return together
}

// beforeDeviceLink judges relocatable code that is still to be linked.
func (s *selection) beforeDeviceLink(m *module) fit {
	own := s.selected(m)
	if own.picked >= 0 && m.images[own.picked].Kind == gencode.SASS {
		return own
	}
	if lto := bestLTO(m.images, s.target.Arch); lto >= 0 {
		return fit{status: verdict.Deferred, picked: lto,
			cause: because(verdict.Remedy{}, "the device link compiles its %s LTO-IR; judge the linked file", m.images[lto])}
	}
	if own.code == gencode.UnsupportedPTXVersion {
		// The driver's limit stands: nothing shows that the link will name this GPU.
		own.cause = &verdict.Cause{Rule: own.cause.Rule, Remedy: verdict.Remedy{Action: verdict.OrDeviceLink, Arch: s.target.Arch}}
	}
	return own
}

func bestLTO(images []gencode.Image, arch gencode.Arch) int {
	best := -1
	for i, image := range images {
		isHigher := best < 0 || image.Arch.Compare(images[best].Arch) > 0
		if image.Kind == gencode.LTO && gencode.Linkable(images[i:i+1], arch) && isHigher {
			best = i
		}
	}
	return best
}
