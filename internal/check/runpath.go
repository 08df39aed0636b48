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

// runPathFault reports a file that would look for its libraries in gogpu's cache.
//
// The stand-in's ld keeps its own folders out of run paths, but clang and cross compilers do
// not take their linker from PATH. An installed toolkit is used through a copy outside the
// cache, but a build tree may have recorded the install itself, or there may be no place for a copy.
func runPathFault(name string, file *fatbin.File) error {
	// CMake pads a run path with empty entries if it will replace it at installation.
	if slices.Contains(file.SearchPath, "") {
		return nil
	}
	for _, dir := range file.SearchPath {
		fault := problem.New("%s has a run path into gogpu's cache, %s", name, dir)
		if strings.Contains(dir, "/"+buildtree.StandInFolder+"/") {
			return fault.Because("CUDA_HOME names that folder under gogpu, so the file would not find its libraries without the cache or on another machine").
				Fix("remove the file, and put \"gogpu link\" before its link command or use the run path %s", fsutil.RealPath(dir))
		}
		if toolkits, err := cache.Toolkits(); err == nil && filepath.IsAbs(dir) && fsutil.Within(fsutil.RealPath(toolkits), fsutil.RealPath(dir)) {
			return fault.Because("the file would stop working when the cache is deleted").
				Fix("build in a new folder, and take the toolkit's root from \"gogpu env CUDAToolkit_ROOT\"; if that too is in the cache, set XDG_DATA_HOME to a writable folder")
		}
	}
	return nil
}
