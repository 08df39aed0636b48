package toolchain

import (
	"cmp"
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

// errNoCopy marks a failure that installing again would not mend.
var errNoCopy = errors.New("cannot copy the toolkit out of gogpu's cache")

// workingCopies returns the folder of the copies, or "" if there can be none.
func workingCopies() string {
	if data := cache.Data(); data != "" {
		return filepath.Join(data, "copies")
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

// copiesOf returns the working copies of a version, without those of another cache's install.
func copiesOf(version gencode.Version, prefix string) (roots []string) {
	entries, _ := os.ReadDir(workingCopies())
	for _, entry := range entries {
		root := filepath.Join(workingCopies(), entry.Name())
		isCopy := strings.HasPrefix(entry.Name()+".", "cuda-"+version.String()+".") && fsutil.Exists(filepath.Join(root, sourceName))
		if source := installOf(root); isCopy && (source == "" || fsutil.Same(source, prefix)) {
			roots = append(roots, root)
		}
	}
	return roots
}

// workingCopyOf returns the toolkit that builds get in place of the given one, which is mostly that one itself.
func workingCopyOf(ctx context.Context, toolkit *Toolkit) (*Toolkit, error) {
	prefix := installOf(toolkit.Root)
	if isScript := toolkit.NVCC != nvccUnder(toolkit.Root); prefix == "" || isScript {
		return toolkit, nil
	}
	if source, _ := os.ReadFile(filepath.Join(copyOf(prefix), sourceName)); string(source) != sourceOf(prefix) {
		copied, err := updateCopy(ctx, prefix)
		if err != nil {
			return nil, err
		}
		if !copied {
			return toolkit, nil
		}
	}
	working, err := describe(ctx, nvccUnder(copyOf(prefix)))
	if err != nil {
		return nil, problem.New("%w: the nvcc in %s does not work: %w", errNoCopy, copyOf(prefix), err).
			Fix("run gogpu toolkit install %s, or set XDG_DATA_HOME to a folder whose programs may be run", toolkit.Version)
	}
	working.Source = toolkit.Source
	return working, nil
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
	root := copyOf(prefix)
	isNew := !fsutil.Exists(root)
	if err = copyInstall(prefix, root); err == nil {
		return true, nil
	}
	if isNew {
		_ = os.RemoveAll(root)
	}
	return false, problem.New("%w: %w", errNoCopy, err).
		Because("a program that looks for its libraries in the cache would stop working when that is deleted").
		Fix("make room in %s, or set XDG_DATA_HOME to a folder on the cache's disk", workingCopies())
}

// copyInstall marks the copy as gogpu's before it begins, and names the packages only when all are there.
func copyInstall(prefix, root string) error {
	mark, source := filepath.Join(root, sourceName), sourceOf(prefix)
	if err := cmp.Or(os.MkdirAll(root, 0o777), fsutil.WriteFile(mark, []byte(prefix))); err != nil {
		return err
	}
	err := fs.WalkDir(os.DirFS(prefix), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == completeName {
			return err
		}
		return copyEntry(prefix, root, name, entry)
	})
	if err != nil {
		return err
	}
	return fsutil.WriteFile(mark, []byte(source))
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
