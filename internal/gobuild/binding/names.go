package binding

import (
	"fmt"
	"go/token"
	"strings"
	"unicode"
)

// GoName returns the exported name for a C++ one: box_blur gives BoxBlur, and
// scale<float> gives ScaleFloat.
func GoName(name string) string { return ExportedName(name, "X") }

// ExportedName capitalises and joins the words of a name. If Go would not export
// the result, as when it begins with a digit, the prefix goes before it.
func ExportedName(name, prefix string) string {
	var joined strings.Builder
	for _, word := range Words(name) {
		letters := []rune(word)
		letters[0] = unicode.ToUpper(letters[0])
		joined.WriteString(string(letters))
	}
	if !token.IsExported(joined.String()) {
		return prefix + joined.String()
	}
	return joined.String()
}

// Words returns the runs of letters and digits in a name.
func Words(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func withoutNamespaces(name string) string {
	outer, _, _ := strings.Cut(name, "<")
	if at := strings.LastIndex(outer, "::"); at >= 0 {
		return name[at+len("::"):]
	}
	return name
}

// constantName begins with the enum's name: both FAST and MODE_FAST of Mode give ModeFast.
func constantName(enum, name string) string {
	if name == strings.ToUpper(name) {
		name = strings.ToLower(name)
	}
	name = GoName(name)
	if rest, ok := strings.CutPrefix(name, enum); ok && rest != "" {
		return name
	}
	return enum + name
}

// fieldNames returns distinct Go names for a struct's fields.
func fieldNames(fields []Field) []string {
	return distinctNames(fields, "Field", GoName, func(string) bool { return false })
}

// paramNames keeps the source's names, but for those that the function's body needs.
func paramNames(params []Field) []string {
	return distinctNames(params, "arg", func(name string) string { return strings.ReplaceAll(name, "$", "_") }, func(name string) bool {
		isKernelValue := strings.HasPrefix(name, "gogpu") && strings.HasSuffix(name, "Kernel")
		return token.IsKeyword(name) || isKernelValue || name == "_" || name == "cuda" || name == "launch"
	})
}

func distinctNames(fields []Field, unnamed string, convert func(string) string, reserved func(string) bool) []string {
	names := make([]string, len(fields))
	taken := map[string]bool{}
	for i, field := range fields {
		name := fmt.Sprint(unnamed, i+1)
		if field.Name != "" {
			name = convert(field.Name)
		}
		for taken[name] || reserved(name) {
			name += "_"
		}
		names[i], taken[name] = name, true
	}
	return names
}
