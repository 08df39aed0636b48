package scaffold

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/detect"
	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/text/charset"
)

// These keep a run in a home folder short.
const (
	maxDepth    = 6
	maxFileSize = 1 << 20
)

// survey returns the architectures that a project's own build files name,
// lowest first, each with the place nearest the top that names it.
func survey(root string) []candidate {
	var found []candidate
	finder := newArchFinder()
	for _, name := range buildFiles(root) {
		if content, err := os.ReadFile(filepath.Join(root, name)); err == nil {
			found = append(found, finder.find(name, charset.Decode(content))...)
		}
	}
	slices.SortStableFunc(found, func(a, b candidate) int { return a.Arch.Compare(b.Arch) })
	return slices.CompactFunc(found, func(a, b candidate) bool { return a.Arch == b.Arch })
}

// buildFiles lists slash paths relative to root, shallowest first.
func buildFiles(root string) []string {
	var names []string
	// A folder that cannot be read only makes the survey smaller.
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		isTooDeep := strings.Count(name, "/") >= maxDepth
		switch {
		case err != nil || name == ".":
		case entry.IsDir() && (isTooDeep || isForeign(filepath.Join(root, name))):
			return fs.SkipDir
		case entry.Type().IsRegular() && isBuildFile(entry.Name()):
			if info, err := entry.Info(); err == nil && info.Size() <= maxFileSize {
				names = append(names, name)
			}
		}
		return nil
	})
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")) })
	return names
}

// isForeign reports a folder of other people's code, of build output, or with a fleet of its own.
func isForeign(dir string) bool {
	name := strings.ToLower(filepath.Base(dir))
	others := "vendor third_party third-party thirdparty 3rdparty external extern deps _deps node_modules site-packages testdata cmakefiles"
	isHidden := strings.HasPrefix(name, ".") && name != ".github"
	if isHidden || slices.Contains(strings.Fields(others), name) {
		return true
	}
	return slices.ContainsFunc([]string{".git", "CMakeCache.txt", "meson-info", config.FileName}, project{dir: dir}.has)
}

func isBuildFile(name string) bool {
	name = strings.ToLower(name)
	if strings.HasPrefix(name, "gogpu.") {
		return false
	}
	patterns := "cmakelists.txt cmakepresets.json *.cmake makefile* gnumakefile *.mk meson.build *.go setup.py pyproject.toml dockerfile* *.sh *.yml *.yaml"
	return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool {
		matches, _ := filepath.Match(pattern, name)
		return matches
	})
}

type archFinder struct{ comment, list, option, realArch, virtualArch *regexp.Regexp }

func newArchFinder() archFinder {
	const (
		variable = `\w*?CUDA_?ARCH(?:S|ITECTURES|_LIST|_BIN)?|SMS`
		// What stands between a variable and its value in CMake, presets, Make, shells and Python.
		assignment = `(?::STRING)?(?:[\s"'\]:=?+,{-]|"type"\s*:\s*"\w+"|"value")+`
		word       = `(?:\d[\d.]*[af]?|Kepler|Maxwell|Pascal|Volta|Turing|Ampere|Ada|Hopper|Blackwell)(?:-real|-virtual|\+PTX|\+Tegra|\+Tesla)?\b`
	)
	return archFinder{
		comment:     regexp.MustCompile(`(?s:#\[=*\[.*?\]=*\])|(?m:(?:^|[ \t])#.*)|(?i:\b(?:message\s*\(|list\s*\(\s*REMOVE_ITEM)[^)]*)`),
		list:        regexp.MustCompile(`\b(?:D)?(` + variable + `)` + assignment + `((?:` + word + `[\s;,"'\\]*)+)`),
		option:      regexp.MustCompile(`(?:-D)?(-gencode|--generate-code|-arch|--gpu-architecture|-code|--gpu-code|\w*ARCH\w*)[\s"',:?+=]+((?:arch=|sm_|compute_)[\w=,\[\]"'\\]+)`),
		realArch:    regexp.MustCompile(`\b(?:sm|lto)_\d+[af]?\b`),
		virtualArch: regexp.MustCompile(`\bcompute_\d+[af]?\b`),
	}
}

// find returns the architectures in a build file, each with the variable or option that names it.
func (f archFinder) find(name, content string) []candidate {
	content = f.activeText(name, content)
	var mentions []candidate
	collect := func(pattern *regexp.Regexp, words func(string) []string) {
		for _, at := range pattern.FindAllStringSubmatchIndex(content, -1) {
			for _, word := range words(content[at[4]:at[5]]) {
				archs, _ := detect.ParseArchList(word) // a word that is no architecture names none
				for _, arch := range archs {
					origin := fmt.Sprintf("%s in %s:%d", content[at[2]:at[3]], name, 1+strings.Count(content[:at[0]], "\n"))
					mentions = append(mentions, candidate{Target: gencode.Target{Arch: arch}, origin: origin})
				}
			}
		}
	}
	collect(f.list, func(list string) []string {
		return strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(" \t\r\n;,\"'\\", r) })
	})
	collect(f.option, func(value string) []string {
		// The virtual architecture is a GPU of the fleet only when nothing else is built from it.
		if archs := f.realArch.FindAllString(value, -1); archs != nil {
			return archs
		}
		return f.virtualArch.FindAllString(value, 1)
	})
	return mentions
}

// activeText blanks out what a build does not act on, and keeps the line numbers.
func (f archFinder) activeText(name, content string) string {
	if filepath.Ext(name) != ".go" {
		return f.comment.ReplaceAllStringFunc(content, func(comment string) string {
			return strings.Repeat("\n", strings.Count(comment, "\n"))
		})
	}
	lines := strings.Split(content, "\n")
	for i, line := range lines {
		if !strings.HasPrefix(line, "//go:generate") {
			lines[i] = ""
		}
	}
	return strings.Join(lines, "\n")
}
