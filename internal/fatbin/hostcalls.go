package fatbin

import (
	"bytes"
	"debug/elf"
	"maps"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/fatbin/x86"
)

// nvcc compiles a source file once for the host and once for each architecture.
// It writes the code that registers kernels and variables from the last
// architecture alone. What that pass did not see stays unregistered, even though
// the host pass uses it, and no image need have it either. The host's machine
// code is then the only witness:
//
//   - For a template kernel, nvcc leaves a placeholder that calls
//     cudaLaunchKernel(0, 0, 0, 0, 0, 0). That fails with error 98.
//   - For a variable, the host passes an address to cudaMemcpyToSymbol or the
//     like which it never passed to __cudaRegisterVar. That fails with error 13.
//
// So this file finds the calls of those functions and the constants that they
// are given. An argument that is not a constant says nothing, and is ignored.
// An object has no addresses yet, so its sections are first laid out and
// relocated as a linker would.

// A runtimeFunction is one whose calls are examined.
type runtimeFunction int

const (
	launchesKernel runtimeFunction = iota + 1
	registersVariable
	takesVariableFirst
	takesVariableSecond
)

func runtimeFunctionOf(symbol string) runtimeFunction {
	name, _, _ := strings.Cut(symbol, "@")
	name = strings.TrimSuffix(strings.TrimSuffix(name, "_ptsz"), "_ptds")
	// Unoptimised code goes through the templates of cuda_runtime.h, as in _ZL18cudaMemcpyToSymbolIiE...
	if rest, mangled := strings.CutPrefix(name, "_Z"); mangled && strings.Contains(name, "E9cudaError") && !strings.Contains(name, ".") {
		name, _, _ = strings.Cut(strings.TrimLeft(rest, "L0123456789"), "I")
		if name == "cudaLaunchKernel" {
			return 0
		}
	}
	switch name {
	case "cudaLaunchKernel":
		return launchesKernel
	case "__cudaRegisterVar":
		return registersVariable
	case "cudaMemcpyToSymbol", "cudaMemcpyToSymbolAsync":
		return takesVariableFirst
	case "cudaMemcpyFromSymbol", "cudaMemcpyFromSymbolAsync", "cudaGetSymbolAddress", "cudaGetSymbolSize":
		return takesVariableSecond
	default:
		return 0
	}
}

// A callReader finds the calls of the runtime in x86-64 code.
type callReader struct {
	*hostELF
	symbolTable []elfSymbol // with their addresses as values

	// functions holds the address of each function, of its PLT stub and of its GOT slot.
	functions map[uint64]runtimeFunction

	// hasNames is set when the file has the names of the runtime's functions that it calls.
	hasNames bool

	nullLaunches     []uint64
	kernelNames      []uint64
	registered, used map[uint64]bool
	unknownVariable  bool // one was registered whose address is no constant
}

func readRuntimeCalls(f *hostELF, symbols []elfSymbol, side *HostSide) {
	r := &callReader{hostELF: f, symbolTable: symbols, functions: map[uint64]runtimeFunction{}, registered: map[uint64]bool{}, used: map[uint64]bool{}}
	if f.kind == elf.ET_REL {
		r.layOut()
	} else {
		r.findImports()
	}
	for _, s := range r.symbolTable {
		r.noteFunction(s.name, s.value)
	}
	r.eachPiece(r.readPiece)
	takesVariable := func(f runtimeFunction) bool { return f == takesVariableFirst || f == takesVariableSecond }
	side.LaunchesRead = r.hasNames
	side.IgnoresVariables = r.hasNames && !slices.ContainsFunc(slices.Collect(maps.Values(r.functions)), takesVariable)
	for _, address := range r.nullLaunches {
		side.NullLaunches = append(side.NullLaunches, r.symbolAt(address, elf.STT_FUNC))
	}
	for _, address := range slices.Sorted(maps.Keys(r.used)) {
		if !r.isData(address) {
			continue
		}
		name := r.symbolAt(address, elf.STT_OBJECT)
		if side.UsedVariables = append(side.UsedVariables, name); !r.registered[address] && !r.unknownVariable {
			side.UnregisteredVariables = append(side.UnregisteredVariables, name)
		}
	}
	side.Kernels = r.registeredKernels()
}

