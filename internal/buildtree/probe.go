package buildtree

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/lists"
)

// ProbesCompiler reports a scratch build by which CMake, Meson or Autoconf tests the
// compiler. Nothing of it ships, and a failure there would be read as a broken compiler.
func ProbesCompiler(line cmdline.Line) bool {
	// Autoconf keeps confdefs.h only while configure runs.
	isAutoconf := hasInput(line, "conftest.*") && fsutil.Exists(line.Resolve("confdefs.h"))
	return isAutoconf || IsScratch(line.Dir)
}

func hasInput(line cmdline.Line, pattern string) bool {
	return slices.ContainsFunc(line.Values(cmdline.Input), func(input string) bool {
		matches, _ := filepath.Match(pattern, filepath.Base(input))
		return matches
	})
}

// projectPairsFile holds the flags of CMake's first test of the compiler, from the top of the tree.
const projectPairsFile = "CMakeFiles/gogpu.archs"

// ProjectPairs returns those of a probe's pairs that are the project's own list, and
// not the probe's question. CMake passes that list to every probe. It shows by itself
// in the first one, which tests whether the compiler works, and is recorded there.
func ProjectPairs(probe cmdline.Line, pairs []gencode.Pair) []gencode.Pair {
	if hasInput(probe, "CMakeCUDACompilerABI.cu*") {
		if top := strings.LastIndex(filepath.ToSlash(probe.Dir), "/CMakeFiles/"); top >= 0 {
			flags := cmdline.Line{}.WithPairs(pairs).Words()
			_ = os.WriteFile(filepath.Join(probe.Dir[:top], projectPairsFile), []byte(strings.Join(flags, "\n")), 0o666)
		}
		return pairs
	}
	for folder := range fsutil.Upward(probe.Dir) {
		if recorded, err := os.ReadFile(filepath.Join(folder, projectPairsFile)); err == nil {
			flags := strings.Fields(string(recorded))
			return lists.Filter(pairs, func(pair gencode.Pair) bool { return slices.Contains(flags, pair.Flag()) })
		}
	}
	return nil
}
