package gobuild

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/gobuild/glue"
	"github.com/gogpu/gogpu/internal/gocmd"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
)

// usualLibDir is where a user without gogpu most likely has CUDA's libraries.
const usualLibDir = "/usr/local/cuda/lib64"

// packSyso makes a package's .syso and returns its link flags. The file is an
// archive, which Go hands to the host linker as it is. So it can carry the static
// CUDA runtime for users without a toolkit, and gives way to gogpu build's objects.
func (c *compiler) packSyso(ctx context.Context, a *artifact, tasks []*task) (path, ldflags string, err error) {
	ar, err := gocmd.Split(c.env.AR)
	if err != nil {
		return "", "", err
	}
	if path, err = c.guard.ScratchPath(filepath.Base(a.path)); err != nil {
		return "", "", err
	}
	dir := filepath.Dir(path)
	var libs, packed []string
	for i, t := range tasks {
		if err := fsutil.Copy(t.object.Path, filepath.Join(dir, fmt.Sprintf("kernel%d.o", i))); err != nil {
			return "", "", err
		}
		libs = append(libs, t.set.Libs...)
		if t.source == "" {
			packed = append(packed, "cudadevrt")
		}
	}
	if c.needsSharedRuntime() || glue.ReadPackage(filepath.Dir(a.path)).SharedRuntime || slices.Contains(libs, "cudart") {
		libs = append(libs, "cudart")
	} else {
		packed = append(packed, "cudart_static")
	}
	for _, lib := range packed {
		if err := runAR(ctx, ar, dir, "x", c.staticLibrary(lib)); err != nil {
			return "", "", err
		}
	}
	members, err := os.ReadDir(dir)
	if err != nil {
		return "", "", err
	}
	args := append([]string{"qcsD", filepath.Base(a.path)}, lists.Map(members, os.DirEntry.Name)...)
	return path, sysoFlags(text.Distinct(libs)), runAR(ctx, ar, dir, args...)
}

func sysoFlags(libs []string) string {
	if len(libs) == 0 {
		return systemLibs
	}
	return fmt.Sprintf("-L%s -l%s %s", usualLibDir, strings.Join(libs, " -l"), systemLibs)
}

// staticLibrary finds an archive of the toolkit. A distribution keeps those in the system's folder.
func (c *compiler) staticLibrary(name string) string {
	system, _ := filepath.Glob("/usr/lib/*-linux-gnu")
	return cmp.Or(findArchive(name, slices.Concat(c.toolkit.LibDirs, system)...), "lib"+name+".a")
}
