package walk

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/walk/oci"
)

// A Root is the top of a file system. Links and library paths in an image mean
// what they would in a running container, and never lead to this machine's files.
type Root struct {
	// Member is its path below the one that was named.
	Member string

	// Image is nil for an image that was unpacked, which has lost its variables.
	Image *oci.Image

	top file
}

// A file is one of a root, of any type. None of its methods follows a link.
type file interface {
	// child returns nil if the file is no folder, or has nothing of that name.
	child(name string) file
	names() []string

	// link returns the target of a symbolic link, and "" for any other file.
	link() string
	text() string
}

// Host returns this machine's own root.
func Host() *Root { return &Root{top: diskPath("/")} }

// isSystem tells a whole system from any other folder.
func (r *Root) isSystem() bool {
	return slices.ContainsFunc([]string{"etc/ld.so.conf", "etc/ld.so.conf.d", "etc/os-release", "var/lib/dpkg/status"}, func(name string) bool {
		return find(r.top, name) != nil
	})
}

// find returns the file at a clean path, or nil. It follows no links.
func find(folder file, name string) file {
	for part := range strings.SplitSeq(name, "/") {
		if folder != nil && part != "." {
			folder = folder.child(part)
		}
	}
	return folder
}

// adopt makes r the root of the items that are not in an image within it.
func (r *Root) adopt(items []*Item) []*Item {
	for _, item := range items {
		if item.Root == nil {
			item.Root = r
		}
	}
	return append(items, &Item{opens: r})
}

// pathOf returns the absolute path of a member that is one of the root's files.
func (r *Root) pathOf(member string) string {
	return "/" + strings.TrimPrefix(strings.TrimPrefix(member, r.Member), "/")
}

// Resolve follows the links in a path, and reports whether it leads anywhere.
// Of an image's regular files, it knows the binaries only.
func (r *Root) Resolve(name string) (resolved string, exists bool) {
	parts, found := resolve(r.top, name)
	return "/" + strings.Join(parts, "/"), found != nil
}

// resolve returns the parts of the path that a name stands for, and the file there
// or nil. It looks each part up once, so that a deep path costs no more than its length.
func resolve(top file, name string) (parts []string, found file) {
	const maxLinks = 40 // as in Linux
	way := []file{top}  // the files along parts, and nil for those that are missing
	exists := true
	for links := 0; name != ""; {
		var part string
		part, name, _ = strings.Cut(name, "/")
		if part == "" || part == "." {
			continue
		}
		if part == ".." {
			parts = parts[:max(len(parts)-1, 0)]
			way = way[:len(parts)+1]
			continue
		}
		next := find(way[len(parts)], part)
		target := ""
		if next != nil {
			target = next.link()
		}
		if target == "" {
			parts, way, exists = append(parts, part), append(way, next), exists && next != nil
			continue
		}
		if links++; links > maxLinks {
			return append(parts, part), nil
		}
		if name = target + "/" + name; path.IsAbs(target) {
			parts, way = parts[:0], way[:1]
		}
	}
	if !exists {
		return parts, nil
	}
	return parts, way[len(parts)]
}

// EachFile calls visit with the last name of each file that [Root.Resolve] knows, and of each link that leads to one.
func (r *Root) EachFile(visit func(name string)) { r.eachFile(r.top, nil, visit) }

func (r *Root) eachFile(folder file, at []string, visit func(name string)) {
	for _, name := range folder.names() {
		child, way := folder.child(name), append(at, name) //nolint:gocritic // Each way is done with before the next overwrites it.
		switch {
		case child == nil, len(at) == 0 && isKernelFolder(name):
		case child.link() == "":
			visit(name)
			r.eachFile(child, way, visit)
		default:
			if _, exists := r.Resolve(strings.Join(way, "/")); exists {
				visit(name)
			}
		}
	}
}

// isKernelFolder tells the folders at the top of a system that the running kernel fills.
func isKernelFolder(name string) bool { return name == "proc" || name == "sys" || name == "dev" }

// Getenv returns a variable of the image, and reports whether it is set.
func (r *Root) Getenv(name string) (value string, set bool) {
	if r.Image == nil {
		return "", false
	}
	for _, variable := range slices.Backward(r.Image.Env) {
		if value, set = strings.CutPrefix(variable, name+"="); set {
			return value, true
		}
	}
	return "", false
}

// LibraryFolders returns the folders in which the dynamic linker looks last, in its order.
func (r *Root) LibraryFolders() []string {
	return append(r.configuredFolders("/etc/ld.so.conf", 0, map[file]bool{}), "/lib64", "/usr/lib64", "/lib", "/usr/lib")
}

const maxLinkerConfig = 64 << 10

func isLinkerConfig(name string) bool {
	return strings.HasPrefix(name, "etc/ld.so.conf") || name == "etc/os-release"
}

// configuredFolders reads ld.so.conf and the files that it includes. Each is read once, since they may include one another.
func (r *Root) configuredFolders(name string, depth int, isRead map[file]bool) []string {
	const deepest = 4
	_, config := resolve(r.top, name)
	content := "include /etc/ld.so.conf.d/*.conf" // what every distribution has there
	if config != nil && depth <= deepest && !isRead[config] {
		content, isRead[config] = config.text(), true
	} else if depth > 0 {
		return nil
	}
	var folders []string
	for line := range strings.Lines(content) {
		line, _, _ = strings.Cut(line, "#")
		line = strings.TrimSpace(line)
		pattern, includes := strings.CutPrefix(line, "include ")
		if !includes {
			if path.IsAbs(line) {
				folders = append(folders, line)
			}
			continue
		}
		if pattern = strings.TrimSpace(pattern); !path.IsAbs(pattern) {
			pattern = path.Join(path.Dir(name), pattern)
		}
		_, folder := resolve(r.top, path.Dir(pattern))
		if folder == nil {
			continue
		}
		for _, candidate := range folder.names() {
			if fits, _ := path.Match(path.Base(pattern), candidate); fits {
				folders = append(folders, r.configuredFolders(path.Dir(pattern)+"/"+candidate, depth+1, isRead)...)
			}
		}
	}
	return folders
}

// A diskPath is a file of this machine.
type diskPath string

func (d diskPath) child(name string) file {
	child := filepath.Join(string(d), name)
	if _, err := os.Lstat(child); err != nil {
		return nil
	}
	return diskPath(child)
}

func (d diskPath) link() string {
	target, _ := os.Readlink(string(d))
	return target
}

func (d diskPath) text() string {
	file, _, err := fatbin.OpenRegular(string(d))
	if err != nil {
		return ""
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, maxLinkerConfig))
	return string(content)
}

func (d diskPath) names() (names []string) {
	entries, _ := os.ReadDir(string(d))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
