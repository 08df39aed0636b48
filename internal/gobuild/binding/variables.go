package binding

import (
	"cmp"
	"debug/dwarf"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/gogpu/gogpu/internal/lists"
)

// A Variable is a __constant__ or __device__ variable that the host can set and read.
type Variable struct {
	Name   string `json:"name"` // in C++, with its namespaces
	Symbol string `json:"symbol"`
	Source string `json:"source"`
	Type   Type   `json:"type"`

	// Opaque says why Type is an array of bytes, and not the variable's own.
	Opaque string `json:"opaque,omitempty"`
}

// A Source is a file compiled with -G, for each architecture.
type Source struct {
	Name   string
	Cubins [][]byte
}

// Values of DW_AT_address_class.
const constantSpace, globalSpace = 4, 5

// ReadVariables describes the variables of the sources that the shipped cubins still have.
// It leaves out those from headers for which isLibrary holds, and const ones, whose
// values the compiler has already used. The result is sorted by name.
func ReadVariables(sources []Source, shipped [][]byte, isLibrary func(header string) bool) ([]Variable, error) {
	described := map[string][]Variable{} // by name
	for _, source := range sources {
		for _, cubin := range source.Cubins {
			variables, err := variablesIn(cubin, source.Name, isLibrary)
			if err != nil {
				return nil, err
			}
			for _, v := range variables {
				described[v.Name] = append(described[v.Name], v)
			}
		}
	}
	found := map[string]Variable{}
	for _, cubin := range shipped {
		sizes, err := dataSymbols(cubin)
		if err != nil {
			return nil, err
		}
		for symbol, size := range sizes {
			if candidates := described[plainName(symbol)]; len(candidates) > 0 {
				found[symbol] = choose(candidates, symbol, size)
			}
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b Variable) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Source, b.Source), strings.Compare(a.Symbol, b.Symbol))
	}), nil
}

// choose describes a shipped symbol. Several sources of one device link may each have
// a static variable of that name, and only the symbol tells those apart.
func choose(candidates []Variable, symbol string, size int64) Variable {
	if same := lists.Filter(candidates, func(v Variable) bool { return v.Symbol == symbol }); len(same) > 0 {
		candidates = same
	}
	v := candidates[0]
	v.Symbol = symbol
	if slices.ContainsFunc(candidates, func(other Variable) bool { return !reflect.DeepEqual(other.Type, v.Type) }) {
		v.Opaque = "it has another layout for some of the target GPUs"
	}
	if v.Opaque != "" {
		v.Type = bytesType(size)
	}
	return v
}

func bytesType(size int64) Type {
	return Type{Kind: Array, Size: size, Elem: &Type{Size: 1, Basic: "byte"}}
}

func variablesIn(cubin []byte, source string, isLibrary func(header string) bool) ([]Variable, error) {
	info, err := parse(cubin)
	if err != nil {
		return nil, err
	}
	sizes, err := dataSymbols(cubin)
	if err != nil {
		return nil, err
	}
	symbols := map[string]string{}
	for symbol := range sizes {
		symbols[withoutFilePrefix(symbol)] = symbol
	}
	var variables []Variable
	for _, n := range info.variables {
		symbol := symbols[withoutFilePrefix(n.symbol())]
		space := n.number(dwarf.AttrAddrClass)
		if symbol == "" || space != constantSpace && space != globalSpace {
			continue
		}
		v := Variable{Name: plainName(symbol), Symbol: symbol, Source: source}
		isStaticLocal, isReserved := strings.HasPrefix(n.symbol(), "_ZZ"), strings.HasPrefix(v.Name, "__")
		if isStaticLocal || isReserved || isLibraryName(v.Name) || isLibrary(info.fileOf(n)) || info.isConst(n) {
			continue
		}
		if v.Type, err = info.typeOf(n, true); err != nil {
			v.Type, v.Opaque = Type{}, err.Error()
		}
		variables = append(variables, v)
	}
	return variables, nil
}

// dataSymbols returns the size of each symbol in a cubin's global and constant memory.
func dataSymbols(cubin []byte) (map[string]int64, error) {
	file, err := openCubin(cubin)
	if err != nil {
		return nil, err
	}
	sizes := map[string]int64{}
	symbols, _ := file.Symbols() // a cubin without any is no error
	for _, symbol := range symbols {
		if symbol.Size == 0 || int(symbol.Section) >= len(file.Sections) {
			continue
		}
		switch file.Sections[symbol.Section].Name {
		case ".nv.global", ".nv.global.init", ".nv.constant3":
			sizes[symbol.Name] = int64(symbol.Size)
		}
	}
	return sizes, nil
}

// withoutFilePrefix removes what nvcc puts before a static symbol of relocatable code:
// __nv_static_, the length of an identifier of the file, and that between underscores.
func withoutFilePrefix(symbol string) string {
	rest, isStatic := strings.CutPrefix(symbol, "__nv_static_")
	digits, rest, _ := strings.Cut(rest, "_")
	length, err := strconv.Atoi(digits)
	if !isStatic || err != nil || length < 0 || length >= len(rest) {
		return symbol
	}
	return rest[length+1:]
}

// plainName returns a symbol's name in the source, with the namespaces that have names there.
func plainName(symbol string) string {
	parts := strings.Split(demangle.Filter(withoutFilePrefix(symbol)), "::")
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool {
		return strings.HasPrefix(part, "_INTERNAL_") || part == "(anonymous namespace)"
	}), "::")
}

func (info *debugInfo) isConst(n *node) bool {
	for {
		offset, ok := n.Val(dwarf.AttrType).(dwarf.Offset)
		if n = info.nodes[offset]; !ok || n == nil {
			return false
		}
		if n.Tag != dwarf.TagTypedef && n.Tag != dwarf.TagArrayType && n.Tag != dwarf.TagVolatileType {
			return n.Tag == dwarf.TagConstType
		}
	}
}
