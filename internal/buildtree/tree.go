// Package buildtree is what gogpu knows about build systems: their build trees,
// the ways in which they name and test a compiler, and their dependency files.
package buildtree

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/fsutil"
)

// A Tree is the build folder of a CMake or Meson project.
type Tree struct {
	// Dir is empty for a first configure that has not yet entered its build folder.
	Dir    string
	Source string

	cache string // the text of CMakeCache.txt
}

// A CacheEntry is a variable in CMakeCache.txt.
type CacheEntry struct{ Type, Value, Help string }

// FindTree returns the outermost build tree around dir, so that scratch
// projects and dependencies belong to the top project.
func FindTree(dir string) (Tree, bool) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Tree{}, false
	}
	var tree Tree
	unfinished := "" // a tree whose first configure has yet to record its source
	for folder := range fsutil.Upward(dir) {
		if outer, ok := readTree(folder); ok {
			tree, unfinished = outer, ""
		}
		if name := filepath.Base(folder); name == "CMakeFiles" || name == "meson-private" {
			unfinished = filepath.Dir(folder)
		}
		if isOwnProject(folder) {
			break
		}
	}
	if unfinished != "" || tree.Dir == "" {
		if configuring, ok := configuringTree(unfinished); ok {
			return configuring, true
		}
	}
	return tree, tree.Dir != ""
}

// isOwnProject reports a checkout with its own fleet, which a stray cache in a
// folder above must not capture. FetchContent's and ExternalProject's checkouts,
// known by the folders beside them, do belong to the tree above.
func isOwnProject(dir string) bool {
	if !fsutil.Exists(filepath.Join(dir, "gpu.toml")) || !fsutil.IsRepositoryRoot(dir) {
		return false
	}
	name, fetched := strings.CutSuffix(dir, "-src")
	isFetchContent := fetched && fsutil.Exists(name+"-build")
	return !isFetchContent && !fsutil.Exists(dir+"-stamp")
}

func readTree(dir string) (Tree, bool) {
	tree := Tree{Dir: dir}
	if content, err := os.ReadFile(filepath.Join(dir, "CMakeCache.txt")); err == nil {
		tree.cache = string(content)
		tree.Source = tree.Value("CMAKE_HOME_DIRECTORY")
	} else if content, err := os.ReadFile(filepath.Join(dir, "meson-info", "meson-info.json")); err == nil {
		var info struct{ Directories struct{ Source string } }
		if json.Unmarshal(content, &info) == nil {
			tree.Source = info.Directories.Source
		}
	}
	return tree, tree.Source != ""
}

// Entry returns a variable of the CMake cache. During a first configure, the
// cache holds the -D arguments of the cmake command only.
func (t Tree) Entry(name string) (CacheEntry, bool) {
	cache := t.cache
	start := strings.Index(cache, "\n"+name+":") + 1
	if start == 0 && !strings.HasPrefix(cache, name+":") {
		return CacheEntry{}, false
	}
	line, _, _ := strings.Cut(cache[start+len(name)+1:], "\n")
	kind, value, _ := strings.Cut(strings.TrimSuffix(line, "\r"), "=")
	if len(value) >= 2 && value[0] == '\'' && value[len(value)-1] == '\'' {
		value = value[1 : len(value)-1]
	}
	return CacheEntry{kind, value, helpAbove(cache[:start])}, true
}

// Value returns the value of a variable of the CMake cache, or "".
func (t Tree) Value(name string) string {
	entry, _ := t.Entry(name)
	return entry.Value
}

// helpAbove joins the comment lines that text ends with, undoing CMake's wrapping.
func helpAbove(text string) string {
	var help []string
	for {
		text = strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
		start := strings.LastIndexByte(text, '\n') + 1
		line, isHelp := strings.CutPrefix(text[start:], "//")
		if !isHelp {
			slices.Reverse(help)
			return strings.Join(help, "")
		}
		help, text = append(help, line), text[:start]
	}
}
