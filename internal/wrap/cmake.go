package wrap

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/config"
)

// cmakeProbeWord is the input of the call by which CMake learns nvcc's settings. It fails by design.
const cmakeProbeWord = "__cmake_determine_cuda"

// identifiesCompiler reports the build whose output CMake freezes in its cache.
func identifiesCompiler(line cmdline.Line) bool {
	return slices.ContainsFunc(line.Values(cmdline.Input), func(input string) bool {
		return filepath.Base(input) == "CMakeCUDACompilerId.cu"
	})
}

// probesCompiler reports a scratch build by which CMake or Meson tests the
// compiler. Nothing of it ships, and a failure there would be read as a broken compiler.
func probesCompiler(line cmdline.Line) bool {
	dir := filepath.ToSlash(line.Dir) + "/"
	return slices.ContainsFunc([]string{"/CMakeFiles/CMakeScratch/", "/CMakeFiles/CMakeTmp/", "/meson-private/"},
		func(scratch string) bool { return strings.Contains(dir, scratch) })
}

// cmakeTree returns the enclosing build tree, if it is CMake's and has a cache.
func (c *call) cmakeTree() (config.BuildTree, bool) {
	tree, found := c.tree()
	_, hasCache := tree.Entry("CMAKE_CACHE_MAJOR_VERSION")
	return tree, found && hasCache
}

// isCMakeDefault reports whether the line's only architecture is the one that
// CMake falls back on, and the user did not choose it.
func (c *call) isCMakeDefault(line cmdline.Line, pairs []gencode.Pair) bool {
	fallback := defaultArch(c.Toolkit.Toolkit)
	if line.Has(cmdline.Arch) || len(line.Values(cmdline.Gencode)) != 1 ||
		slices.ContainsFunc(pairs, func(pair gencode.Pair) bool { return pair.Arch != fallback }) {
		return false
	}
	tree, _ := c.cmakeTree()
	// A -D on the command line has another type or help text.
	entry, _ := tree.Entry("CMAKE_CUDA_ARCHITECTURES")
	if entry != (config.CacheEntry{Type: "STRING", Value: fallback.Number(), Help: "CUDA architectures"}) {
		return false
	}
	lists, _ := os.ReadFile(filepath.Join(tree.Source, "CMakeLists.txt"))
	chosen := regexp.MustCompile(`(?m)^[^#\n]*CUDA_ARCHITECTURES[\s"]+` + fallback.Number() + `\b`)
	return os.Getenv("CUDAARCHS") == "" && !chosen.Match(lists)
}

// defaultArch is what nvcc builds without architecture flags.
func defaultArch(toolkit gencode.Toolkit) gencode.Arch {
	maxwell := gencode.Arch{Capability: 52}
	if toolkit.Version.Major >= 11 && toolkit.Builds(maxwell) || len(toolkit.Archs) == 0 {
		return maxwell
	}
	return toolkit.Archs[0]
}

// checkRecordedToolkit stops a build that would mix the headers of one toolkit
// with the runtime of the one that CMake found when it configured.
func (c *call) checkRecordedToolkit() error {
	tree, found := c.cmakeTree()
	if !found {
		return nil
	}
	var version []string
	for _, part := range []string{"MAJOR", "MINOR", "PATCH"} {
		entry, _ := tree.Entry("CMAKE_CACHE_" + part + "_VERSION")
		version = append(version, entry.Value)
	}
	record, _ := os.ReadFile(filepath.Join(tree.Dir, "CMakeFiles", strings.Join(version, "."), "CMakeCUDACompiler.cmake"))
	recorded := recordedValue(string(record), "CMAKE_CUDA_COMPILER_VERSION")
	if recorded == "" || recorded == c.Toolkit.Release {
		return nil
	}
	// gogpu may be only a custom command in a tree that has its own compiler.
	self, _ := os.Executable()
	if compiler := recordedValue(string(record), "CMAKE_CUDA_COMPILER"); !sameFile(compiler, self) && filepath.Base(compiler) != filepath.Base(self) {
		return nil
	}
	return fmt.Errorf("%s was configured with CUDA %s, but this build would use the toolkit %s at %s\n"+
		"  the program would get the headers of one toolkit and the runtime of the other\n"+
		"  fix: point GOGPU_NVCC at the nvcc %s, or delete CMakeCache.txt and CMakeFiles there and configure again",
		tree.Dir, recorded, c.Toolkit.Release, c.Toolkit.NVCC, recorded)
}

func recordedValue(record, name string) string {
	_, rest, _ := strings.Cut(record, "set("+name+` "`)
	value, _, _ := strings.Cut(rest, `"`)
	return value
}
