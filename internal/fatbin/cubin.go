package fatbin

import (
	"debug/elf"
	"iter"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
)

func parseCubin(content region) (deviceCode, error) {
	f, err := parseELF(content)
	if err != nil {
		return deviceCode{}, err
	}
	if f.machine != elf.EM_CUDA || len(f.sections) == 0 {
		return deviceCode{}, f.errorf(0, "damaged: a cubin should begin here, and this is ELF for %s with %d sections", f.machine, len(f.sections))
	}
	code := deviceCode{relocatable: f.kind == elf.ET_REL, empty: !slices.ContainsFunc(f.sections, holdsCodeOrData)}
	code.image = cubinImage(f)
	checkTables(f)
	if code.Virtual = virtualArchitecture(f); f.err != nil {
		return deviceCode{}, f.err
	}
	code.readSymbols(newSASSReader(f, code.image.Arch.Capability))
	return code, f.err
}

// checkTables finds a cubin whose end was zeroed, as by an interrupted copy. The tables come last.
func checkTables(f *elfFile) {
	if slices.ContainsFunc(f.sections[1:], func(s elfSection) bool { return s.kind == elf.SHT_NULL }) ||
		slices.ContainsFunc(f.segments, func(s elfSegment) bool { return s.kind == elf.PT_NULL }) {
		f.fail(f.size, "damaged: the tables at the end of the cubin are zeroed")
	}
}

func (s elfSymbol) isKernel() bool {
	return elf.ST_TYPE(s.info) == elf.STT_FUNC && s.other&symbolIsKernel != 0
}

func (code *deviceCode) readSymbols(r *sassReader) {
	parameters := cubinParameters(r.elfFile)
	graph := callGraph[uint32]{own: r.own}
	for i, s := range r.symbols {
		kind := elf.ST_TYPE(s.info)
		defined := s.section != elf.SHN_UNDEF
		// Textures and surfaces have types of their own, and no section.
		isTexture := kind >= elf.STT_LOOS && kind <= elf.STT_HIOS
		isCodeOrData := defined && kind != elf.STT_NOTYPE && kind != elf.STT_SECTION && kind != elf.STT_FILE
		if isTexture || isCodeOrData {
			code.empty = false
		}
		isVariable := kind == elf.STT_OBJECT || kind == symbolIsVariable
		switch {
		case !defined:
		case s.isKernel():
			// The name is copied so that it does not keep the whole table of names in memory.
			code.Kernels = append(code.Kernels, Kernel{Name: strings.Clone(s.name), Body: graph.bodyOf(uint32(i), 0), Parameters: parameters[s.name]})
		case isVariable && int(s.section) < len(r.sections) && holdsVariables(r.sections[s.section]):
			code.addVariable(s.name)
		}
	}
}

func holdsVariables(s elfSection) bool {
	return s.name == ".nv.global" || s.name == ".nv.global.init" || s.name == ".nv.constant3"
}

func virtualArchitecture(f *elfFile) gencode.Capability {
	if f.abi <= oldCubinABI {
		return gencode.Capability(f.flags >> 16 & 0xff)
	}
	note := f.data(f.first(func(s elfSection) bool { return s.name == cudaNoteSection || s.name == oldCudaNoteSection }))
	if len(note) < cudaNoteVirtual+2 {
		return 0
	}
	return gencode.Capability(le.Uint16(note[cudaNoteVirtual:]))
}

func holdsCodeOrData(s elfSection) bool {
	return s.flags&elf.SHF_ALLOC != 0 && s.size > 0 && !strings.Contains(s.name, reservedSharedSection)
}

func cubinImage(f *elfFile) gencode.Image {
	image := gencode.Image{Kind: gencode.SASS}
	switch {
	case f.abi <= oldCubinABI:
		image.Arch.Capability, image.Toolkit = gencode.Capability(f.flags&0xff), releaseNumbered(f.version)
		if f.flags&oldABISpecific != 0 && image.Arch.Capability >= firstSpecificCapability {
			image.Arch.Variant = gencode.Specific
		}
	case f.abi == newCubinABI:
		image.Arch.Capability = gencode.Capability(f.flags >> 8 & 0xff)
		image.Arch.Variant, image.Toolkit = readCubinNotes(f)
	default:
		f.fail(elf.EI_ABIVERSION, "the cubin has ABI version %d, which this gogpu does not know", f.abi)
	}
	if image.Arch.Capability < 10 {
		f.fail(48, "damaged: the cubin states its architecture as %d", int(image.Arch.Capability))
	}
	return image
}

// releaseNumbered reads 129 as CUDA 12.9. Other producers write ELF's own version, 1.
func releaseNumbered(number uint32) gencode.Version {
	if number < 10 || number > 999 {
		return gencode.Version{}
	}
	return gencode.Version{Major: int(number / 10), Minor: int(number % 10)}
}

func readCubinNotes(f *elfFile) (variant gencode.Variant, toolkit gencode.Version) {
	tools, cuda, attributes := f.data(f.named(toolNoteSection)), f.data(f.named(cudaNoteSection)), f.data(f.named(compatSection))
	if len(cuda) >= cudaNoteToolkit+4 {
		toolkit = releaseNumbered(le.Uint32(cuda[cudaNoteToolkit:]))
	} else if release, err := gencode.ParseVersion(wordAfter(string(tools), ", release ")); err == nil {
		toolkit = release
	}
	// Only the compiler's arguments tell a cubin for sm_100f from one for sm_100.
	// If they are missing no harm is done, since both run on the same GPUs.
	arch := wordAfter(string(tools), "-arch ")
	switch specific, _ := findAttribute(attributes, attributeSpecific); {
	case specific != 0 || f.flags&newABISpecific != 0 || strings.HasSuffix(arch, string(gencode.Specific)):
		variant = gencode.Specific
	case strings.HasSuffix(arch, string(gencode.Family)):
		variant = gencode.Family
	}
	return variant, toolkit
}

func wordAfter(text, marker string) string {
	_, rest, _ := strings.Cut(text, marker)
	if end := strings.IndexAny(rest, " ,\x00"); end >= 0 {
		return rest[:end]
	}
	return rest
}

// An attribute is a number with a 16-bit value, which in one format is the size of its data.
type attribute struct {
	number byte
	value  uint16
	data   []byte
}

// attributes yields the attributes of a section such as .nv.info.
func attributes(list []byte) iter.Seq[attribute] {
	return func(yield func(attribute) bool) {
		for len(list) >= 4 {
			next, size := attribute{number: list[1], value: le.Uint16(list[2:])}, 4
			if list[0] == attributeSized {
				size = min(size+int(next.value), len(list))
			}
			next.data, list = list[4:size], list[size:]
			if !yield(next) {
				return
			}
		}
	}
}

func findAttribute(list []byte, number byte) (value uint16, found bool) {
	for attribute := range attributes(list) {
		if attribute.number == number {
			return attribute.value, true
		}
	}
	return 0, false
}
