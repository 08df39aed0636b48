package cmdline

import (
	"strings"

	"github.com/gogpu/gogpu/internal/lists"
)

// A word is one argument. nvcc quotes differently on the command line, in
// options files and in the environment, so a word keeps the form that it came
// in, and only ever goes back to the same place.
type word struct {
	text string // as nvcc reads it
	raw  string // as it was written
}

func wordsOf(args []string) []word {
	return lists.Map(args, func(arg string) word { return word{arg, arg} })
}

// A dialect is a set of quoting rules. Double quotes group in both.
type dialect int

const (
	inEnvironment dialect = iota
	inFile                // a backslash also escapes the next byte
)

func splitWords(content string, rules dialect) []word {
	var words []word
	var text strings.Builder
	start, quoted := -1, false
	finish := func(end int) {
		if start >= 0 {
			words = append(words, word{text.String(), content[start:end]})
		}
		text.Reset()
		start = -1
	}
	for i := 0; i < len(content); i++ {
		char := content[i]
		if !quoted && strings.IndexByte(" \t\r\n", char) >= 0 {
			finish(i)
			continue
		}
		if start < 0 {
			start = i
		}
		switch {
		case char == '"':
			quoted = !quoted
		case char == '\\' && rules == inFile && i+1 < len(content):
			i++
			text.WriteByte(content[i])
		default:
			text.WriteByte(char)
		}
	}
	finish(len(content))
	return words
}

// SplitList splits the value of an option that takes a comma-separated list.
// Double quotes and square brackets group.
func SplitList(value string) []string {
	var items []string
	var item strings.Builder
	quoted, bracketed := false, false
	finish := func() {
		if text := strings.TrimSpace(item.String()); text != "" {
			items = append(items, text)
		}
		item.Reset()
	}
	for _, char := range []byte(value) {
		switch {
		case char == '"':
			quoted = !quoted
		case char == ',' && !quoted && !bracketed:
			finish()
		default:
			bracketed = char == '[' || bracketed && char != ']'
			item.WriteByte(char)
		}
	}
	finish()
	return items
}
