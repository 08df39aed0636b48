package rewrite

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"sort"

	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/lists"
)

// The sizes of the records of a 64-bit ELF file.
const (
	headerSize     = 64
	sectionSize    = 64
	segmentSize    = 56
	symbolSize     = 24
	relocationSize = 24
	dynamicSize    = 16
)

const (
	// maxAddress is beyond any real address, and keeps sums from overflowing.
	maxAddress = 1 << 56

	// These bound the work and the memory that a damaged file can ask for.
	maxAlignment = 1 << 30
	maxSegments  = 1024
	maxTableSize = 16 << 20
)

type section struct {
	elf.Section64
	name string
}

func (s section) kind() elf.SectionType        { return elf.SectionType(s.Type) }
func (s section) is(flag elf.SectionFlag) bool { return elf.SectionFlag(s.Flags)&flag != 0 }
func (s section) addresses() Span              { return spanOf(s.Addr, s.Size) }

// stored returns the section's place in the file.
func (s section) stored() Span {
	if s.kind() == elf.SHT_NOBITS || s.kind() == elf.SHT_NULL {
		return Span{}
	}
	return spanOf(s.Off, s.Size)
}

// offsetOf and addressOf convert between the two ways to name a byte of the section.
func (s section) offsetOf(address int64) int64 { return address - int64(s.Addr) + int64(s.Off) }
func (s section) addressOf(offset int64) int64 { return offset - int64(s.Off) + int64(s.Addr) }

func (s section) holdsFatbins() bool {
	isOfNVCC := s.name == fatbin.LinkedSection || s.name == fatbin.RelocatableSection
	return isOfNVCC && s.is(elf.SHF_ALLOC) && s.stored().size() > 0
}

type segment struct{ elf.Prog64 }

func (p segment) isLoaded() bool { return elf.ProgType(p.Type) == elf.PT_LOAD }
func (p segment) stored() Span   { return spanOf(p.Off, p.Filesz) }

// A linkedFile is a program or a shared library, with all that is known to refer to its modules.
type linkedFile struct {
	input    Content
	header   elf.Header64
	sections []section
	segments []segment

	// end is that of everything but the section table.
	end int64

	// page is the unit in which parts of the file can be moved against their addresses.
	page int64

	// dynamic has the entries of the dynamic section, which begins at dynamicAt.
	dynamic   []elf.Dyn64
	dynamicAt int64

	// modules are in the caller's order, and placed has those of nvcc's sections in the order of their addresses.
	modules, placed []*module

	// referenced holds the addresses of interest that something other than a wrapper refers to.
	referenced map[int64]bool
}

// A module is a fatbin of a linked file.
type module struct {
	stored, addresses Span
	section           int

	// pointers are the offsets of the words that give its address to its wrappers.
	pointers []int64

	pinned string
}

// OpenELF opens a program or a shared library, whose modules lie at the given
// offsets. The error says why the file cannot be rewritten.
func OpenELF(input Content, modules []Span) (Container, error) {
	f := &linkedFile{input: input, referenced: map[int64]bool{}}
	for _, read := range []func() error{f.readHeaders, f.checkBounds, f.checkEnd, f.readNames, f.readDynamic} {
		if err := read(); err != nil {
			return nil, err
		}
	}
	if err := f.place(modules); err != nil {
		return nil, err
	}
	return f, f.findReferences()
}

func (f *linkedFile) Pinned(module int) string { return f.modules[module].pinned }

func readRecords[T any](input Content, offset, count uint64) ([]T, error) {
	records := make([]T, count)
	if offset > maxAddress || binary.Read(io.NewSectionReader(input, int64(offset), maxAddress), le, records) != nil {
		return nil, errors.New("one of its tables lies outside the file")
	}
	return records, nil
}

func (f *linkedFile) readHeaders() error {
	headers, err := readRecords[elf.Header64](f.input, 0, 1)
	if err != nil || !bytes.HasPrefix(headers[0].Ident[:], []byte(elf.ELFMAG+"\x02\x01")) {
		return errors.New("it is not a 64-bit ELF file")
	}
	f.header = headers[0]
	switch h := f.header; {
	case elf.Machine(h.Machine) != elf.EM_X86_64 && elf.Machine(h.Machine) != elf.EM_AARCH64:
		return errors.New("it is for a processor other than x86-64 and arm64")
	case elf.Type(h.Type) != elf.ET_EXEC && elf.Type(h.Type) != elf.ET_DYN:
		return errors.New("it is not linked")
	case h.Shoff == 0:
		return errors.New("it has no section table")
	case h.Shnum == 0 || h.Shstrndx >= h.Shnum || h.Shentsize != sectionSize || h.Phentsize != segmentSize || h.Phnum > maxSegments:
		return errors.New("its tables of sections and segments are of an unusual size")
	}
	sections, err := readRecords[elf.Section64](f.input, f.header.Shoff, uint64(f.header.Shnum))
	if err != nil {
		return err
	}
	for _, s := range sections {
		f.sections = append(f.sections, section{Section64: s})
	}
	f.segments, err = readRecords[segment](f.input, f.header.Phoff, uint64(f.header.Phnum))
	return err
}

func (f *linkedFile) segmentTable() Span {
	return spanOf(f.header.Phoff, uint64(f.header.Phnum)*segmentSize)
}

func (f *linkedFile) sectionTable() Span {
	return spanOf(f.header.Shoff, uint64(f.header.Shnum)*sectionSize)
}

