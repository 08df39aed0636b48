package doctor

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/config"
)

const cacheCheck topic = "compile cache"

const (
	launcherVariable = "CMAKE_CUDA_COMPILER_LAUNCHER"

	// movedLauncher is set by gogpu's CMake module when it has moved the launcher inside gogpu.
	movedLauncher = "GOGPU_LAUNCHER"
)

// checkLaunchers looks for a compile cache that runs outside gogpu, where it
// knows nothing of the fleet.
func checkLaunchers(c *config.Config, dir string) Report {
	var report Report
	if launcher := c.Build.Launcher; launcher.Value != "" {
		if path, err := exec.LookPath(string(launcher.Value)); err != nil {
			report = append(report, cacheCheck.found(levelWarning, fmt.Sprintf("launcher = %q (%s), but it is not on PATH", launcher.Value, launcher.At), "install it, or remove that line"))
		} else {
			report = append(report, cacheCheck.ok(path+" runs inside gogpu"))
		}
	}
	trees := buildTreesNear(dir)
	moved := func(tree buildtree.Tree) bool { return tree.Value(movedLauncher) != "" }
	if name := compileCacheIn(os.Getenv(launcherVariable)); name != "" && !slices.ContainsFunc(trees, moved) {
		report = append(report, outsideCache(name, "the environment", "unset "+launcherVariable))
	}
	for _, tree := range trees {
		if name := compileCacheIn(tree.Value(launcherVariable)); name != "" && !moved(tree) {
			report = append(report, outsideCache(name, filepath.Join(tree.Dir, "CMakeCache.txt"), "run cmake -U"+launcherVariable+" there"))
		}
	}
	return report
}

func outsideCache(name, where, removal string) Finding {
	return cacheCheck.found(levelWarning,
		fmt.Sprintf("%s in %s runs %s outside gogpu: it can return objects for an old fleet, and they are not verified", launcherVariable, where, name),
		fmt.Sprintf("%s and set launcher = %q under [build] in gpu.toml, or include gogpu's CMake module, which moves it inside", removal, name))
}

// compileCacheIn names the cache in a launcher, which is a CMake list such as "env;X=1;ccache".
func compileCacheIn(launcher string) string {
	for _, name := range []config.Launcher{config.Sccache, config.Ccache} {
		if strings.Contains(launcher, string(name)) {
			return string(name)
		}
	}
	return ""
}

// buildTreesNear returns the build tree around dir, or those up to two folders
// below it, as in build/ and out/release/.
func buildTreesNear(dir string) []buildtree.Tree {
	if tree, ok := buildtree.FindTree(dir); ok {
		return []buildtree.Tree{tree}
	}
	var trees []buildtree.Tree
	for _, pattern := range []string{"*", "*/*"} {
		caches, _ := filepath.Glob(filepath.Join(dir, pattern, "CMakeCache.txt"))
		for _, cache := range caches {
			tree, ok := buildtree.FindTree(filepath.Dir(cache))
			if ok && !slices.ContainsFunc(trees, func(other buildtree.Tree) bool { return other.Dir == tree.Dir }) {
				trees = append(trees, tree)
			}
		}
	}
	return trees
}
