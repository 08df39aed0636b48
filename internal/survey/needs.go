package survey

import (
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/cudalib"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
	"github.com/gogpu/gogpu/internal/walk"
)

// A container gets the driver from its host, and every other library from its image.
// A library counts wherever it lies there: Python packages load theirs by path,
// before the dynamic linker would look. A program cannot, so it gets a warning.

// findLacks notes the CUDA libraries that each file of an image needs, and that the image does not have.
func (c *collection) findLacks() {
	type library struct {
		root *walk.Root
		name string
	}
	has, searched := map[library]bool{}, map[*walk.Root]bool{}
	builds := map[library][]platform{}
	files := lists.Filter(c.members, func(m *member) bool { return m.format != "" && m.item.Root != nil && m.item.InRoot != "" })
	for _, m := range files {
		for _, name := range namesOfLibrary(strings.ToLower(m.name())) {
			builds[library{m.item.Root, name}] = append(builds[library{m.item.Root, name}], m.platform)
		}
	}
	for _, m := range lists.Filter(files, (*member).needsLibraries) {
		for _, name := range lists.Filter(m.links.needed, cudalib.MustBeInstalled) {
			wanted := library{m.item.Root, strings.ToLower(name[strings.LastIndexByte(name, '/')+1:])}
			if len(builds[wanted]) == 0 && !searched[wanted.root] {
				// It may be there as a link, or among what --exclude left out.
				searched[wanted.root] = true
				wanted.root.EachFile(func(file string) {
					for _, name := range namesOfLibrary(strings.ToLower(file)) {
						has[library{wanted.root, name}] = true
					}
				})
			}
			// The dynamic linker passes over a build for another processor.
			suitsFile := func(build platform) bool { return !build.hasOtherProcessor(m.platform) }
			isThereUnread := len(builds[wanted]) == 0 && has[wanted]
			if !isThereUnread && !slices.ContainsFunc(builds[wanted], suitsFile) {
				m.lacks = append(m.lacks, name)
			} else if m.format == fatbin.Program && !isOnSearchPath(m, name) {
				m.offPath = append(m.offPath, name)
			}
		}
	}
}

func (m *member) needsLibraries() bool { return m.links != nil && len(m.links.needed) > 0 }

func isOnSearchPath(m *member, library string) bool {
	m.links.placeIn(m.item.Root, m.item.InRoot)
	return need{library, m.links}.find(walk.Host().LibraryFolders) != ""
}

// namesOfLibrary returns those by which a file may be needed: libcublas.so.12.9.1 is needed as libcublas.so.12.
func namesOfLibrary(file string) []string {
	names := []string{file}
	for strings.Contains(file, ".so.") {
		file = file[:strings.LastIndexByte(file, '.')]
		names = append(names, file)
	}
	return names
}

// lackEffect fails a file that cannot be loaded for want of a library.
func (c *collection) lackEffect(m *member, h host) effect {
	switch {
	case len(m.lacks) > 0:
	case len(m.offPath) > 0:
		// The image's entry point may set a path, or ldconfig may have been told of the folder.
		return warning(verdict.OffSearchPath, " may not start: the image has %s, but not in a folder of its run path, LD_LIBRARY_PATH or ld.so.conf", text.And(m.offPath))
	default:
		return effect{}
	}
	// CuPy has a binding for cuDNN, and ONNX Runtime one for TensorRT. Each works without.
	isBinding := m.Modules == 0 && m.format == fatbin.SharedLibrary && m.packageChooses() && c.codeOf[m.packageKey()] != nil
	if isBinding && lists.All(m.lacks, cudalib.IsAddOn) {
		return warning(verdict.LacksAddOn, " cannot be loaded, since the image lacks %s; it has no device code, and is taken to be optional", text.And(m.lacks))
	}
	v := failure(h.judged, 0, "add "+text.And(m.lacks)+" to the image; the container runtime brings the driver alone",
		"it needs "+m.lacks[0]+", which the image lacks")
	// Each has a cause of its own, so that a baseline can tell which are new.
	for _, name := range m.lacks[1:] {
		v.Causes = append(v.Causes, verdict.Cause{Text: "it needs " + name, Remedy: verdict.Remedy{Action: verdict.Arrange}})
	}
	return effect{fault: &v}
}
