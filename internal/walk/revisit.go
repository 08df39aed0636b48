package walk

import (
	"fmt"
	"path"
	"strings"
)

// An installed file is judged otherwise than the user's own, so the visitor must
// know which it has. A folder's records are read before its binaries. But in an
// archive a record may come after the file, or in another layer, and keeping
// every binary until then would take as much room as the unpacked image.
//
// So in an archive the walk goes by where a file lies, which is nearly always
// right. If the records then say otherwise of a file with device code, a second
// sweep visits that file as a new item, and the first visit never reaches the
// listing. That sweep opens only the layers and archives that hold such files. A
// wrong guess therefore costs time, and never changes an answer.

// looksInstalled guesses from a member's name whether a record will list it.
func looksInstalled(name string, archive place) bool {
	// uv installs hard links to its cache, and an image has the content under the name that comes first.
	inUVCache := strings.Contains(name, "/archive-v0/")
	inDebianLibraries := strings.HasPrefix(name, "usr/lib/") && strings.Contains(name, "-linux-gnu/")
	inToolkit := archive.builtWithAPT && strings.HasPrefix(name, "usr/local/cuda")
	// A conda package has site-packages too, and is not installed for that.
	inCondaPackage := strings.HasPrefix(path.Base(archive.member), "pkg-")
	if inPythonPackages(name) {
		return !inCondaPackage
	}
	return archive.inImage && (inUVCache || inDebianLibraries || inToolkit)
}

func inPythonPackages(member string) bool {
	return strings.Contains(member, "site-packages/") || strings.Contains(member, "dist-packages/")
}

// wants reports whether the present sweep has anything to visit at a place.
func (w *walker) wants(at place) bool { return w.wanted == nil || w.wanted[at.trail] }

// settle completes the items of the first sweep, now that all records have been read.
func (w *walker) settle(items []*Item, again sweep) []*Item {
	owners := newOwners(w.base, items)
	revisits := map[string]*Item{}
	for i, item := range items {
		if item.record != nil || item.opens != nil {
			continue
		}
		claim := owners.of(item)
		if item.hasCode && item.Installed != claim.installed {
			second := *item
			second.Err = fmt.Errorf("%s(%s) could not be read a second time", w.path, item.Member)
			item, items[i], revisits[item.trail] = &second, &second, &second
		}
		item.accept(claim)
	}
	if len(revisits) == 0 {
		return items
	}
	w.revisits, w.wanted = revisits, map[string]bool{}
	for trail := range revisits {
		for ; trail != ""; trail = above(trail, 1) {
			w.wanted[trail] = true
		}
	}
	// The second sweep can meet a new fault, such as a lost connection. Faults that the first has reported are not repeated.
	faults := map[string]bool{}
	for _, item := range items {
		if item.Err != nil || item.unpackFault != nil {
			faults[item.Member] = true
		}
	}
	for _, item := range again() {
		if item.Err != nil && !faults[item.Member] {
			items = append(items, item)
		}
	}
	return items
}

func (item *Item) accept(c claim) {
	item.Package, item.Installed = c.owner, c.installed
	if c.name != "" && c.name != item.Member {
		if item.Member = c.name; item.Root != nil && item.InRoot != "" {
			item.InRoot = item.Root.pathOf(c.name)
		}
	}
	if item.unpackFault != nil && (item.Installed || item.Root != nil) {
		// Packages ship broken archives to test with, and no program loads kernels from those.
		item.Skipped, item.Detail, item.Err = DamagedArchive, item.unpackFault.Error(), nil
	}
}
