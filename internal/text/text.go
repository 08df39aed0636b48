// Package text reads what people type and save, and prints messages and
// documents in which foreign words stay text.
package text

import (
	"cmp"
	"slices"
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
