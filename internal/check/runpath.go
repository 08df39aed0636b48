package check

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/problem"
)

// runPathFault reports a file that would look for its libraries in a folder that may not last.
//
// The stand-in's ld keeps its own folders out of run paths, but clang and cross compilers do
// not take their linker from PATH. An installed toolkit is used through a copy outside the
// cache, but a build tree may have recorded the install itself, or there may be no place for a copy.
func runPathFault(name string, file *fatbin.File) error {
	// CMake pads a run path with empty entries if it will replace it at installation.
	staysInBuildTree := slices.Contains(file.SearchPath, "")
	for _, dir := range file.SearchPath {
		if !staysInBuildTree && strings.Contains(dir, "/"+buildtree.StandInFolder+"/") {
			return problem.New("%s has a run path into gogpu's stand-in toolkit, %s", name, dir).
				Because("CUDA_HOME names that folder under gogpu, so the file would not find its libraries on another machine").
				Fix("remove the file, and put \"gogpu link\" before its link command or use the run path %s", fsutil.RealPath(dir))
		}
		if !isInInstall(dir) {
			continue
		}
		fault := problem.New("%s has a run path into gogpu's cache, %s", name, dir).Because("the file would stop working when the cache is deleted")
		if data, _ := cache.WritableData(); data != cache.Data() {
			return fault.Fix("set XDG_DATA_HOME to a writable folder with a plain name, where gogpu can keep the toolkit, and build from clean")
		}
		return fault.Fix("configure again from nothing, as with cmake --fresh, and build from clean; where you name the toolkit's folder, take it from \"gogpu env CUDAToolkit_ROOT\"")
	}
	return nil
}

func isInInstall(dir string) bool {
	toolkits, err := cache.Toolkits()
	return err == nil && filepath.IsAbs(dir) && fsutil.Within(fsutil.RealPath(toolkits), fsutil.RealPath(dir))
}
