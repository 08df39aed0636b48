package rewrite

import (
	"debug/elf"
	"errors"
	"slices"

	"github.com/gogpu/gogpu/internal/fatbin"
)

// A module can move only if all that holds its address can be changed. nvcc puts
// that address in one place, the wrapper that the host code registers. But a
// program can also hand a fatbin straight to the driver, and then the address is
// in its instructions or its data, and so may be the size. Such a module is pinned:
// it keeps its address and its bytes. So is a module that no wrapper points at.
//
// The search may take a number for an address. That pins a module needlessly, and does no harm.

// packedRelocations is SHT_RELR, whose addresses stand in the words that it relocates.
const packedRelocations elf.SectionType = 19

// A search is the state of findReferences.
type search struct {
	*linkedFile

	// wrappers has the pointers in the wrappers, by their own addresses.
	wrappers map[int64]*pointer

	// exact holds the addresses that count even when they are found among arbitrary numbers.
	// mayBeExact rules most numbers out quickly, by their low bits.
	exact      map[int64]bool
	mayBeExact [1 << 16]bool

	// all covers every module.
	all Span
}

// A pointer's value stands in its own word, in a relocation, or in both.
type pointer struct {
	target int64
	words  []int64
}

func (f *linkedFile) findReferences() error {
	if len(f.placed) == 0 {
		return nil
	}
	s := &search{linkedFile: f, wrappers: map[int64]*pointer{}, exact: map[int64]bool{},
		all: Span{f.placed[0].addresses.Start, f.placed[len(f.placed)-1].addresses.End}}
	for _, m := range f.placed {
		s.lookFor(m.addresses.Start)
	}
	for _, sec := range f.sections {
		if sec.holdsFatbins() {
			s.lookFor(sec.addresses().End)
		} else if sec.slides() {
			s.lookFor(sec.addresses().Start)
		}
	}
	for _, read := range []func(section) error{s.readWrappers, s.readRelocations, s.readExports, s.readData, s.readCode} {
		for _, sec := range f.sections {
			if sec.is(elf.SHF_ALLOC) {
				if err := read(sec); err != nil {
					return err
				}
			}
		}
	}
	s.conclude()
	return nil
}

func (s *search) lookFor(address int64) { s.exact[address], s.mayBeExact[uint16(address)] = true, true }

// number notes a value that may or may not be an address.
func (s *search) number(value int64) {
	if s.mayBeExact[uint16(value)] && s.exact[value] {
		s.referenced[value] = true
	}
}

// address notes a value that is known to be one, and so also counts if it leads into a module.
func (s *search) address(value int64) {
	if s.number(value); s.all.has(value) {
		if m := s.moduleAt(value); m != nil {
			s.referenced[m.addresses.Start] = true
		}
	}
}

// likelyAddress notes what looks like an instruction's operand. A compiler may add the size of a
// header to a module's address. But in a large library, some stray bytes lead deep into a module.
func (s *search) likelyAddress(value int64) {
	const headers = 1 << 10
	if s.number(value); s.all.has(value) {
		if m := s.moduleAt(value); m != nil && value-m.addresses.Start < headers {
			s.referenced[m.addresses.Start] = true
		}
	}
}

func (s *search) readWrappers(sec section) error {
	if sec.name != fatbin.WrapperSection {
		return nil
	}
	var followsMagic bool
	return s.eachRecord(sec, 8, func(offset int64, word []byte) {
		if followsMagic {
			s.wrappers[sec.addressOf(offset)] = &pointer{int64(le.Uint64(word)), []int64{offset}}
		}
		followsMagic = fatbin.BeginsWrapper(word)
	})
}

