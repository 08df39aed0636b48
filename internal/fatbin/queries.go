package fatbin

import (
	"slices"
	"strings"
)

// runtimeQueries begin the names of the runtime's functions whose answers depend on the model of GPU.
func runtimeQueries() []string {
	return []string{"cudaGetDeviceProperties", "cudaDeviceGetAttribute", "cudaFuncGetAttributes", "cudaChooseDevice"}
}

// driverQueries are the driver's such functions.
func driverQueries() []string {
	return []string{"cuDeviceGetAttribute", "cuDeviceComputeCapability", "cuDeviceGetName", "cuFuncGetAttribute", "cuKernelGetAttribute"}
}

func isAmong(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// MayAskForGPU is false for a program or shared library that is known never to ask which GPU it has.
func (f *File) MayAskForGPU() (bool, error) {
	head, err := f.content.head(elfHeaderSize)
	if err != nil || !isELF64(head) {
		return true, err
	}
	imports, err := f.ImportedSymbols()
	queries := slices.Concat(runtimeQueries(), driverQueries(), []string{"nvmlDeviceGet"})
	if err != nil || slices.ContainsFunc(imports, func(name string) bool { return isAmong(name, queries) }) {
		return true, err
	}
	runtime, err := f.LinkedRuntime()
	if err != nil {
		return true, err
	}
	neverAsks, err := examine(f.content, parseHostELF, func(host *hostELF) bool {
		// A program may look a function up by its name, or run a tool.
		if host.namesQuery(append(queries, "nvidia-smi"), runtime) {
			return false
		}
		return !runtime.Present || !host.mayCallQuery()
	})
	return !neverAsks, err
}

// namesQuery reports whether the constants hold one of the words, other than as a string of the static runtime.
func (f *hostELF) namesQuery(words []string, runtime Runtime) (isNamed bool) {
	_, constants := f.codeAndConstants()
	for _, part := range constants {
		f.keep(searchAny(part, words, func(word int, offset uint64) (uint64, error) {
			// A static runtime holds the names of its own functions, and those of the driver's as C strings.
			// A driver's name with no zero before it comes from Go, which puts nothing between its strings.
			before, err := part.read(max(offset, 1)-1, 1, "a string")
			isCString := err != nil || offset == 0 || before[0] == 0
			isDriversString := isCString && isAmong(words[word], driverQueries())
			mayBeOfRuntime := isDriversString || isAmong(words[word], runtimeQueries())
			isNamed = isNamed || !runtime.Present || !mayBeOfRuntime
			return offset + 1, err
		}))
		if isNamed {
			return true
		}
	}
	return false
}

// mayCallQuery is for a file with a static runtime, which has all the queries whether it calls them or not.
func (f *hostELF) mayCallQuery() bool {
	if !f.hasReadableCode() {
		return true
	}
	g := readGraph(f)
	isQuery := func(name string) bool { return isAmong(name, runtimeQueries()) }
	queries := map[uint64]bool{}
	for _, s := range g.symbolTable {
		if s.isFunction() && isQuery(s.name) {
			queries[s.value] = true
		}
	}
	if len(queries) == 0 {
		// Each function of the runtime hands its own name to profilers, which gives it away in a stripped file.
		names := g.findStrings(isQuery)
		users := g.users(func(address uint64) bool { return names[address] != "" })
		if len(users) < len(runtimeQueries()) {
			return true
		}
		for _, functions := range users {
			for _, function := range functions {
				queries[function] = true
			}
		}
	}
	callers := g.users(func(address uint64) bool { return queries[address] })
	return len(callers) > 0
}
