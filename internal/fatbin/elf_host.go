package fatbin

import (
	"cmp"
	"debug/elf"
	"math/bits"
	"slices"

	"github.com/gogpu/gogpu/gencode"
)

func (p *parser) readELF(content region, at place) (Format, error) {
	const smallestHeader = 52
	head, err := content.read(0, smallestHeader, "the ELF header")
	if err != nil {
		return "", err
	}
	if !isELF64(head) {
		return p.readOtherELF(content, at, head)
	}
	switch {
	case elf.Machine(le.Uint16(head[18:])) == elf.EM_CUDA:
		return Cubin, p.readBare(content, at, parseCubin)
	case elf.Type(le.Uint16(head[16:])) == elf.ET_CORE:
		return "", unknownFormat(content.path)
	default:
		return p.readHostELF(content, at)
	}
}

// readOtherELF searches a 32-bit or big-endian file. No current toolkit builds
// those, so their structure is not worth reading.
func (p *parser) readOtherELF(content region, at place, head []byte) (Format, error) {
	class, order := head[elf.EI_CLASS], head[elf.EI_DATA]
	if class < 1 || class > 2 || order < 1 || order > 2 {
		return "", content.errorf(elf.EI_CLASS, "damaged: the ELF header states class %d and byte order %d", class, order)
	}
	if elf.Machine(le.Uint16(head[18:])) == elf.EM_CUDA {
		return Cubin, p.add(&Module{content: content, emptiness: new(emptiness), Unknown: []string{"a 32-bit cubin"}}, at)
	}
	machine := le.Uint16(head[18:])
	if elf.Data(order) == elf.ELFDATA2MSB {
		machine = bits.ReverseBytes16(machine)
	}
	p.file.OS, p.file.Processor = gencode.Linux, cmp.Or(p.file.Processor, processorOfELF(elf.Machine(machine)))
	format := Program
	if elf.Type(head[16]|head[17]) == elf.ET_REL {
		format = Object
	}
	return format, p.searchFatbins(content, at)
}

func (p *parser) readHostELF(content region, at place) (Format, error) {
	f, err := parseHostELF(content)
	if err != nil {
		return "", err
	}
	p.file.OS, p.file.Processor = gencode.Linux, cmp.Or(p.file.Processor, processorOfELF(f.machine))
	h := p.beginHost(&f.decoder, f.followPointers, at)
	if f.lacksSections {
		h.searchSegments(f.segments)
	} else {
		h.readDeviceSections(f.deviceSections())
	}
	h.host.mayHoldRuntime = f.mayHoldRuntime()
	h.excludeFromSearch(f.withoutData())
	h.readOtherSections(f)
	if f.kind == elf.ET_REL {
		return Object, f.err
	}
	if at.member != "" {
		return f.linkedFormat(), f.err
	}
	p.file.Needed, p.file.SearchPath = f.dynamicStrings(elf.DT_NEEDED), f.searchPath()
	p.file.HasRunpath = f.dynamic[elf.DT_RUNPATH] != nil
	// The dynamic linker loads a library whose own name is damaged, so an error in that does not count.
	err = f.err
	p.file.Soname = f.soname()
	return f.linkedFormat(), err
}

func (f *hostELF) deviceSections() []deviceSection {
	var sections []deviceSection
	for _, s := range f.sections {
		if slices.Contains(deviceSectionNames(), s.name) && f.stores(s) {
			sections = append(sections, deviceSection{s.name, s.offset, s.size})
		}
	}
	return sections
}

// searchSegments adds the modules of a linked file without a section table.
func (h *hostReader) searchSegments(segments []elfSegment) {
	if h.keep(h.parser.searchFatbins(h.region, h.at)); h.err != nil {
		return
	}
	h.keep(markRelocatable(h.modules()))
	var data []deviceSection
	for _, s := range segments {
		if s.kind == elf.PT_LOAD && s.flags&elf.PF_W != 0 {
			data = append(data, deviceSection{WrapperSection, s.offset, s.size})
		}
	}
	h.readWrappers(data)
}

// followPointers takes the sorted offsets of pointers, and returns the offsets that they point to.
func (f *hostELF) followPointers(pointers []uint64) []uint64 {
	if f.kind == elf.ET_REL {
		return f.followObjectPointers(pointers)
	}
	var targets, unfilled []uint64
	for _, pointer := range pointers {
		if address := le.Uint64(f.peek(pointer, 8, "a wrapper")); address == 0 {
			unfilled = append(unfilled, pointer)
		} else if target, ok := f.offsetOf(address); ok {
			targets = append(targets, target)
		}
	}
	if len(unfilled) == 0 {
		return targets
	}
	// Some linkers, such as lld, put the address in a relocation only.
	for b := range records(f.data(f.named(".rela.dyn")), elfRelocationSize) {
		pointer, _ := f.offsetOf(le.Uint64(b))
		if _, wanted := slices.BinarySearch(unfilled, pointer); wanted && elf.R_SYM64(le.Uint64(b[8:])) == 0 {
			if target, ok := f.offsetOf(le.Uint64(b[16:])); ok {
				targets = append(targets, target)
			}
		}
	}
	return targets
}

func (f *hostELF) followObjectPointers(pointers []uint64) []uint64 {
	symbols := f.symbols(elf.SHT_SYMTAB)
	wrappers := f.named(WrapperSection)
	var targets []uint64
	for b := range records(f.data(f.named(".rela"+WrapperSection)), elfRelocationSize) {
		_, wanted := slices.BinarySearch(pointers, wrappers.offset+le.Uint64(b))
		index := uint64(elf.R_SYM64(le.Uint64(b[8:])))
		if !wanted || index >= uint64(len(symbols)) {
			continue
		}
		if s := symbols[index]; f.hasSectionOf(s) {
			targets = append(targets, f.sections[s.section].offset+s.value+le.Uint64(b[16:]))
		}
	}
	return targets
}

func (f *hostELF) linkedFormat() Format {
	interpreted := slices.ContainsFunc(f.segments, func(s elfSegment) bool { return s.kind == elf.PT_INTERP })
	isPIE := elf.DynFlag1(f.tag(elf.DT_FLAGS_1))&elf.DF_1_PIE != 0
	isOlderPIE := interpreted && f.dynamic[elf.DT_SONAME] == nil
	if f.kind == elf.ET_EXEC || isPIE || isOlderPIE {
		return Program
	}
	return SharedLibrary
}

func (f *hostELF) globalSymbols() (symbols []symbol) {
	kind := elf.SHT_DYNSYM
	if f.kind == elf.ET_REL {
		kind = elf.SHT_SYMTAB
	}
	for _, s := range f.symbols(kind) {
		if s.name != "" && elf.ST_BIND(s.info) != elf.STB_LOCAL {
			symbols = append(symbols, symbol{name: s.name, defined: s.section != elf.SHN_UNDEF})
		}
	}
	return symbols
}