func (f *linkedFile) checkBounds() error {
	isSound := func(stored Span, alignment uint64, numbers ...uint64) bool {
		return slices.Max(numbers) < maxAddress && stored.End <= f.input.Size() && alignment <= maxAlignment && bits.OnesCount64(alignment) <= 1
	}
	f.end, f.page = max(headerSize, f.segmentTable().End), 4<<10
	for i, s := range f.sections {
		if !isSound(s.stored(), s.Addralign, s.Off, s.Addr, s.Size) {
			return fmt.Errorf("its section %d has an impossible place or size", i)
		}
		f.end, f.page = max(f.end, s.stored().End), max(f.page, int64(s.Addralign))
	}
	for i, p := range f.segments {
		exceedsItsMemory := p.isLoaded() && p.Filesz > p.Memsz
		if !isSound(p.stored(), p.Align, p.Off, p.Vaddr, p.Filesz, p.Memsz) || exceedsItsMemory {
			return fmt.Errorf("its segment %d has an impossible place or size", i)
		}
		f.end = max(f.end, p.stored().End)
		if p.isLoaded() && elf.Machine(f.header.Machine) == elf.EM_AARCH64 {
			// Kernels for arm64 have pages of up to 64 kB, and the file must still load on all that it did.
			f.page = max(f.page, min(int64(p.Align), 64<<10))
		}
	}
	return nil
}

// checkEnd refuses a file with something appended, such as an installer's payload or
// a signature. The code that finds that may do so by its offset.
func (f *linkedFile) checkEnd() error {
	return f.eachChunk(Span{f.end, f.input.Size()}, 0, func(offset int64, chunk []byte) error {
		for i, b := range chunk {
			if b != 0 && !f.sectionTable().has(offset+int64(i)) {
				return errors.New("it has data after the end of its ELF content")
			}
		}
		return nil
	})
}

func (f *linkedFile) readNames() error {
	table := f.sections[f.header.Shstrndx].stored()
	names, err := readRecords[byte](f.input, uint64(table.Start), uint64(min(table.size(), maxTableSize)))
	for i, s := range f.sections {
		const longest = 64
		name := names[min(int(s.Name), len(names)):]
		name, _, _ = bytes.Cut(name[:min(len(name), longest)], []byte{0})
		f.sections[i].name = string(name)
	}
	return err
}

func (f *linkedFile) readDynamic() (err error) {
	for _, p := range f.segments {
		if elf.ProgType(p.Type) == elf.PT_DYNAMIC {
			f.dynamicAt = int64(p.Off)
			f.dynamic, err = readRecords[elf.Dyn64](f.input, p.Off, min(p.Filesz, maxTableSize)/dynamicSize)
			return err
		}
	}
	return nil
}

// tag returns the index of a dynamic entry, or -1.
func (f *linkedFile) tag(tag elf.DynTag) int {
	return slices.IndexFunc(f.dynamic, func(d elf.Dyn64) bool { return elf.DynTag(d.Tag) == tag })
}

// place finds the section and the address of each module.
func (f *linkedFile) place(modules []Span) error {
	for _, stored := range modules {
		m := &module{stored: stored}
		m.section = slices.IndexFunc(f.sections, func(s section) bool { return s.holdsFatbins() && s.stored().covers(stored) })
		if f.modules = append(f.modules, m); m.section < 0 {
			m.pinned = "it lies outside the sections that nvcc fills"
			continue
		}
		s := f.sections[m.section]
		m.addresses = Span{s.addressOf(stored.Start), s.addressOf(stored.End)}
		f.placed = append(f.placed, m)
	}
	slices.SortFunc(f.placed, func(a, b *module) int { return compareSpans(a.addresses, b.addresses) })
	for i, s := range f.sections {
		if s.holdsFatbins() && !f.standsAlone(i) {
			return fmt.Errorf("its section %s shares its place with another part of the file", s.name)
		}
	}
	return nil
}

// standsAlone reports whether one loaded segment holds a section, and nothing else describes those bytes.
func (f *linkedFile) standsAlone(index int) bool {
	s := f.sections[index]
	for i, other := range f.sections {
		sharesAddresses := other.is(elf.SHF_ALLOC) && !other.is(elf.SHF_TLS) && other.addresses().overlaps(s.addresses())
		if i != index && (sharesAddresses || other.stored().overlaps(s.stored())) {
			return false
		}
	}
	holders := lists.Filter(f.segments, func(p segment) bool { return p.stored().overlaps(s.stored()) })
	return len(holders) == 1 && holders[0].isLoaded() && holders[0].stored().covers(s.stored()) && holders[0].Vaddr-holders[0].Off == s.Addr-s.Off
}

// moduleAt returns the module of nvcc's sections that holds an address, or nil.
func (f *linkedFile) moduleAt(address int64) *module {
	i := sort.Search(len(f.placed), func(i int) bool { return f.placed[i].addresses.End > address })
	if i == len(f.placed) || !f.placed[i].addresses.has(address) {
		return nil
	}
	return f.placed[i]
}

// eachChunk reads a range piece by piece. Each piece begins with the last overlap
// bytes of the one before. Without overlap, no record lies across two pieces.
func (f *linkedFile) eachChunk(s Span, overlap int64, visit func(offset int64, chunk []byte) error) error {
	const stride = relocationSize << 13
	buffer := make([]byte, max(0, min(s.size(), stride+overlap)))
	for offset := s.Start; offset < s.End; offset += stride {
		chunk := buffer[:min(int64(len(buffer)), s.End-offset)]
		if n, err := f.input.ReadAt(chunk, offset); n < len(chunk) {
			return err
		}
		if err := visit(offset, chunk); err != nil {
			return err
		}
	}
	return nil
}

// eachRecord reads the whole records of a table.
func (f *linkedFile) eachRecord(s section, size int, visit func(offset int64, record []byte)) error {
	return f.eachChunk(s.stored(), 0, func(offset int64, chunk []byte) error {
		for i := 0; i+size <= len(chunk); i += size {
			visit(offset+int64(i), chunk[i:i+size])
		}
		return nil
	})
}
