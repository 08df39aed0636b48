package judge

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cudalib"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/verdict"
)

// runtimeImports returns the functions of the CUDA runtime that a file leaves undefined.
func runtimeImports(file *fatbin.File) ([]string, error) {
	symbols, err := file.ImportedSymbols()
	found := lists.Filter(symbols, func(symbol string) bool {
		rest, isCUDA := strings.CutPrefix(strings.TrimPrefix(symbol, "__"), "cuda")
		return isCUDA && rest != "" && 'A' <= rest[0] && rest[0] <= 'Z' && !isFromDeviceLink(symbol)
	})
	slices.Sort(found)
	return slices.Compact(found), err
}

// A Runtime is a library that stands in for the CUDA runtime.
type Runtime struct {
	path    string
	symbols []string // sorted
}

// OpenRuntime reads what a shared library exports.
func OpenRuntime(path string) (*Runtime, error) {
	file, err := fatbin.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if file.Format != fatbin.SharedLibrary {
		return nil, problem.New("%s is not a shared library", path).
			Fix("give --runtime the libcudart.so that the program will run with")
	}
	exports, err := file.ExportedSymbols()
	if err != nil {
		return nil, err
	}
	return &Runtime{path, slices.Sorted(slices.Values(exports))}, nil
}

func (r *Runtime) exports(symbol string) bool {
	_, found := slices.BinarySearch(r.symbols, symbol)
	return found
}

func (r *Runtime) judge(file *fatbin.File, targets []gencode.Target) (*verdict.RuntimeVerdict, error) {
	needed, err := runtimeImports(file)
	if err != nil {
		return nil, err
	}
	if r.isCricket(targets) {
		needed = slices.DeleteFunc(needed, isLeftToNVIDIA)
	}
	v := &verdict.RuntimeVerdict{Library: r.path, Needed: len(needed), Missing: slices.DeleteFunc(needed, r.exports)}
	if version := r.missingVersion(file); version != "" && v.Needed > 0 {
		v.Needed, v.Missing = v.Needed+1, append(v.Missing, "the symbol version "+version)
	}
	return v, nil
}

func (r *Runtime) isCricket(targets []gencode.Target) bool {
	viaCricket := func(target gencode.Target) bool { return target.Via == gencode.Cricket }
	return strings.Contains(filepath.Base(r.path), "cricket") || slices.ContainsFunc(targets, viaCricket)
}

// isLeftToNVIDIA knows the functions that Cricket's client does without. It is
// preloaded, so NVIDIA's runtime supplies them, and they do not touch the GPU.
func isLeftToNVIDIA(symbol string) bool {
	return slices.Contains([]string{"__cudaPushCallConfiguration", "__cudaPopCallConfiguration", "__cudaRegisterFatBinaryEnd", "__cudaInitModule"}, symbol)
}

// missingVersion returns the symbol version that the dynamic loader would miss, or "".
// NVIDIA names the runtime's version after its library, such as libcudart.so.12, and
// the linker exports each version that a library defines as a symbol. A library that
// defines none satisfies any.
func (r *Runtime) missingVersion(file *fatbin.File) string {
	needed := slices.IndexFunc(file.Needed, cudalib.IsRuntime)
	if needed < 0 || !slices.ContainsFunc(r.symbols, cudalib.IsRuntime) || r.exports(file.Needed[needed]) {
		return ""
	}
	return file.Needed[needed]
}
