package buildexec

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/fsutil"
)

// A symbolic link may lead to the build's outputs, as "build -> /scratch/x" does, or to a toolkit, a
// data set or old releases. So the search looks only behind the links that the build names. There it
// takes only what was compiled from the project's sources, and gives up when it meets none of that.

// followLinks adds the outputs behind the links to the files of the build's folders.
func (s *search) followLinks(links []string, files map[string]fs.FileInfo) {
	s.linked = map[string]string{}
	if links = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(links))), s.leadsToNoOutputs); len(links) == 0 {
		return
	}
	for _, link := range links {
		// The end of a name may be computed, as in build-$(ARCH).
		if start := regexp.MustCompile(`\pL+`).FindString(filepath.Base(link)); !strings.Contains(s.buildWords(), start) {
			continue
		}
		root := fsutil.RealPath(link)
		outputs, gaveUp := buildtree.Probe(root, func(path string, info fs.FileInfo) bool {
			if s.entries[path].Built {
				return true
			}
			return isBinary(path, info) && s.isMostlyFromSources(path)
		})
		if gaveUp {
			s.unsearched = append(s.unsearched, link)
		}
		for path := range outputs {
			s.linked[path] = filepath.Join(link, strings.TrimPrefix(path, root))
		}
		maps.Copy(files, outputs)
	}
}

// nameOf returns the path by which the build knows a file.
func (s *search) nameOf(path string) string {
	return cmp.Or(s.linked[path], path)
}

func (s *search) leadsToNoOutputs(link string) bool {
	// No build writes to a read-only folder, such as one in Nix's store. Bazel's links are searched in their own way.
	info, err := os.Stat(link)
	if err != nil || !info.IsDir() || info.Mode()&0o200 == 0 || strings.HasPrefix(filepath.Base(link), "bazel-") {
		return true
	}
	root := fsutil.RealPath(link)
	return slices.ContainsFunc(s.searched(), func(folder string) bool {
		isVendors := fsutil.Within(folder, link) && isVendored(folder, link+string(filepath.Separator))
		return isVendors || fsutil.Within(folder, root) || fsutil.Within(root, folder)
	})
}
