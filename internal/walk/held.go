package walk

import (
	"bytes"
	"io"
	"path"
	"strings"

	"github.com/gogpu/gogpu/internal/walk/oci"
)

// heldParts keeps what may be parts of an OCI layout in the midst of a tar file, as
// when a release folder was packed. Only the archive's end shows whether they are.
type heldParts struct {
	index    tarIndex
	parts    []heldPart
	releases []func()
}

type heldPart struct {
	at   place
	name string

	// items are those of the part's entry, and are filled in at the end.
	items *[]*Item
}

// layoutAround returns the folder of the OCI layout that a file is named like a part of.
func layoutAround(name string) (folder string, isPart bool) {
	for _, levels := range [...]int{1, 3} {
		folder = above(name, levels)
		if inside := strings.TrimPrefix(name[len(folder):], "/"); oci.IsLayoutPart(inside) && recordParser(name) == nil {
			return folder, true
		}
	}
	return "", false
}

// hold returns the items of a part's entry.
func (w *walker) hold(held *heldParts, at place, name string, member Member) *[]*Item {
	if path.Base(name) == "index.json" {
		// Many things have this name, and the first bytes tell nearly all of them from an image's.
		const enough = 4 << 10
		head, _ := io.ReadAll(io.LimitReader(member.Content, enough))
		if !bytes.Contains(head, []byte(`"manifests"`)) {
			return nil
		}
		member.Content = io.MultiReader(bytes.NewReader(head), member.Content)
	}
	content, release, err := w.spools.spool(member.Content, member.Size, maxOnDisk)
	if err != nil {
		return new(w.fail(at, err))
	}
	if held.index.files == nil {
		held.index.files = map[string]*io.SectionReader{}
	}
	part := heldPart{at, name, new([]*Item)}
	held.index.files[name], held.parts, held.releases = content, append(held.parts, part), append(held.releases, release)
	return part.items
}

func (h *heldParts) release() {
	for _, release := range h.releases {
		release()
	}
}

// walkHeld gives the items of each layout to its file oci-layout, and walks the other parts as the plain files that they are.
func (w *walker) walkHeld(archive place, held *heldParts) {
	for _, part := range held.parts {
		folder, _ := layoutAround(part.name)
		has := func(name string) bool { return held.index.files[path.Join(folder, name)] != nil }
		switch content := held.index.files[part.name]; {
		case !w.wants(part.at):
		case !has("oci-layout") || !has("index.json"):
			*part.items = finish(w.stream(part.at, fromStart(content), content.Size()))
		case path.Base(part.name) == "oci-layout":
			images, err := oci.Layout(func(name string) (io.ReadCloser, int64, error) {
				return held.index.open(path.Join(folder, name))
			}).Images(w.Platform)
			part.at.member = joinMembers(archive.member, folder)
			*part.items = w.images(part.at, images, err)
		}
	}
}
