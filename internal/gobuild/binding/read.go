package binding

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/gogpu/gogpu/internal/problem"
)

// Read describes the kernels with the given symbols, from cubins compiled with -G.
// It leaves out the kernels that CUDA's own headers bring. The result is sorted by name.
func Read(cubins [][]byte, symbols []string) ([]Kernel, error) {
	found := map[string]Kernel{}
	for _, cubin := range cubins {
		info, err := parse(cubin)
		if err != nil {
			return nil, err
		}
		for _, function := range info.functions {
			symbol := function.symbol()
			isFromLibrary := IsLibraryKernel(symbol) && filepath.Ext(info.fileOf(function)) != ".cu"
			if isFromLibrary || !slices.Contains(symbols, symbol) {
				continue
			}
			kernel, err := info.kernel(function, symbol)
			if err != nil {
				return nil, err
			}
			if found[symbol], err = agree(found[symbol], kernel); err != nil {
				return nil, err
			}
		}
	}
	for _, symbol := range symbols {
		if _, ok := found[symbol]; !ok && !IsLibraryKernel(symbol) {
			return nil, problem.New("kernel %s: nvcc's debug information does not describe it", plainName(symbol)).
				Fix("define it at namespace scope, and not static")
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b Kernel) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Symbol, b.Symbol))
	}), nil
}

// IsLibraryKernel tells kernels such as cub::EmptyKernel, which come with an #include.
func IsLibraryKernel(symbol string) bool {
	name := demangle.Filter(withoutFilePrefix(symbol), demangle.NoParams, demangle.NoTemplateParams)
	return isLibraryName(name) || strings.Contains(symbol, "_cuda_device_runtime_")
}

// isLibraryName tells the names of CUB, Thrust and libcu++. Programs have namespaces called
// cuda too, but all of the library's lies in inner ones with reserved names.
func isLibraryName(name string) bool {
	top, rest, _ := strings.Cut(name, "::")
	isLibcudacxx := top == "cuda" && strings.Contains("::"+rest, "::__")
	return rest != "" && (top == "cub" || top == "thrust" || isLibcudacxx)
}

// agree merges what two architectures say of a kernel. One of them may leave a
// struct behind a pointer undescribed, because its code never looks into it.
func agree(known, next Kernel) (Kernel, error) {
	for i := range min(len(known.Params), len(next.Params)) {
		param, other := known.Params[i], &next.Params[i]
		arePointers := param.Kind == Pointer && other.Kind == Pointer
		if arePointers && (param.Elem == nil || other.Elem == nil) {
			other.Elem = cmp.Or(other.Elem, param.Elem)
		} else if !reflect.DeepEqual(param.Type, other.Type) {
			return next, differs(next, fmt.Sprintf("parameter %s has", param.label(i)))
		}
	}
	if known.Symbol != "" && len(known.Params) != len(next.Params) {
		return next, differs(next, "its parameters have")
	}
	return next, nil
}

func differs(kernel Kernel, subject string) error {
	return problem.New("kernel %s: %s another layout for some of the target GPUs", kernel.Name, subject).
		Fix("do not let __CUDA_ARCH__ change a kernel's parameters or their types")
}

func (f Field) label(index int) string { return cmp.Or(f.Name, fmt.Sprint("number ", index+1)) }

func (info *debugInfo) kernel(function *node, symbol string) (Kernel, error) {
	kernel := Kernel{Name: function.name(), Symbol: symbol}
	for _, child := range function.children {
		if child.Tag != dwarf.TagFormalParameter {
			continue
		}
		param := Field{Name: child.name()}
		var err error
		if param.Type, err = info.typeOf(child, false); err != nil {
			return kernel, problem.New("kernel %s: parameter %s cannot be passed from Go: %w", kernel.Name, param.label(len(kernel.Params)), err).
				Fix("use numbers, plain structs and pointers to those, or move the kernel to a [[kernel]] with another output")
		}
		kernel.Params = append(kernel.Params, param)
	}
	return kernel, nil
}
