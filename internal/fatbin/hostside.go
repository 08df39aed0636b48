package fatbin

import (
	"bytes"
	"debug/elf"
	"slices"
	"strings"
)

// A HostSide is what host code shows of the kernels and variables that it uses.
// Symbols are mangled, and empty where stripping has removed the name.
type HostSide struct {
	// Registered has those of the given names that are strings of the host
	// code. It registers each kernel and variable by such a string.
	Registered map[string]bool

	// Kernels are those that the machine code is seen to register, which may not be all.
	Kernels []string

	// Symbols are all of the symbol table, or nil if there is none.
	Symbols []string

	// LaunchesRead is set when every call of cudaLaunchKernel could be examined.
	LaunchesRead bool

	// NullLaunches has the function around each launch of a template kernel that is not registered.
	NullLaunches []string

	// UsedVariables are seen to go to cudaMemcpyToSymbol or the like. UnregisteredVariables are those of them that are not registered.
	UsedVariables, UnregisteredVariables []string

	// IgnoresVariables is set when the code is known to call no such function.
	IgnoresVariables bool
}

// Read examines the host code, and looks for the given names in it.
func (h *Host) Read(names []string) (HostSide, error) {
	if h.coff {
		return examine(h.content, parseCOFF, func(f *coffFile) HostSide {
			return HostSide{Registered: f.findNames(f.constants(), names)}
		})
	}
	return examine(h.content, parseHostELF, func(f *hostELF) (side HostSide) {
		symbols := f.symbols(elf.SHT_SYMTAB)
		// Without local symbols, as after strip -x, the table says nothing of the variables.
		if slices.ContainsFunc(symbols, func(s elfSymbol) bool { return strings.Contains(s.name, "__fatDeviceText") }) {
			for _, s := range symbols {
				side.Symbols = append(side.Symbols, s.name)
			}
		}
		if f.hasReadableCode() {
			readRuntimeCalls(f, symbols, &side)
		}
		_, constants := f.codeAndConstants()
		side.Registered = f.findNames(constants, names)
		return side
	})
}

// findNames returns those of the names that are strings in some parts of the file.
func (d *decoder) findNames(constants []region, names []string) map[string]bool {
	found := map[string]bool{}
	if len(names) == 0 {
		return found
	}
	// A linker stores a string that ends another one only once, so names are matched from their ends.
	const keySize = 4
	byEnd := map[string][]string{}
	for _, name := range names {
		end := name[max(0, len(name)-keySize):]
		byEnd[end] = append(byEnd[end], name)
	}
	for _, part := range constants {
		data, err := part.bytes("the constants")
		d.keep(err)
		for text := range bytes.SplitSeq(data, []byte{0}) {
			for size := 1; size <= min(keySize, len(text)); size++ {
				for _, name := range byEnd[string(text[len(text)-size:])] {
					if len(name) <= len(text) && string(text[len(text)-len(name):]) == name {
						found[name] = true
					}
				}
			}
		}
	}
	return found
}

func (f *coffFile) constants() (parts []region) {
	for _, s := range f.sections {
		if strings.HasPrefix(s.name, ".rdata") || strings.HasPrefix(s.name, ".data") {
			parts = append(parts, f.content(s))
		}
	}
	return parts
}