func (r *callReader) noteFunction(name string, address uint64) {
	r.hasNames = r.hasNames || strings.HasPrefix(name, registerFunction) || r.kind == elf.ET_REL
	if function := runtimeFunctionOf(name); function != 0 && address != 0 {
		r.functions[address] = function
	}
}

func (r *callReader) isWanted(target uint64) bool { return r.functions[target] != 0 }

func (r *callReader) readPiece(code []byte, address uint64, isFirst bool) {
	r.findRegistrations(code, address)
	if !r.hasNames {
		r.findPlaceholders(code, address)
		return
	}
	for call := range x86.Calls(code, address, r.isWanted) {
		// The piece before has seen all the arguments of a call at the very start.
		if isFirst || call.Address-address >= x86.LookBehind {
			r.noteCall(call.Address, r.functions[call.Target], x86.Arguments(code, address, call.Address))
		}
	}
}

// eachPiece visits all the code. A linked file's sections come in pieces, which overlap by enough for a call and its arguments.
func (r *callReader) eachPiece(visit func(code []byte, address uint64, isFirst bool)) {
	const overlap = 2 * x86.LookBehind
	relocations := map[uint32]elfSection{}
	for _, s := range r.sections {
		if s.kind == elf.SHT_RELA && r.kind == elf.ET_REL {
			relocations[s.info] = s
		}
	}
	for i, s := range r.sections {
		if s.flags&elf.SHF_EXECINSTR == 0 || strings.HasPrefix(s.name, ".plt") || !r.stores(s) {
			continue
		}
		stride := uint64(1 << 20)
		if r.kind == elf.ET_REL {
			stride = s.size
		}
		for start := uint64(0); start < s.size; start += stride {
			code := r.read(s.offset+start, min(stride+overlap, s.size-start), "section "+s.name)
			r.relocate(code, s.address+start, relocations[uint32(i)])
			visit(code, s.address+start, start == 0)
		}
	}
}

// zeroGrid is the first word of dim3(0, 1, 1), which the placeholder passes for the grid and the block.
const zeroGrid = 1 << 32

func (r *callReader) noteCall(address uint64, function runtimeFunction, arguments [6]x86.Value) {
	first, second := arguments[0], arguments[1]
	switch function {
	case launchesKernel:
		mayHaveZeroGrid := !second.Known || second.Is(zeroGrid)
		if first.Is(0) && arguments[5].Is(0) && mayHaveZeroGrid {
			r.nullLaunches = append(r.nullLaunches, address)
		}
	case registersVariable:
		r.registered[second.Number], r.unknownVariable = true, r.unknownVariable || !second.Known
	case takesVariableFirst:
		r.used[first.Number] = true
	case takesVariableSecond:
		r.used[second.Number] = true
	}
}

// findPlaceholders knows the placeholder by its six arguments, in a stripped
// file with a static runtime. Optimised code has them all as constants, and
// gcc's unoptimised code is always the same.
func (r *callReader) findPlaceholders(code []byte, address uint64) {
	const unoptimised = "\x6a\x00\x6a\x00\x41\xb9\x00\x00\x00\x00" + // push $0; push $0; mov $0,%r9d
		"\x41\x89\xf0\x48\x89\xd6\x89\xc2" + // the two dim3
		"\xbf\x00\x00\x00\x00\xe8" // mov $0,%edi; call
	if i := bytes.Index(code, []byte(unoptimised)); i >= 0 {
		r.nullLaunches = append(r.nullLaunches, address+uint64(i))
	}
	const reach = 64
	constant := le.AppendUint64(nil, zeroGrid)
	for offset := 0; ; offset += len(constant) {
		i := bytes.Index(code[offset:], constant)
		if i < 0 {
			return
		}
		offset += i
		for call := range x86.Calls(code[offset:min(len(code), offset+reach)], address+uint64(offset), func(uint64) bool { return true }) {
			a := x86.Arguments(code, address, call.Address)
			if a[0].Is(0) && a[1].Is(zeroGrid) && a[2].Is(1) && a[3].Is(zeroGrid) && a[4].Is(1) && a[5].Is(0) {
				r.nullLaunches = append(r.nullLaunches, call.Address)
			}
		}
	}
}
