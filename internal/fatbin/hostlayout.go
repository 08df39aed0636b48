package fatbin

import (
	"debug/elf"
	"slices"

	"github.com/gogpu/gogpu/internal/fatbin/x86"
)

// layOut gives an address to each section and symbol of an object.
func (r *callReader) layOut() {
	next := uint64(1 << 16)
	for i := range r.sections {
		if s := &r.sections[i]; s.flags&elf.SHF_ALLOC != 0 {
			s.address, next = next, next+s.size+1
		}
	}
	for i := range r.symbolTable {
		if s := &r.symbolTable[i]; r.hasSectionOf(*s) {
			s.value += r.sections[s.section].address
		} else {
			s.value, next = next, next+1
		}
	}
}

// eachImport visits the symbols that the dynamic linker binds, each with the address that it fills in.
func (f *hostELF) eachImport(visit func(name string, slot uint64)) {
	symbols := f.symbols(elf.SHT_DYNSYM)
	for _, name := range []string{".rela.plt", ".rela.dyn"} {
		for b := range records(f.data(f.named(name)), elfRelocationSize) {
			if index := elf.R_SYM64(le.Uint64(b[8:])); index != 0 && int(index) < len(symbols) {
				visit(symbols[index].name, le.Uint64(b))
			}
		}
	}
}

// findImports finds the GOT slots of the shared runtime's functions, and the PLT stubs that jump through them.
func (r *callReader) findImports() {
	r.eachImport(r.noteFunction)
	for _, name := range []string{".plt", ".plt.sec", ".plt.got"} {
		section := r.named(name)
		for call := range x86.Calls(r.data(section), section.address, r.isWanted) {
			// The jump may follow an ENDBR64 and a prefix, and stubs are aligned.
			r.functions[call.Address&^7] = r.functions[call.Target]
		}
	}
}

// relocate fills in the addresses in an object's code. A symbol stands for its own GOT slot.
func (r *callReader) relocate(code []byte, address uint64, relocations elfSection) {
	for b := range records(r.data(relocations), elfRelocationSize) {
		offset, info := le.Uint64(b), le.Uint64(b[8:])
		if offset >= uint64(max(0, len(code)-3)) || int(elf.R_SYM64(info)) >= len(r.symbolTable) {
			continue
		}
		value := r.symbolTable[elf.R_SYM64(info)].value + le.Uint64(b[16:])
		if kind := elf.R_X86_64(elf.R_TYPE64(info)); kind != elf.R_X86_64_32 && kind != elf.R_X86_64_32S && kind != elf.R_X86_64_64 {
			value -= address + offset
		}
		le.PutUint32(code[offset:], uint32(value))
	}
}

func (r *callReader) isData(address uint64) bool {
	return slices.ContainsFunc(r.sections, func(s elfSection) bool {
		return s.flags&(elf.SHF_ALLOC|elf.SHF_WRITE|elf.SHF_TLS) == elf.SHF_ALLOC|elf.SHF_WRITE && address-s.address < s.size
	})
}

func (r *callReader) symbolAt(address uint64, kind elf.SymType) string {
	for _, s := range r.symbolTable {
		if elf.ST_TYPE(s.info) == kind && s.section != elf.SHN_UNDEF && address-s.value < s.size {
			return s.name
		}
	}
	return ""
}
