package fatbin

import (
	"debug/elf"
	"maps"
	"slices"

	"github.com/gogpu/gogpu/internal/fatbin/x86"
)

// A Launcher is a host function that launches a kernel of its own file, and that other files can see.
// If several files define it, as they do a template or an inline function, a linker keeps one copy.
type Launcher struct {
	// Symbol and Kernel are mangled. They are equal for the stub that nvcc makes of a template kernel before CUDA 13.
	Symbol, Kernel string

	// Replaceable tells that the file's own calls go to whichever copy the linker keeps.
	Replaceable bool
}

// Launchers returns the launchers of some kernels, sorted by symbol.
// Outside x86-64 ELF files it finds the stubs at most.
func (h *Host) Launchers(kernels []string) ([]Launcher, error) {
	if h.coff {
		return nil, nil
	}
	return examine(h.content, parseHostELF, func(f *hostELF) []Launcher { return readGraph(f).launchers(kernels) })
}

func (g *hostGraph) launchers(kernels []string) (launchers []Launcher) {
	launches := g.stubs(kernels)
	visible, replaceable := g.visibleFunctions()
	var users map[uint64][]uint64
	if g.hasReadableCode() {
		users = g.users(g.isFunction)
	}
	bySymbol := map[string]Launcher{}
	for queue := slices.Sorted(maps.Keys(launches)); len(queue) > 0; queue = queue[1:] {
		function, isUnique := queue[0], false
		for _, s := range visible[function] {
			bySymbol[s.name] = Launcher{Symbol: s.name, Kernel: launches[function], Replaceable: replaceable[s.name]}
			isUnique = elf.ST_BIND(s.info) == elf.STB_GLOBAL
		}
		// The search stops at a function that only one file can define. Every copy of its
		// callers reaches that same function, so it does not matter which copy the linker keeps.
		for _, user := range users[function] {
			if launches[user] == "" && !isUnique {
				launches[user], queue = launches[function], append(queue, user)
			}
		}
	}
	for _, symbol := range slices.Sorted(maps.Keys(bySymbol)) {
		launchers = append(launchers, bySymbol[symbol])
	}
	return launchers
}

// stubs returns the names of kernels by the addresses of the host functions that stand for them.
func (g *hostGraph) stubs(kernels []string) map[uint64]string {
	stubs, unfound := map[uint64]string{}, map[string]bool{}
	for _, kernel := range kernels {
		unfound[kernel] = true
	}
	for _, s := range g.symbolTable {
		if s.isFunction() && unfound[s.name] {
			stubs[s.value] = s.name
		}
	}
	for _, kernel := range stubs {
		delete(unfound, kernel)
	}
	if len(unfound) == 0 || g.kind == elf.ET_REL || !g.hasReadableCode() {
		return stubs
	}
	// A stripped file still registers each stub: __cudaRegisterFunction(module, stub, name, ...).
	names := g.findStrings(func(text string) bool { return unfound[text] })
	g.eachPiece(func(code []byte, address uint64, _ bool) {
		for use := range x86.References(code, address, func(target uint64) bool { return names[target] != "" }) {
			after := code[use.Address-address:]
			for call := range x86.Calls(after[:min(len(after), x86.LookBehind)], use.Address, func(uint64) bool { return true }) {
				if arguments := x86.Arguments(code, address, call.Address); arguments[1].Known && arguments[2].Is(use.Target) {
					stubs[arguments[1].Number] = names[use.Target]
				}
			}
		}
	})
	return stubs
}

// visibleFunctions returns those that a linker binds by name, and the names that another file's copy can take over.
func (g *hostGraph) visibleFunctions() (byAddress map[uint64][]elfSymbol, replaceable map[string]bool) {
	symbols := g.symbolTable
	byAddress, replaceable = map[uint64][]elfSymbol{}, map[string]bool{}
	if g.kind != elf.ET_REL {
		symbols = g.symbols(elf.SHT_DYNSYM)
		g.eachImport(func(name string, _ uint64) { replaceable[name] = true })
	}
	for _, s := range symbols {
		if s.isFunction() && elf.ST_BIND(s.info) != elf.STB_LOCAL {
			byAddress[s.value] = append(byAddress[s.value], s)
		}
		if g.kind == elf.ET_REL && elf.ST_BIND(s.info) == elf.STB_WEAK {
			replaceable[s.name] = true
		}
	}
	return byAddress, replaceable
}

// MachineCode returns the instructions of a kernel in a SASS entry.
func (m *Module) MachineCode(entry int, kernel string) ([]byte, error) {
	content, err := m.payload(m.Entries[entry])
	if err != nil {
		return nil, err
	}
	return examine(content, parseELF, func(f *elfFile) []byte { return f.data(f.named(".text." + kernel)) })
}
