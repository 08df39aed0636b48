// Package gosource reads the files of a Go module as text, whatever the build tags.
// What it finds is a guess, good for proposals and hints and never for a verdict.
package gosource

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
)

// Walk visits the files that belong to the module at root. Like the go
// command, it passes over other modules, vendor, testdata and hidden folders;
// also over CMake's build trees, which hold CUDA sources of CMake's own.
func Walk(root string, visit func(path string)) error {
	// The final separator makes WalkDir enter a root that is a symbolic link.
	root += string(filepath.Separator)
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case path == root:
			return err
		case err != nil:
			return nil
		case !entry.IsDir():
			visit(path)
			return nil
		}
		name := entry.Name()
		if name == "vendor" || name == "testdata" || name[0] == '.' || name[0] == '_' ||
			fsutil.Exists(filepath.Join(path, "go.mod")) || fsutil.Exists(filepath.Join(path, "CMakeCache.txt")) {
			return filepath.SkipDir
		}
		return nil
	})
}

// A Source is the text of a CUDA source, without its comments.
type Source string

var cudaPatterns = sync.OnceValue(func() (p struct{ comment, macro, function, kernelTemplate *regexp.Regexp }) {
	p.comment = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/`)
	p.function = regexp.MustCompile(`(\w+)\s*\((?:[^;{}()]|\([^;{}()]*\))*\)\s*(?:noexcept\s*)?(?:try\s*)?\{`)
	p.macro = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*define\b(?:.*\\\r?\n)*.*`)
	p.kernelTemplate = regexp.MustCompile(`\btemplate\s*<[^;{}]+?__global__[^;{}]+?` + p.function.String())
	return p
})

// ReadSource returns the empty source for a file that cannot be read.
func ReadSource(path string) Source {
	content, _ := os.ReadFile(path)
	return Source(cudaPatterns().comment.ReplaceAll(content, []byte(" ")))
}

// Functions returns the names of the functions that the source defines.
func (t Source) Functions() []string { return namesMatched(cudaPatterns().function, string(t)) }

// KernelTemplates returns the names of the __global__ function templates that the source
// defines. It passes over macros, whose text does not have the name.
func (t Source) KernelTemplates() []string {
	patterns := cudaPatterns()
	return text.Distinct(namesMatched(patterns.kernelTemplate, patterns.macro.ReplaceAllString(string(t), "")))
}

func namesMatched(pattern *regexp.Regexp, source string) []string {
	return lists.Map(pattern.FindAllStringSubmatch(source, -1), func(match []string) string { return match[1] })
}

// Has reports whether the phrase occurs in the source.
func (t Source) Has(phrase string) bool { return strings.Contains(string(t), phrase) }

// Relative returns path as gpu.toml writes it.
func Relative(dir, path string) string {
	if short, err := filepath.Rel(dir, path); err == nil {
		path = short
	}
	return filepath.ToSlash(path)
}

// EscapeGlob returns the pattern that matches just this name.
func EscapeGlob(name string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace(name)
}
