package config

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// A reader turns a field into a checked value.
type reader[T any] func(field) (T, error)

// setting reads a key of t into a setting, which keeps its default when the key is absent.
func setting[T any](t *table, key string, into *Setting[T], read reader[T]) (err error) {
	if f, ok := t.field(key); ok {
		into.At = f.at
		into.Value, err = read(f)
	}
	return err
}

// value is setting for a value that needs no position.
func value[T any](t *table, key string, into *T, read reader[T]) (err error) {
	if f, ok := t.field(key); ok {
		*into, err = read(f)
	}
	return err
}

func (f field) wrongType(want, fix string) error {
	var got string
	switch f.value.(type) {
	case []any, []map[string]any:
		got = "a list"
	case map[string]any:
		got = "a table"
	default:
		got = f.tokens[0].text
	}
	return f.at.mistake(fmt.Sprintf("%s must be %s, not %s", f.key, want, got), fix)
}

// wrongValue places another package's error, which names its own fix, at the field.
func (f field) wrongValue(err error) error {
	p := problem.Of(err)
	return f.at.mistake(strings.Join(append([]string{f.key + ": " + p.What}, p.Why...), "\n  "), strings.Join(p.Fixes, "; or "))
}

// asText returns a string without stray spaces, or a number as it was typed: 550.90 is not 550.9.
func asText(decoded any, typed token) (string, bool) {
	switch decoded := decoded.(type) {
	case string:
		return strings.TrimSpace(decoded), true
	case int64, float64:
		return typed.text, true
	}
	return "", false
}

func readText(f field) (string, error) {
	word, ok := asText(f.value, f.tokens[0])
	switch {
	case !ok && f.key == "gpu":
		return "", f.wrongType("one GPU", `give each GPU its own [[target]], with a line like gpu = "T4"`)
	case !ok:
		return "", f.wrongType("text", fmt.Sprintf(`write one value in quotes: %s = "..."`, f.key))
	case word == "":
		return "", f.at.mistake(f.key+" is empty", "give it a value, or remove the line")
	}
	return word, nil
}

func readBool(f field) (bool, error) {
	truth, ok := f.value.(bool)
	if !ok {
		return false, f.wrongType("true or false", fmt.Sprintf("write %s = true or %[1]s = false, without quotes", f.key))
	}
	return truth, nil
}

// readList also takes a lone value, as a list of one.
func readList(f field) ([]string, error) {
	elements, isList := f.value.([]any)
	if !isList {
		elements = []any{f.value}
	}
	typed := slices.DeleteFunc(slices.Clone(f.tokens), func(t token) bool { return t.text == "," || t.text == "[" })
	var words []string
	for i, element := range elements {
		word, ok := asText(element, typed[i])
		if !ok || word == "" {
			return nil, f.at.mistake(fmt.Sprintf("%s must be a list of texts, none of them empty", f.key),
				fmt.Sprintf(`write %s = ["...", "..."]`, f.key))
		}
		words = append(words, word)
	}
	return words, nil
}

// readGlobs reads path patterns. A backslash escapes a bracket, a brace or a
// question mark; elsewhere it separates folders, as people type it on Windows.
func readGlobs(f field) ([]string, error) {
	globs, err := readList(f)
	slashes := strings.NewReplacer(`\[`, `\[`, `\]`, `\]`, `\{`, `\{`, `\}`, `\}`, `\?`, `\?`, `\`, "/")
	for i, glob := range globs {
		globs[i] = path.Clean(slashes.Replace(glob))
		if !doublestar.ValidatePattern(globs[i]) {
			return nil, f.at.mistake(fmt.Sprintf("%s: %q is not a valid pattern", f.key, glob), "close each [ and {")
		}
	}
	return globs, err
}

func parsed[T any](parse func(string) (T, error)) reader[T] {
	return func(f field) (result T, err error) {
		word, err := readText(f)
		if err != nil {
			return result, err
		}
		if result, err = parse(word); err != nil {
			return result, f.wrongValue(err)
		}
		return result, nil
	}
}

func choice[T ~string](choices ...T) reader[T] {
	return func(f field) (T, error) {
		word, isText := asText(f.value, f.tokens[0])
		if chosen := T(strings.ToLower(word)); slices.Contains(choices, chosen) {
			return chosen, nil
		}
		quoted := lists.Map(choices, func(c T) string { return strconv.Quote(string(c)) })
		fix := "write one of these, or remove the line"
		if near := text.Nearest(strconv.Quote(word), quoted); isText && len(near) > 0 {
			fix = fmt.Sprintf("did you mean %s?", near[0])
		}
		return "", f.wrongType(text.Or(quoted), fix)
	}
}
