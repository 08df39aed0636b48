package fatbin

import (
	"debug/elf"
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
		code, err := parseCubin(content)
		if err != nil {
			return "", err
		}
		return Cubin, p.addBare(content, at, code)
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
		return Cubin, p.add(&Module{content: content, Unknown: []string{"a 32-bit cubin"}}, at)
	}
	p.file.OS = gencode.Linux
	format := Program
	if elf.Type(head[16]|head[17]) == elf.ET_REL {
		format = Object
	}
	return format, p.searchFatbins(content, at, true)
}

func (p *parser) readHostELF(content region, at place) (Format, error) {
	f, err := parseHostELF(content)
	if err != nil {
		return "", err
	}
	p.file.OS = gencode.Linux
	p.file.symbolsOf = append(p.file.symbolsOf, func() ([]symbol, error) { return elfHostSymbols(content) })
	first := len(p.file.Modules)
	var wrappers []uint64
	if f.lacksSections {
		wrappers, err = p.searchSegments(f.elfFile, at)
	} else {
		wrappers, err = p.readDeviceSections(f.elfFile, at)
	}
	if err != nil {
		return "", err
	}
	targets, err := f.followPointers(wrappers)
	if err != nil {
		return "", err
	}
	markDeviceLinked(p.file.Modules[first:], content, targets)
	if f.kind == elf.ET_REL {
		return Object, nil
	}
	if at.member == "" {
		if p.file.Needed, p.file.SearchPath, err = f.libraries(); err != nil {
			return "", err
		}
	}
	return f.linkedFormat(), nil
}

// readDeviceSections adds the modules of a file, and returns the offsets of the
// pointers to those that came from a device link.
func (p *parser) readDeviceSections(f *elfFile, at place) (pointers []uint64, err error) {
	var total uint64
	for _, s := range f.sections {
		if s.name != linkedSection && s.name != relocatableSection && s.name != wrapperSection || !f.stores(s) {
			continue
		}
		content, err := f.content(s)
		if err != nil {
			return nil, err
		}
		if total += s.size; total > uint64(f.size) {
			return nil, content.errorf(0, "damaged: section %s overlaps another", s.name)
		}
		if s.name == wrapperSection {
			p.file.hasWrappers = true
			pointers, err = appendDeviceLinkPointers(pointers, f.region, content)
		} else {
			err = p.readFatbins(content, at, s.name == relocatableSection)
		}
		if err != nil {
			return nil, err
		}
	}
	return pointers, nil
}

// searchSegments is readDeviceSections for a linked file without a section table.
func (p *parser) searchSegments(f *elfFile, at place) (pointers []uint64, err error) {
	first := len(p.file.Modules)
	if err := p.searchFatbins(f.region, at, true); err != nil || len(p.file.Modules) == first {
		return nil, err
	}
	for _, s := range f.segments {
		if s.kind != elf.PT_LOAD || s.flags&elf.PF_W == 0 {
			continue
		}
		content, err := f.sub(s.offset, s.size, "a segment")
		if err != nil {
			return nil, err
		}
		if pointers, err = appendDeviceLinkPointers(pointers, f.region, content); err != nil {
			return nil, err
		}
	}
	p.file.hasWrappers = true
	return pointers, markRelocatable(p.file.Modules[first:])
}

func (f *hostELF) linkedFormat() Format {
	interpreted := slices.ContainsFunc(f.segments, func(s elfSegment) bool { return s.kind == elf.PT_INTERP })
	if f.kind == elf.ET_EXEC || elf.DynFlag1(f.tag(elf.DT_FLAGS_1))&elf.DF_1_PIE != 0 || interpreted && f.dynamic[elf.DT_SONAME] == nil {
		return Program
	}
	return SharedLibrary
}

func elfHostSymbols(content region) ([]symbol, error) {
	f, err := parseHostELF(content)
	if err != nil {
		return nil, err
	}
	kind := elf.SHT_DYNSYM
	if f.kind == elf.ET_REL {
		kind = elf.SHT_SYMTAB
	}
	all, err := f.symbols(kind)
	var symbols []symbol
	for _, s := range all {
		if s.name != "" && elf.ST_BIND(s.info) != elf.STB_LOCAL {
			symbols = append(symbols, symbol{name: s.name, defined: s.section != elf.SHN_UNDEF})
		}
	}
	return symbols, err
}
