package kernels

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/gogpu/gogpu/internal/lists"
)

// longestName is the power of two at which a demangled name is cut: a short
// mangled name can stand for gigabytes.
const longestName = 14

// Demangle returns a name as C++ declares it.
func Demangle(name string) string {
	return demangle.Filter(withoutStaticPrefix(name), demangle.MaxLength(longestName), demangle.NoClones)
}

// Signatures returns some names demangled, and sorted.
func Signatures(mangled []string) []string {
	return slices.Sorted(slices.Values(lists.Map(mangled, Demangle)))
}

// withoutStaticPrefix removes what -rdc puts before a static name, as in __nv_static_9__0a1b_k_cu__Z1kv.
func withoutStaticPrefix(name string) string {
	rest, isStatic := strings.CutPrefix(name, "__nv_static_")
	digits, rest, _ := strings.Cut(rest, "_")
	if length, err := strconv.Atoi(digits); isStatic && err == nil && length >= 0 && length < len(rest)-1 && rest[length] == '_' {
		return rest[length+1:]
	}
	return name
}

// Spellings returns a demangled name as it is, and without its return
// type, its parameters and its template arguments.
func Spellings(kernel string) []string {
	var names []string
	// A kernel returns void, which only the names of templates show.
	for _, name := range []string{kernel, strings.TrimPrefix(kernel, "void ")} {
		bare := trimBrackets(name, '(', ')')
		names = append(names, name, bare, trimBrackets(bare, '<', '>'))
	}
	return names
}

// BareName returns the shortest of a demangled name's [Spellings].
func BareName(kernel string) string {
	spellings := Spellings(kernel)
	return spellings[len(spellings)-1]
}

// trimBrackets removes the bracketed part that name ends with.
func trimBrackets(name string, opening, closing byte) string {
	depth := 0
	for i := len(name) - 1; i >= 0; i-- {
		switch name[i] {
		case closing:
			depth++
		case opening:
			depth--
		}
		if depth == 0 && name[i] == opening {
			return name[:i]
		} else if depth <= 0 {
			break
		}
	}
	return name
}
