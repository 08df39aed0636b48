package buildtree

import (
	"io/fs"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/fsutil"
)

// Files yields the regular files and symbolic links below a folder. It passes over what is never a build's
// result: version control, caches, installed environments and compiler checks. skip may pick more folders.
func Files(folder string, skip func(dir string) bool) iter.Seq2[string, fs.FileInfo] {
	return func(yield func(string, fs.FileInfo) bool) {
		folder = fsutil.RealPath(folder)
		// What cannot be read was not written by this user's build.
		_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil || path == folder:
			case entry.IsDir() && holdsNoResults(path), entry.IsDir() && skip != nil && skip(path):
				return fs.SkipDir
			case entry.Type().IsRegular() || entry.Type() == fs.ModeSymlink:
				if info, err := entry.Info(); err == nil && !yield(path, info) {
					return fs.SkipAll
				}
			}
			return nil
		})
	}
}

// Probe returns the files that isOutput picks below a folder which may be huge, and none of the project's.
// It reads the nearest folders first, and gives up once it has read many names without finding an output or any other object file.
func Probe(root string, isOutput func(string, fs.FileInfo) bool) (outputs map[string]fs.FileInfo, gaveUp bool) {
	const patience = 2000
	outputs, left := map[string]fs.FileInfo{}, patience
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		if holdsNoResults(queue[0]) || isOthersWork(queue[0]) {
			continue
		}
		for entry := range entriesOf(queue[0]) {
			path := filepath.Join(queue[0], entry.Name())
			if left--; left < 0 {
				return outputs, true
			}
			if entry.IsDir() {
				queue = append(queue, path)
			} else if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && isOutput(path, info) {
				outputs[path], left = info, patience
			} else if filepath.Ext(path) == ".o" {
				left = patience
			}
		}
	}
	return outputs, false
}

// entriesOf reads no more of a folder than is used.
func entriesOf(dir string) iter.Seq[fs.DirEntry] {
	return func(yield func(fs.DirEntry) bool) {
		folder, err := os.Open(dir)
		if err != nil {
			return
		}
		defer folder.Close()
		for {
			if next, err := folder.ReadDir(1); err != nil || !yield(next[0]) {
				return
			}
		}
	}
}

// IsTracked reports whether git tracks a file.
func IsTracked(path string) bool {
	git := exec.Command("git", "--literal-pathspecs", "ls-files", "--error-unmatch", "--", filepath.Base(path))
	git.Dir = filepath.Dir(path)
	return git.Run() == nil
}

// isOthersWork reports another project or a toolkit.
func isOthersWork(dir string) bool { return holdsAny(dir, ".git", "gpu.toml", "bin/nvcc") }

func holdsAny(dir string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return fsutil.Exists(filepath.Join(dir, name)) })
}

func holdsNoResults(dir string) bool {
	caches, _ := cache.Root()
	hasKnownName := slices.Contains([]string{".git", ".hg", ".cache", ".ccache"}, filepath.Base(dir))
	hasKnownPath := slices.Contains([]string{caches, cache.Data(), os.Getenv("CCACHE_DIR"), os.Getenv("SCCACHE_DIR"), "/proc", "/sys", "/dev"}, dir)
	// The last is CMake's record of the platform, with the programs that it built for that.
	return IsScratch(dir) || hasKnownName || hasKnownPath || isSConsCache(dir) || holdsAny(dir, "pyvenv.cfg", "conda-meta", "CMakeSystem.cmake")
}

func isSConsCache(dir string) bool {
	settings := filepath.Join(dir, "config")
	if info, err := os.Stat(settings); err != nil || !info.Mode().IsRegular() || info.Size() > 100 {
		return false
	}
	content, _ := os.ReadFile(settings)
	return strings.HasPrefix(string(content), `{"prefix_len":`)
}
