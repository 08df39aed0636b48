package fatbin

import (
	"bytes"
	"debug/elf"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/fatbin/x86"
)

// A hostGraph tells which functions of x86-64 code call an address, or take it.
type hostGraph struct {
	*callReader

	// starts are the sorted addresses of all functions.
	starts []uint64
}

// readGraph finds where the functions begin. Their code is read only when it is asked about.
func readGraph(f *hostELF) *hostGraph {
	symbols := f.symbols(elf.SHT_SYMTAB)
	if len(symbols) == 0 {
		symbols = f.symbols(elf.SHT_DYNSYM)
	}
	g := &hostGraph{callReader: &callReader{hostELF: f, symbolTable: symbols}}
	if f.kind == elf.ET_REL {
		g.layOut()
	}
	for _, s := range g.symbolTable {
		if s.isFunction() {
			g.starts = append(g.starts, s.value)
		}
	}
	// Stripping leaves the unwinder's index. After its header come pairs of offsets, the first to a function.
	const usualHeader, headerSize, pairSize = "\x01\x1b\x03\x3b", 12, 8
	section := f.named(".eh_frame_hdr")
	index := f.data(section)
	if len(index) > headerSize && bytes.HasPrefix(index, []byte(usualHeader)) {
		for pair := range records(index[headerSize:], pairSize) {
			g.starts = append(g.starts, section.address+uint64(int32(le.Uint32(pair))))
		}
	}
	slices.Sort(g.starts)
	return g
}

func (s elfSymbol) isFunction() bool {
	return elf.ST_TYPE(s.info) == elf.STT_FUNC && s.section != elf.SHN_UNDEF
}

func (f *hostELF) hasReadableCode() bool { return f.machine == elf.EM_X86_64 && !f.lacksSections }

func (g *hostGraph) isFunction(address uint64) bool {
	_, found := slices.BinarySearch(g.starts, address)
	return found
}

// users returns, for each wanted address, the functions that refer to it.
func (g *hostGraph) users(wanted func(address uint64) bool) map[uint64][]uint64 {
	users := map[uint64][]uint64{}
	g.eachPiece(func(code []byte, address uint64, _ bool) {
		for reference := range x86.References(code, address, wanted) {
			if next, _ := slices.BinarySearch(g.starts, reference.Address+1); next > 0 {
				users[reference.Target] = append(users[reference.Target], g.starts[next-1])
			}
		}
	})
	return users
}

// findStrings returns the wanted strings among the constants of a linked file, by their addresses.
func (g *hostGraph) findStrings(wanted func(text string) bool) map[uint64]string {
	found := map[uint64]string{}
	for _, s := range g.sections {
		if !strings.HasPrefix(s.name, ".rodata") {
			continue
		}
		address := s.address
		for text := range strings.SplitSeq(string(g.data(s)), "\x00") {
			if text != "" && wanted(text) {
				found[address] = strings.Clone(text)
			}
			address += uint64(len(text)) + 1
		}
	}
	return found
}
