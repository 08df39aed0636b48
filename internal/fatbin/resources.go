package fatbin

import (
	"debug/elf"
	"strings"

	"github.com/gogpu/gogpu/gencode"
)

// Resources is what a kernel asks of a GPU when it is launched.
type Resources struct {
	// Registers counts the registers of one thread, and StaticShared is in bytes. PTX states neither.
	Registers, StaticShared int

	// Bound is the most threads that __launch_bounds__ or a required block size allows, or zero.
	Bound int

	// Unlinked marks relocatable code, to which the device link adds the needs of its callees.
	Unlinked bool
}

// Resources returns what each kernel in an entry uses, by the kernel's mangled name.
// It returns nil for an opaque entry.
func (m *Module) Resources(entry int) (map[string]Resources, error) {
	return readImage(m, entry, cubinResources, ptxResources)
}

// kernels yields the symbols of the kernels that the cubin defines, with their indexes.
func (r *sassReader) kernels(yield func(uint32, elfSymbol) bool) {
	for i, s := range r.symbols {
		isDefined := s.section != elf.SHN_UNDEF && int(s.section) < len(r.sections)
		if isDefined && s.isKernel() && !yield(uint32(i), s) {
			return
		}
	}
}

// sectionsAfter indexes the sections whose names have a prefix by the rest, which is the name of a function.
func (f *elfFile) sectionsAfter(prefix string) map[string]elfSection {
	sections := map[string]elfSection{}
	for _, section := range f.sections {
		if function, found := strings.CutPrefix(section.name, prefix); found {
			sections[function] = section
		}
	}
	return sections
}

const sharedSectionPrefix = ".nv.shared."

// staticShared leaves out the kibibyte that the system keeps in each block, which linked code for 9.0 and later counts in.
func (r *sassReader) staticShared(section elfSection) int {
	const reserved = 1024
	size := int(min(section.size, maxImageSize))
	if r.capability >= 90 && r.kind != elf.ET_REL {
		return max(size-reserved, 0)
	}
	return size
}

func cubinResources(f *elfFile, capability gencode.Capability) map[string]Resources {
	r := newSASSReader(f, capability)
	const maxThreads, requiredThreads, registerCount = 0x05, 0x10, 0x2f
	registers := map[uint32]int{}
	for attribute := range attributes(r.data(r.named(".nv.info"))) {
		if attribute.number == registerCount && len(attribute.data) == 8 {
			registers[le.Uint32(attribute.data)] = int(le.Uint16(attribute.data[4:]))
		}
	}
	infos, shared := r.sectionsAfter(".nv.info."), r.sectionsAfter(sharedSectionPrefix)
	kernels := map[string]Resources{}
	for index, symbol := range r.kernels {
		// Before 9.0 the count is also in the header of the code's section, and old toolkits have it only there.
		inHeader := int(r.sections[symbol.section].info >> 24)
		kernel := Resources{Registers: max(registers[index], inHeader), StaticShared: r.staticShared(shared[symbol.name]), Unlinked: r.kind == elf.ET_REL}
		for attribute := range attributes(r.data(infos[symbol.name])) {
			isBound := attribute.number == maxThreads || attribute.number == requiredThreads
			if extents := attribute.data; isBound && len(extents) == 12 {
				kernel.Bound = int(le.Uint16(extents)) * int(le.Uint16(extents[4:])) * int(le.Uint16(extents[8:]))
			}
		}
		kernels[strings.Clone(symbol.name)] = kernel
	}
	return kernels
}

func ptxResources(source string) map[string]Resources {
	kernels := map[string]Resources{}
	for name, outline := range outlinePTX(source) {
		if outline.isKernel {
			kernels[strings.Clone(name)] = Resources{Bound: outline.bound}
		}
	}
	return kernels
}
