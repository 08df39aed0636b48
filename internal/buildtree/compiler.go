package buildtree

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/toolchain"
)

// NVCCVariable names the real nvcc, in the environment and in a CMake cache.
const NVCCVariable = "GOGPU_NVCC"

// A Compiler is what a build system's compiler command chooses. Either field may be empty.
type Compiler struct {
	NVCC  string
	Cache string // "ccache" or "sccache"
}

// ParseCompiler reads the words that name a compiler, such as
// "ccache /opt/cuda/bin/nvcc", and returns the words after them.
func ParseCompiler(command []string) (compiler Compiler, args []string, err error) {
	for i := 0; i < len(command); i++ {
		switch word := command[i]; {
		case IsCompileCache(ProgramName(word)):
			compiler.Cache = ProgramName(word)
		case i+1 < len(command) && command[i+1] == "launch" && IsGogpu(word):
			// A sub-make has inherited the NVCC of its parent.
			i++
		case word == "nvcc" || IsGogpu(word):
			return compiler, command[i+1:], nil
		case strings.HasPrefix(word, "-"):
			return compiler, nil, problem.New("%s is not a compiler", word).Fix("name nvcc before its options")
		default:
			compiler.NVCC = word
			return compiler, command[i+1:], nil
		}
	}
	return compiler, nil, nil
}

// Toolkit returns the first toolkit that meets the constraint: the compiler's own, that
// of GOGPU_NVCC, the one that the tree was configured with, or one from the usual search.
func (c Compiler) Toolkit(search toolchain.Search, tree Tree) (*toolchain.Toolkit, error) {
	path, source := c.NVCC, toolchain.Source("the compiler's command")
	if path == "" && os.Getenv(NVCCVariable) == "" && fsutil.Exists(tree.Value(NVCCVariable)) {
		path, source = tree.Value(NVCCVariable), "the CMake cache"
	}
	if path == "" {
		return tree.keeping(search).Find(context.Background())
	}
	if onPath, err := exec.LookPath(path); err == nil {
		path = onPath
	}
	toolkit, err := toolchain.Describe(path)
	switch {
	case err != nil:
		return nil, problem.New("%w", err).Fix("name a toolkit's bin/nvcc in %s", source)
	case !search.Constraint.Allows(toolkit.Version):
		return search.Find(context.Background())
	}
	toolkit.Source = source
	return toolkit, nil
}

// keeping makes a search stay with the install that CMake has configured the tree with,
// since the tree cannot be built with another.
func (t Tree) keeping(search toolchain.Search) toolchain.Search {
	choose := search.Choose
	if choose == nil || !t.IsCMake() {
		return search
	}
	search.Choose = func(installs []*toolchain.Toolkit) *toolchain.Toolkit {
		recorded := recordedValue(t.compilerRecord(), "CMAKE_CUDA_COMPILER_VERSION")
		if i := slices.IndexFunc(installs, func(install *toolchain.Toolkit) bool { return install.Release == recorded }); i >= 0 {
			return installs[i]
		}
		return choose(installs)
	}
	return search
}

// IsCompileCache reports whether gogpu can run a compile cache of this name.
func IsCompileCache(name string) bool { return name == "ccache" || name == "sccache" }

// ProgramName returns a program's name without its folder.
func ProgramName(path string) string { return strings.TrimSuffix(filepath.Base(path), ".exe") }

// StandInFolder is the name of the toolkit-like folder whose bin/nvcc runs gogpu.
const StandInFolder = "gogpu-cuda"

// IsGogpu knows this program under any name, and other copies and stand-ins by theirs.
func IsGogpu(program string) bool {
	path, _ := exec.LookPath(program)
	self, _ := os.Executable()
	isStandIn := strings.HasSuffix(filepath.ToSlash(path), "/"+StandInFolder+"/bin/nvcc")
	return ProgramName(program) == "gogpu" || fsutil.Same(path, self) || isStandIn
}
