// Package cmdline reads and edits an nvcc command line, with its options files
// and NVCC_*_FLAGS. Whatever is not removed reaches nvcc as it was written.
package cmdline

import (
	"iter"
	"os"
	"slices"

	"github.com/gogpu/gogpu/internal/fsutil"
)

// The variables whose words nvcc puts before and after its arguments.
const (
	prependVariable = "NVCC_PREPEND_FLAGS"
	appendVariable  = "NVCC_APPEND_FLAGS"
)

// maxNesting stops an options file that includes itself; nvcc reports that.
const maxNesting = 16

// An Argument is an input file, or an option with its value.
type Argument struct {
	Option Option
	Value  string

	words []word
	files []source // of an options-file option
}

func (a Argument) hasEditedFile() bool {
	return slices.ContainsFunc(a.files, func(file source) bool { return file.edited })
}

// A source is a run of arguments from one place.
type source struct {
	path      string // of an options file
	arguments []Argument
	edited    bool
}

// A Line is a whole command line. Its methods never change it.
type Line struct {
	// Dir is the absolute folder that relative paths start from.
	Dir string

	before, own, after source
	incomplete         bool
}

// Parse reads nvcc's arguments, and the options files and variables that nvcc
// would read with them. What it cannot read is left for nvcc to report.
func Parse(args []string, dir string, getenv func(string) string) Line {
	p := parser{dir: dir}
	line := Line{
		Dir:    dir,
		before: p.parse(splitWords(getenv(prependVariable), inEnvironment), 0),
		own:    p.parse(wordsOf(args), 0),
		after:  p.parse(splitWords(getenv(appendVariable), inEnvironment), 0),
	}
	line.incomplete = p.incomplete
	return line
}

type parser struct {
	dir        string
	incomplete bool
}

func (p *parser) parse(words []word, depth int) source {
	var parsed source
	for i := 0; i < len(words); i++ {
		option, value, needsNext := allSpellings().read(words[i].text)
		argument := Argument{Option: option, Value: value, words: words[i : i+1]}
		switch {
		case option == Input && value == "":
			argument.Option = Other
		case needsNext && i+1 == len(words):
			argument.Option, p.incomplete = Other, true
		case needsNext:
			argument.Value, argument.words = words[i+1].text, words[i:i+2]
			i++
		}
		if argument.Option == optionsFile {
			argument.files = p.parseFiles(argument.Value, depth+1)
			parsed.edited = parsed.edited || argument.hasEditedFile()
		}
		parsed.arguments = append(parsed.arguments, argument)
	}
	return parsed
}

func (p *parser) parseFiles(list string, depth int) []source {
	var parsed []source
	for _, path := range SplitList(list) {
		var file source
		if info, err := os.Stat(fsutil.JoinUncleaned(p.dir, path)); err == nil && depth <= maxNesting {
			content, err := os.ReadFile(fsutil.JoinUncleaned(p.dir, path))
			file = p.parse(splitWords(string(content), inFile), depth)
			// A pipe can be read once only, so nvcc gets a copy.
			file.edited = file.edited || err == nil && !info.Mode().IsRegular()
		}
		file.path = path
		parsed = append(parsed, file)
	}
	return parsed
}

// Resolve returns the absolute form of a path on the command line.
func (l Line) Resolve(path string) string { return fsutil.JoinUncleaned(l.Dir, path) }

// All yields the arguments in the order in which nvcc sees them.
func (l Line) All() iter.Seq[Argument] {
	return func(yield func(Argument) bool) {
		_ = l.before.each(yield) && l.own.each(yield) && l.after.each(yield)
	}
}

func (s source) each(yield func(Argument) bool) bool {
	for _, argument := range s.arguments {
		if argument.Option != optionsFile && !yield(argument) {
			return false
		}
		for _, file := range argument.files {
			if !file.each(yield) {
				return false
			}
		}
	}
	return true
}

// Words returns every word that nvcc reads, with options files replaced by theirs.
func (l Line) Words() []string {
	var words []string
	for argument := range l.All() {
		for _, word := range argument.words {
			words = append(words, word.text)
		}
	}
	return words
}

// OtherWords returns the words of the options that have no [Option] of their own.
func (l Line) OtherWords() []string {
	return l.WithoutFunc(func(argument Argument) bool { return argument.Option != Other }).Words()
}

// Values returns the value of each use of the options.
func (l Line) Values(options ...Option) []string {
	var values []string
	for argument := range l.All() {
		if slices.Contains(options, argument.Option) {
			values = append(values, argument.Value)
		}
	}
	return values
}

// Has reports whether any of the options is present.
func (l Line) Has(options ...Option) bool { return len(l.Values(options...)) > 0 }

// Value returns the value that counts, which is the last, or "".
func (l Line) Value(option Option) string {
	values := l.Values(option)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}
