package fatbin

import (
	"bytes"
	"debug/elf"
	"fmt"

	"github.com/gogpu/gogpu/internal/lists"
)

// The sizes of the records of a 64-bit ELF file.
const (
	elfHeaderSize     = 64
	elfSectionSize    = 64
	elfSegmentSize    = 56
	elfSymbolSize     = 24
	elfRelocationSize = 24
	elfDynamicSize    = 16
)

// An elfFile is a 64-bit little-endian ELF file. The parser of debug/elf does
// not serve: it refuses cubins, whose e_version is a CUDA release, gives no
// offset for a truncated file, and is not hardened against bad input.
type elfFile struct {
	decoder
	kind     elf.Type
	machine  elf.Machine
	abi      uint8
	version  uint32
	flags    uint32
	sections []elfSection
	segments []elfSegment
}

type elfSection struct {
	name                  string
	kind                  elf.SectionType
	flags                 elf.SectionFlag
	address, offset, size uint64
	link, info            uint32
	alignment             uint64
}

type elfSegment struct {
	kind                  elf.ProgType
	flags                 elf.ProgFlag
	address, offset, size uint64
	alignment             uint64
}

type elfSymbol struct {
	name        string
	info, other uint8
	section     elf.SectionIndex
	value, size uint64
}

func isELF64(head []byte) bool {
	return bytes.HasPrefix(head, []byte(elfMagic+"\x02\x01"))
}

func parseELF(content region) (*elfFile, error) {
	f := &elfFile{decoder: decoderOf(content)}
	header := f.header(0, elfHeaderSize, "the ELF header")
	if !isELF64(header) {
		f.fail(0, "damaged: %x does not begin a 64-bit ELF file", header[:6])
	}
	f.kind, f.machine = elf.Type(le.Uint16(header[16:])), elf.Machine(le.Uint16(header[18:]))
	f.abi, f.version, f.flags = header[elf.EI_ABIVERSION], le.Uint32(header[20:]), le.Uint32(header[48:])
	f.readSections(header)
	f.readSegments(header)
	return f, f.err
}

func (f *elfFile) readSections(header []byte) {
	offset, count, namesIndex := le.Uint64(header[40:]), uint64(le.Uint16(header[60:])), uint32(le.Uint16(header[62:]))
	if offset == 0 {
		return
	}
	if count == 0 || namesIndex == uint32(elf.SHN_XINDEX) {
		// Numbers too large for the header are in the first section.
		first := f.header(offset, elfSectionSize, "the section table")
		if count == 0 {
			count = le.Uint64(first[32:])
		}
		if namesIndex == uint32(elf.SHN_XINDEX) {
			namesIndex = le.Uint32(first[40:])
		}
	}
	if size := le.Uint16(header[58:]); count > 0 && size != elfSectionSize {
		f.fail(58, "damaged: the ELF header states %d bytes for a section header", size)
	}
	table := f.table(offset, count, elfSectionSize, "the section table")
	if len(table) == 0 {
		return
	}
	f.sections = make([]elfSection, 0, count)
	for b := range records(table, elfSectionSize) {
		f.sections = append(f.sections, elfSection{
			kind: elf.SectionType(le.Uint32(b[4:])), flags: elf.SectionFlag(le.Uint64(b[8:])), address: le.Uint64(b[16:]),
			offset: le.Uint64(b[24:]), size: le.Uint64(b[32:]), link: le.Uint32(b[40:]), info: le.Uint32(b[44:]), alignment: le.Uint64(b[48:]),
		})
	}
	// The first section stands for none. In Go programs, patchelf writes a new program header over it.
	f.sections[0] = elfSection{}
	names := f.strings(namesIndex)
	for i := 1; i < len(f.sections) && f.err == nil; i++ {
		s := &f.sections[i]
		var ok bool
		if s.name, ok = names.at(uint64(le.Uint32(table[i*elfSectionSize:]))); !ok {
			f.fail(int64(offset)+int64(i)*elfSectionSize, "damaged: the name of section %d lies outside the table of names", i)
		}
		if f.stores(*s) && !f.holds(s.offset, s.size) {
			f.content(*s) // for its error
		}
	}
}