func (s *search) readRelocations(sec section) error {
	if sec.kind() != elf.SHT_RELA {
		return nil
	}
	relative := uint64(elf.R_X86_64_RELATIVE)
	if elf.Machine(s.header.Machine) == elf.EM_AARCH64 {
		relative = uint64(elf.R_AARCH64_RELATIVE)
	}
	var refusal error
	err := s.eachRecord(sec, relocationSize, func(offset int64, record []byte) {
		const addendAt = 16
		at, info, addend := int64(le.Uint64(record)), le.Uint64(record[8:]), int64(le.Uint64(record[addendAt:]))
		switch wrapper := s.wrappers[at]; {
		case s.all.has(at) && s.moduleAt(at) != nil:
			refusal = errors.New("the dynamic linker writes into its device code")
		case wrapper != nil && info == relative:
			wrapper.target, wrapper.words = addend, append(wrapper.words, offset+addendAt)
		case wrapper != nil:
			// This wrapper finds its module by a symbol, which another file may define.
			delete(s.wrappers, at)
		case info == relative:
			s.address(addend)
		}
	})
	return errors.Join(err, refusal)
}

// readExports covers other files' references, and this file's relocations that name a symbol.
func (s *search) readExports(sec section) error {
	if sec.kind() != elf.SHT_DYNSYM {
		return nil
	}
	return s.eachRecord(sec, symbolSize, func(_ int64, record []byte) {
		symbol := decodeSymbol(record)
		if symbol.Shndx == 0 || elf.ST_TYPE(symbol.Info) == elf.STT_TLS {
			return
		}
		// A symbol is placed by its address, since strip can leave a wrong number for its section.
		named := spanOf(symbol.Value, symbol.Size)
		if s.address(named.Start); !s.all.has(named.Start) {
			return
		}
		if elf.ST_TYPE(symbol.Info) == elf.STT_SECTION {
			named = s.all
		}
		for _, m := range s.placed {
			if m.addresses.overlaps(named) {
				s.number(m.addresses.Start)
			}
		}
	})
}

func decodeSymbol(record []byte) elf.Sym64 {
	return elf.Sym64{Name: le.Uint32(record), Info: record[4], Other: record[5], Shndx: le.Uint16(record[6:]), Value: le.Uint64(record[8:]), Size: le.Uint64(record[16:])}
}

func (f *linkedFile) hasFixedAddresses() bool { return elf.Type(f.header.Type) == elf.ET_EXEC }

// readData finds the pointers that no relocation spells out.
func (s *search) readData(sec section) error {
	keepsAddendsInPlace := func(table section) bool { return table.kind() == packedRelocations || table.kind() == elf.SHT_REL }
	isRelocatedInPlace := sec.is(elf.SHF_WRITE) && slices.ContainsFunc(s.sections, keepsAddendsInPlace)
	mayHoldPointers := s.hasFixedAddresses() || isRelocatedInPlace
	if sec.kind() != elf.SHT_PROGBITS || sec.holdsFatbins() || !mayHoldPointers {
		return nil
	}
	return s.eachChunk(sec.stored(), 7, func(offset int64, chunk []byte) error {
		// x86-64 code holds a fixed address in four bytes, and a packed structure holds one anywhere.
		isShort := sec.is(elf.SHF_EXECINSTR) && elf.Machine(s.header.Machine) == elf.EM_X86_64
		for i := 0; i+4 <= len(chunk); i++ {
			switch {
			case !s.mayBeExact[le.Uint16(chunk[i:])]:
			case isShort:
				s.number(int64(le.Uint32(chunk[i:])))
			case i+8 <= len(chunk) && s.wrappers[sec.addressOf(offset+int64(i))] == nil:
				s.number(int64(le.Uint64(chunk[i:])))
			}
		}
		return nil
	})
}

func (s *search) conclude() {
	for _, wrapper := range s.wrappers {
		if m := s.moduleAt(wrapper.target); m != nil && m.addresses.Start == wrapper.target {
			m.pointers = append(m.pointers, wrapper.words...)
		} else {
			s.address(wrapper.target)
		}
	}
	for _, m := range s.placed {
		// Code that knows both ends of a section may walk through all its modules.
		whole := s.sections[m.section].addresses()
		switch knowsBothEnds := s.referenced[whole.Start] && s.referenced[whole.End]; {
		case s.referenced[m.addresses.Start] || knowsBothEnds:
			m.pinned = "the host code refers to it directly"
		case len(m.pointers) == 0:
			m.pinned = "gogpu cannot find what refers to it"
		}
	}
}
