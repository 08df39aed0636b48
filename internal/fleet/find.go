package fleet

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fsutil"
)

// A Search says where to look for gpu.toml. Each field may be empty.
type Search struct {
	Explicit string // --config
	Dir      string // the working folder; empty means this process's
	Source   string // the file being compiled, absolute or relative to Dir

	// Tree stands in for [buildtree.FindTree] of Dir, for a caller that needs its answer too.
	Tree func() (buildtree.Tree, bool)
}

// FindConfig reads the one gpu.toml of a build, or returns the defaults when there is none.
func FindConfig(search Search) (*config.Config, error) {
	dir, err := filepath.Abs(search.Dir)
	if err != nil {
		return nil, fmt.Errorf("cannot look for %s: %w", config.FileName, err)
	}
	if search.Explicit != "" {
		return config.ReadNamed(fsutil.Resolve(dir, search.Explicit), "--config")
	}
	if path := os.Getenv(config.PathVariable); path != "" {
		return config.ReadNamed(fsutil.Resolve(dir, path), config.PathVariable)
	}
	starts := []string{dir}
	if search.Tree == nil {
		search.Tree = func() (buildtree.Tree, bool) { return buildtree.FindTree(dir) }
	}
	if tree, ok := search.Tree(); ok {
		if path := tree.Value(config.PathVariable); path != "" && !strings.HasSuffix(path, "-NOTFOUND") {
			return config.ReadNamed(fsutil.Resolve(tree.Source, path), config.PathVariable+" in the CMake cache of "+cmp.Or(tree.Dir, dir))
		}
		starts = []string{tree.Source, dir}
	}
	if search.Source != "" {
		starts = append(starts, filepath.Dir(fsutil.Resolve(dir, search.Source)))
	}
	for _, start := range starts {
		if path := config.Nearest(start, ""); path != "" {
			return config.Read(path)
		}
	}
	if path := os.Getenv(config.DefaultPathVariable); path != "" {
		return config.ReadNamed(fsutil.Resolve(dir, path), config.DefaultPathVariable)
	}
	return config.Default(), nil
}
