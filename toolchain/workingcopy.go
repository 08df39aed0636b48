package toolchain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/problem"
)

// An install lies in gogpu's cache, which people and CI jobs keep, share and delete. Build
// systems write a toolkit's folders into run paths, so a program would stop working with the
// cache gone. Builds are therefore given a working copy among the user's data, made of hard
// links where that is possible. They never learn the install's own path.

// sourceName is the file in a working copy that names its install, and then the packages which that had.
const sourceName = ".gogpu-source"

// errNoCopy stops a search, which would otherwise go on to another compiler.
var errNoCopy = errors.New("cannot copy the toolkit out of gogpu's cache")

// workingCopies returns the folder of the copies, or "" if there can be none.
func workingCopies() string {
	if data := cache.Data(); data != "" {
		return filepath.Join(data, "toolkits")
	}
	return ""
}

// installOf returns the install that a toolkit's root is, or is a copy of. It returns "" for any other toolkit.
func installOf(root string) string {
	if source, err := os.ReadFile(filepath.Join(root, sourceName)); err == nil {
		root, _, _ = strings.Cut(string(source), "\x00")
	}
	if !fsutil.Exists(filepath.Join(root, completeName)) {
		return ""
	}
	return root
}

// copyOf returns the place of an install's copy. It is named for the full release, since
// two caches may hold different releases of one version.
func copyOf(prefix string) string {
	release, _ := os.ReadFile(filepath.Join(prefix, completeName))
	return filepath.Join(workingCopies(), "cuda-"+filepath.Base(strings.TrimSpace(string(release))))
}

// copiesOf returns the working copies of every release of a version.
func copiesOf(version gencode.Version) (roots []string) {
	entries, _ := os.ReadDir(workingCopies())
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name()+".", "cuda-"+version.String()+".") {
			roots = append(roots, filepath.Join(workingCopies(), entry.Name()))
		}
	}
	return roots
}

// workingNVCC returns the nvcc that builds get in place of the given one.
func workingNVCC(ctx context.Context, nvcc string) (string, error) {
	root := filepath.Dir(filepath.Dir(nvcc))
	prefix := installOf(root)
	if prefix == "" || nvcc != nvccUnder(root) {
		return nvcc, nil
	}
	source, _ := os.ReadFile(filepath.Join(copyOf(prefix), sourceName))
	if string(source) != sourceOf(prefix) {
		if copied, err := updateCopy(ctx, prefix); !copied {
			return nvcc, err
		}
	}
	return fsutil.RealPath(nvccUnder(copyOf(prefix))), nil
}

// sourceOf changes when conda adds or updates a package.
func sourceOf(prefix string) string {
	packages, _ := fs.Glob(os.DirFS(prefix), "conda-meta/*.json")
	return fsutil.RealPath(prefix) + "\x00" + cache.Key(packages...)
}

// updateCopy adds to an install's copy whatever it lacks. It removes nothing, since a program may need an
// older library. A user with nowhere to write gets no copy and no error, as most programs need no run path.
func updateCopy(ctx context.Context, prefix string) (copied bool, err error) {
	lock, err := lockInstalls(ctx, workingCopies(), io.Discard)
	if err != nil {
		return false, ctx.Err()
	}
	defer lock.Close()
	prefix = fsutil.RealPath(prefix)
	root, source := copyOf(prefix), sourceOf(prefix)
	isNew := !fsutil.Exists(root)
	err = fs.WalkDir(os.DirFS(prefix), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == completeName {
			return err
		}
		return copyEntry(prefix, root, name, entry)
	})
	if err == nil {
		err = fsutil.WriteFile(filepath.Join(root, sourceName), []byte(source))
	}
	if err == nil {
		return true, nil
	}
	if isNew {
		_ = os.RemoveAll(root)
	}
	return false, problem.New("%w: %w", errNoCopy, err).
		Because("a program that looks for its libraries in the cache would stop working when that is deleted").
		Fix("make room in %s, or set XDG_DATA_HOME to a folder on the cache's disk", workingCopies())
}

// copyEntry renames a draft, so that a running build or program never meets half a file.
func copyEntry(prefix, root, name string, entry fs.DirEntry) error {
	from, to := filepath.Join(prefix, name), filepath.Join(root, name)
	if entry.IsDir() {
		return os.MkdirAll(to, 0o777)
	}
	info, err := entry.Info()
	if err != nil {
		return err
	}
	if old, err := os.Lstat(to); err == nil && old.Size() == info.Size() && old.ModTime().Equal(info.ModTime()) {
		return nil
	}
	draft := filepath.Join(root, ".gogpu-draft")
	_ = os.Remove(draft)
	if target, notLink := os.Readlink(from); notLink == nil {
		if resolved := fsutil.RealPath(target); filepath.IsAbs(target) && fsutil.Within(prefix, resolved) {
			target = root + strings.TrimPrefix(resolved, prefix)
		}
		err = os.Symlink(target, draft)
	} else if os.Link(from, draft) != nil {
		err = errors.Join(fsutil.Copy(from, draft), os.Chmod(draft, info.Mode()), os.Chtimes(draft, info.ModTime(), info.ModTime()))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return os.Rename(draft, to)
}
