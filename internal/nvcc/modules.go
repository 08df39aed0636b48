package nvcc

import (
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/kernels"
	"github.com/gogpu/gogpu/internal/proc/guard"
)

// openOutputs holds the outputs of the latest run of nvcc by path, so that choosing
// the flags and checking the result unpack each image only once between them.
type openOutputs map[string]*fatbin.File

// open returns nil for what cannot be read, which the checker reports.
func (o openOutputs) open(path string) *fatbin.File {
	if o[path] == nil {
		if _, regular := guard.RegularFile(path); !regular {
			return nil
		}
		file, err := fatbin.Open(path)
		if err != nil {
			return nil
		}
		o[path] = file
	}
	return o[path]
}

func (o openOutputs) close() {
	for _, file := range o {
		_ = file.Close()
	}
	clear(o)
}

// ownModules yields the modules of an output that the run has compiled, each with the pair of every entry.
func (r run) ownModules(output *fatbin.File) iter.Seq2[*fatbin.Module, []gencode.Pair] {
	return func(yield func(*fatbin.Module, []gencode.Pair) bool) {
		if len(r.line.DeviceSources()) == 0 {
			return
		}
		for _, module := range output.Modules {
			pairs, ok := pairsOfEntries(module, r.pairs)
			if ok && !module.DeviceLinked && !yield(module, pairs) {
				return
			}
		}
	}
}

func pairsOfEntries(module *fatbin.Module, pairs []gencode.Pair) (own []gencode.Pair, ok bool) {
	for _, entry := range module.Entries {
		i := slices.IndexFunc(pairs, func(pair gencode.Pair) bool {
			return pair.Kind == entry.Kind && pair.Image(entry.Toolkit).Arch == entry.Arch
		})
		if i < 0 {
			return nil, false
		}
		own = append(own, pairs[i])
	}
	return own, len(own) == len(pairs)
}

// asksForOlderPass reports a link in which gogpu has added machine code to an older pass of
// the caller's, and whose host code asks the runtime or the driver about a kernel.
func (c *call) asksForOlderPass(r run) bool {
	isOfOlderPass := func(piece Piece) bool { return piece.isAssembly && piece.pass.Capability < piece.Arch.Capability }
	return slices.ContainsFunc(r.pieces, isOfOlderPass) && slices.ContainsFunc(c.linkOf(r.line).Files, func(input string) bool {
		file, err := fatbin.Open(r.line.Resolve(input))
		if err != nil {
			return false
		}
		defer file.Close()
		imports, _ := file.ImportedSymbols()
		return slices.ContainsFunc([]string{"cudaFuncGetAttributes", "cuFuncGetAttribute", "cuKernelGetAttribute"}, func(query string) bool {
			return slices.Contains(imports, query)
		})
	})
}

// misleadsCUB reports a device link's image that uses CUB or Thrust, and whose virtual
// architecture is not among those in CUB's namespace, as in cub::CUB_200802_SM_800_860.
func misleadsCUB(module *fatbin.Module) bool {
	if !module.DeviceLinked {
		return false
	}
	namespace := regexp.MustCompile(`cub::(?:CUB|_V)_\d+_(?:SM_)?([\d_]+)`)
	for entry := range module.Entries {
		contents, _ := module.Contents(entry)
		var isUsed, isMisled bool
		for _, kernel := range contents.KernelNames() {
			if !strings.HasPrefix(kernel, "_ZN3cub") && !strings.HasPrefix(kernel, "_ZN6thrust") {
				continue
			}
			// Including the headers is enough to get EmptyKernel.
			isUsed = isUsed || !strings.Contains(kernel, "EmptyKernel")
			if list := namespace.FindStringSubmatch(kernels.Demangle(kernel)); list != nil {
				isMisled = isMisled || !slices.Contains(strings.Split(list[1], "_"), strconv.Itoa(10*int(contents.Virtual)))
			}
		}
		if isUsed && isMisled && contents.Virtual != 0 {
			return true
		}
	}
	return false
}
