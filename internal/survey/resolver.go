package survey

import (
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cudalib"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
	"github.com/gogpu/gogpu/internal/walk"
)

// A need is a shared library that a file names.
type need struct {
	name string
	by   *dependent
}

// A dependent is a file whose libraries are looked for.
type dependent struct {
	name      string
	windows   bool
	processor fatbin.Processor

	// path is on this machine, or else within root. It is empty for a member of a wheel.
	path string
	root *walk.Root

	needed     []string
	searchPath []string
	hasRunpath bool

	// cuDNN is the file's base name if it is the library that opens cuDNN's parts, and else empty.
	cuDNN string

	// parent is the file that needs this one, or nil.
	parent *dependent
}

// newDependent returns nil for a file that needs no library.
func newDependent(file *fatbin.File, parent *dependent) *dependent {
	d := dependent{name: file.Path, windows: file.OS == gencode.Windows, processor: file.Processor, path: file.Path, parent: parent,
		needed: file.Needed, searchPath: file.SearchPath, hasRunpath: file.HasRunpath}
	name := baseName(file.Path, file.Member)
	if file.Format == fatbin.SharedLibrary && len(file.Modules) <= 1 && cudalib.FirstCuDNNPart(name) != "" {
		d.cuDNN = name
	} else if len(file.Needed) == 0 {
		return nil
	}
	if file.Member != "" {
		d.name, d.path = verdict.Name(file.Path, file.Member), filepath.Join(file.Path, file.Member)
	}
	return &d
}

// placeIn settles where a member lies, which the walk knows only when it has ended.
func (d *dependent) placeIn(root *walk.Root, inRoot string) {
	if root != nil {
		d.root, d.path = root, inRoot
	} else if _, err := os.Stat(d.path); err != nil {
		d.path = ""
	}
}

func (d *dependent) needs() []need {
	if d == nil {
		return nil
	}
	needs := lists.Map(d.needed, func(name string) need { return need{name, d} })
	return append(needs, d.cuDNNParts()...)
}

// cuDNNParts returns the libraries that libcudnn opens at run time, and that hold
// all its kernels. They lie beside it. If none does, the usual search must find one.
func (d *dependent) cuDNNParts() []need {
	if d.cuDNN == "" {
		return nil
	}
	first := []need{{cudalib.FirstCuDNNPart(d.cuDNN), d}}
	if d.path == "" || d.root != nil {
		return first
	}
	resolved, _ := filepath.EvalSymlinks(d.path)
	beside := *d
	beside.searchPath = append([]string{filepath.Dir(resolved)}, d.searchPath...)
	var parts []need
	entries, _ := os.ReadDir(filepath.Dir(resolved))
	for _, entry := range entries {
		if cudalib.IsCuDNNPart(entry.Name(), d.cuDNN) {
			parts = append(parts, need{entry.Name(), &beside})
		}
	}
	if len(parts) == 0 {
		return first
	}
	return parts
}

func (d *dependent) pathVariable() string {
	if d.windows {
		return "PATH"
	}
	return "LD_LIBRARY_PATH"
}

// runsHere reports whether this machine is of the file's kind, and so has its system libraries.
func (d *dependent) runsHere() bool {
	here := map[string]fatbin.Processor{"amd64": fatbin.X86_64, "arm64": fatbin.ARM64}[runtime.GOARCH]
	return runtime.GOOS == "linux" && !d.windows && d.path != "" && d.root == nil && d.processor == here
}

// origin is the folder that $ORIGIN stands for. A program's links are
// resolved, and a library's are not.
func (d *dependent) origin() string {
	if d.root != nil {
		return path.Dir(d.path)
	}
	if resolved, err := filepath.EvalSymlinks(d.path); err == nil && d.parent == nil {
		return filepath.Dir(resolved)
	}
	return filepath.Dir(d.path)
}

func (d *dependent) ownFolders() []string {
	if d.path == "" {
		return nil
	}
	return lists.Map(d.searchPath, strings.NewReplacer("${ORIGIN}", d.origin(), "$ORIGIN", d.origin()).Replace)
}

// folders returns the places that precede the system's, in the dynamic linker's order.
func (d *dependent) folders() []string {
	environment := filepath.SplitList(os.Getenv(d.pathVariable()))
	if d.root != nil {
		variable, _ := d.root.Getenv(d.pathVariable())
		environment = strings.Split(variable, ":")
	}
	if d.windows {
		return append([]string{d.origin()}, environment...)
	}
	if d.hasRunpath {
		return append(environment, d.ownFolders()...)
	}
	// The older RPATH beats the environment, and serves indirect needs too.
	var folders []string
	for file := d; file != nil; file = file.parent {
		if !file.hasRunpath {
			folders = append(folders, file.ownFolders()...)
		}
	}
	return append(folders, environment...)
}

// find returns the path at which the dynamic linker would find a library, or "". It runs
// nothing. For a file of an image it looks in that image only, and not in this system's folders.
func (n need) find(systemFolders func() []string) string {
	root := n.by.root
	folders := n.by.folders()
	switch {
	case strings.Contains(n.name, "/"):
		folders = []string{""}
	case root != nil:
		folders = slices.Concat(folders, root.LibraryFolders())
	default:
		folders = slices.Concat(folders, systemFolders())
	}
	for _, folder := range folders {
		if root != nil {
			if resolved, exists := root.Resolve(path.Join(folder, n.name)); exists {
				return resolved
			}
		} else if candidate := filepath.Join(folder, n.name); suits(candidate, n.by.processor) {
			return candidate
		}
	}
	return ""
}

// suits passes over a library for another processor, and takes a damaged one so that it is reported.
func suits(path string, processor fatbin.Processor) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := fatbin.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	return file.Processor == processor || file.Processor == "" || processor == ""
}
