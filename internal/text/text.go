// Package text handles words that come from people and from foreign files.
package text

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode turns a saved file into text. It is UTF-8 unless a byte order mark says otherwise.
func Decode(content []byte) string {
	// The decoders replace bad bytes instead of failing.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	return string(decoded)
}

// Printable escapes whatever a terminal would act on instead of showing.
func Printable(s string) string {
	var out strings.Builder
	for _, r := range s {
		if strconv.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// PrintableLines is Printable for a message of several lines.
func PrintableLines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return strings.Join(lines, "\n")
}

// Nearest returns the known words that word may be a slip for, best first.
func Nearest(word string, known []string) []string {
	distance := func(other string) int {
		return levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(other))
	}
	limit := max(2, utf8.RuneCountInString(word)/3)
	near := slices.DeleteFunc(slices.Clone(known), func(other string) bool { return distance(other) > limit })
	slices.SortStableFunc(near, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
	return near
}
