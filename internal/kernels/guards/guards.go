// Package guards guesses under which architecture a CUDA source has code that a build has not seen.
//
// A toolkit knows some twenty architectures, and compiling a file for each would take
// twenty times as long. So this package follows the conditional directives of the source
// for each of them, as far as it understands those, and picks the one that is worth a
// real pass. The compiler has the last word, so a wrong guess raises no alarm.
package guards

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
)

// A Source is a file with its own headers.
type Source struct {
	// files begins with the source itself.
	files  []*file
	byBase map[string][]*file

	defines  map[string]string
	language *language
}

type file struct {
	path  string
	lines []string // without comments, and with continued lines joined
}

// Read takes the paths of a source and its headers, and the macros that its command line defines.
func Read(paths []string, defines map[string]string) *Source {
	s := &Source{byBase: map[string][]*file{}, defines: defines, language: newLanguage()}
	comment := regexp.MustCompile(`(?s)/\*.*?\*/|//[^\n]*|"(?:[^"\\\n]|\\.)*"`)
	for _, path := range paths {
		content, _ := os.ReadFile(path) // a file that is gone has no guards
		text := strings.NewReplacer("\\\r\n", "", "\\\n", "").Replace(string(content))
		text = comment.ReplaceAllStringFunc(text, func(match string) string {
			if match[0] == '"' {
				return match
			}
			return " "
		})
		f := &file{path: filepath.ToSlash(path), lines: strings.Split(text, "\n")}
		s.files, s.byBase[filepath.Base(path)] = append(s.files, f), append(s.byBase[filepath.Base(path)], f)
	}
	return s
}

// Mentions reports whether some line has a text.
func (s *Source) Mentions(text string) bool {
	return slices.ContainsFunc(s.files, func(f *file) bool {
		return slices.ContainsFunc(f.lines, func(line string) bool { return strings.Contains(line, text) })
	})
}

// A place is a line of code that a pass sees. If the line itself tests the architecture, answers has the results.
type place struct {
	*file
	line    int
	answers string
}

// Likeliest returns the candidate under which kernels of some names most likely have code that
// none of the built passes has. Among equals it takes the first. found is false if no candidate has such code.
func (s *Source) Likeliest(built, candidates []gencode.Arch, kernels []string) (best gencode.Arch, found bool) {
	seen := map[place]bool{}
	for _, arch := range built {
		maps.Copy(seen, s.follow(arch).places)
	}
	definitions := s.definitionsOf(kernels)
	var bestRank []int
	for _, arch := range candidates {
		var inItsFile, anywhere int
		inKernels := map[place]bool{}
		for at := range s.follow(arch).places {
			if seen[at] {
				continue
			}
			anywhere++
			if lines, hasKernel := definitions[at.file]; hasKernel {
				inItsFile++
				if start, isInside := lines[at.line]; isInside {
					inKernels[place{file: at.file, line: start}] = true
				}
			}
			if at.answers == refused {
				anywhere = -1
				break
			}
		}
		// Libraries hide their guards in headers, and most of those ask for the "a" variant of the GPU at hand.
		isOwnVariant := 0
		if slices.ContainsFunc(built, func(pass gencode.Arch) bool { return pass.Capability == arch.Capability }) {
			isOwnVariant = 1
		}
		rank := []int{0, min(inItsFile, 1), isOwnVariant, cmp.Or(inItsFile, anywhere)}
		if len(inKernels) > 0 {
			rank = []int{len(inKernels)}
		}
		if anywhere > 0 && slices.Compare(rank, bestRank) > 0 {
			best, bestRank = arch, rank
		}
	}
	return best, bestRank != nil
}

// definitionsOf returns the lines of the functions with some names, each with the line at which its function starts.
func (s *Source) definitionsOf(names []string) map[*file]map[int]int {
	definitions := map[*file]map[int]int{}
	isGlobal := func(line string) bool { return strings.Contains(line, "__global__") }
	for _, f := range s.files {
		for start, line := range f.lines {
			// Attributes and the return type may stand on the lines before the name.
			const longestHead = 4
			isNamed := func(name string) bool { return strings.Contains(line, name+"(") || strings.Contains(line, name+" (") }
			if !slices.ContainsFunc(names, isNamed) || !slices.ContainsFunc(f.lines[max(0, start-longestHead):start+1], isGlobal) {
				continue
			}
			if definitions[f] == nil {
				definitions[f] = map[int]int{}
			}
			for i, depth := start, 0; i < len(f.lines); i++ {
				definitions[f][i] = start
				depth += strings.Count(f.lines[i], "{") - strings.Count(f.lines[i], "}")
				if depth <= 0 && strings.ContainsAny(f.lines[i], "};") {
					break
				}
			}
		}
	}
	return definitions
}