// stores reports whether a section has bytes in the file.
func (f *elfFile) stores(s elfSection) bool {
	// Relocatable cubins have section types of their own for memory without contents.
	ownType := f.machine == elf.EM_CUDA && s.kind >= elf.SHT_LOPROC && s.flags&elf.SHF_ALLOC != 0
	return s.kind != elf.SHT_NULL && s.kind != elf.SHT_NOBITS && s.size > 0 && !ownType
}

func (f *elfFile) readSegments(header []byte) {
	table := f.table(le.Uint64(header[32:]), uint64(le.Uint16(header[56:])), elfSegmentSize, "the program header table")
	for b := range records(table, elfSegmentSize) {
		f.segments = append(f.segments, elfSegment{
			kind: elf.ProgType(le.Uint32(b)), flags: elf.ProgFlag(le.Uint32(b[4:])),
			offset: le.Uint64(b[8:]), address: le.Uint64(b[16:]), size: le.Uint64(b[32:]), alignment: le.Uint64(b[48:]),
		})
	}
}

func (f *elfFile) content(s elfSection) region {
	return f.sub(s.offset, s.size, "section "+s.name)
}

func (f *elfFile) data(s elfSection) []byte {
	if !f.stores(s) {
		return nil
	}
	return f.read(s.offset, s.size, "section "+s.name)
}

// named returns the first section of a name, or else an empty one.
func (f *elfFile) named(name string) elfSection {
	return f.first(func(s elfSection) bool { return s.name == name })
}

// ofKind returns the first section of a type, or else an empty one.
func (f *elfFile) ofKind(kind elf.SectionType) elfSection {
	return f.first(func(s elfSection) bool { return s.kind == kind })
}

func (f *elfFile) first(wanted func(elfSection) bool) elfSection {
	section, _ := lists.Find(f.sections, wanted)
	return section
}

func (f *elfFile) stringSection(index uint32) elfSection {
	if uint64(index) >= uint64(len(f.sections)) || f.sections[index].kind != elf.SHT_STRTAB {
		f.fail(0, "damaged: section %d of %d should be a table of names", index, len(f.sections))
		return elfSection{}
	}
	return f.sections[index]
}

func (f *elfFile) strings(index uint32) stringTable {
	section := f.stringSection(index)
	return stringTable(f.read(section.offset, section.size, fmt.Sprintf("the table of names in section %d", index)))
}

// symbols reads the symbol table of a type, if there is one.
func (f *elfFile) symbols(kind elf.SectionType) []elfSymbol {
	section := f.ofKind(kind)
	table := f.data(section)
	if len(table) == 0 {
		return nil
	}
	names := f.strings(section.link)
	symbols := make([]elfSymbol, 0, len(table)/elfSymbolSize)
	for b := range records(table, elfSymbolSize) {
		name, ok := names.at(uint64(le.Uint32(b)))
		if !ok {
			f.fail(int64(section.offset)+int64(len(symbols))*elfSymbolSize, "damaged: the name of a symbol lies outside the table of names")
			return nil
		}
		symbols = append(symbols, elfSymbol{name: name, info: b[4], other: b[5], section: elf.SectionIndex(le.Uint16(b[6:])), value: le.Uint64(b[8:]), size: le.Uint64(b[16:])})
	}
	return symbols
}

// hasSectionOf is false for a symbol that is undefined, absolute or damaged.
func (f *elfFile) hasSectionOf(s elfSymbol) bool {
	return s.section != elf.SHN_UNDEF && s.section < elf.SHN_LORESERVE && int(s.section) < len(f.sections)
}

// offsetOf finds an address of a linked file in that file.
func (f *elfFile) offsetOf(address uint64) (uint64, bool) {
	for _, s := range f.segments {
		if s.kind == elf.PT_LOAD && address >= s.address && address-s.address < s.size {
			return s.offset + address - s.address, true
		}
	}
	return 0, false
}
