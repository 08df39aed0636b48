package walk

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"iter"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/gogpu/gogpu/internal/walk/oci"
)

// An entry is what is kept of a member of a tar file, once its content has gone by.
type entry struct {
	name string // clean, and relative to the archive's top
	kind MemberKind

	// text is the target of a link, or the content of a file of the dynamic linker's.
	text string

	// items is nil for a file that is of no interest. A job may fill it until the archive ends.
	items *[]*Item
}

// archive walks a tar file or a Debian package.
func (w *walker) archive(at place, format format, content io.Reader) []*Item {
	if format == tarFormat {
		const firstHeaders = 8 << 10
		buffered := bufio.NewReaderSize(content, firstHeaders)
		head, err := buffered.Peek(firstHeaders)
		if err != nil && len(head) == 0 {
			return w.fail(at, err)
		}
		// Peek forgets the error that it returns, and the stream would then seem to end well.
		if content = buffered; err != nil {
			content = io.MultiReader(bytes.NewReader(head), failingReader{err})
		}
		if beginsSavedImage(bytes.NewReader(head)) {
			return finish(w.spooled(at, content, -1, maxOnDisk, w.savedImages))
		}
	}
	return w.plainArchive(at, format, content, nil)
}

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }

// plainArchive walks the files of an archive, apart from the parts of the images that it holds.
func (w *walker) plainArchive(at place, format format, content io.Reader, images []oci.Image) []*Item {
	entries, err := w.entries(at, format, content, images)
	files := newTree(at.budget)
	err = cmp.Or(files.add(entries), err)
	items := w.remaining(at, files)
	if err != nil {
		return append(items, w.fail(at, err)...)
	}
	if root := (&Root{Member: at.member, top: files.top}); root.isSystem() {
		return root.adopt(items)
	}
	return items
}

// entries reads an archive to the end of its stream, where checksums and digests are checked.
func (w *walker) entries(at place, format format, content io.Reader, images []oci.Image) ([]entry, error) {
	ahead := newReadAhead(content)
	defer ahead.close()
	entries, err := w.takeMembers(at, members(format, ahead), images)
	if err == nil {
		_, err = io.Copy(io.Discard, ahead)
	}
	return entries, err
}

// takeMembers walks each member as it goes by, and returns when all work on them is done.
func (w *walker) takeMembers(at place, all iter.Seq2[Member, error], images []oci.Image) ([]entry, error) {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	var held heldParts
	defer held.release()

	var entries []entry
	condaPrefix := "none"
	for member, err := range all {
		if err == nil {
			err = cmp.Or(at.budget.addMember(member.Name, member.Link), w.ctx.Err())
		}
		if err != nil {
			if n := len(entries); n > 0 && entries[n-1].items != nil && !errors.Is(err, errNoEnd) {
				// If the stream broke within the last member, that member's error is this same fault, and is not reported twice.
				jobs.Wait()
				*entries[n-1].items = slices.DeleteFunc(*entries[n-1].items, func(item *Item) bool { return item.Err != nil })
			}
			return entries, err
		}
		e := entry{name: cleanName(member.Name), kind: member.Kind, text: member.Link}
		if prefix, _, ok := strings.Cut("/"+e.name, "/"+condaRecords+"/"); ok {
			condaPrefix = prefix + "/"
		}
		inner := at.within(e.name).nth(len(entries))
		inner.installed = inner.installed || strings.HasPrefix("/"+e.name, condaPrefix)
		_, mayBeOfLayout := layoutAround(e.name)
		switch {
		case member.Kind != RegularFile:
		case images != nil && oci.IsPart(images, e.name):
		case mayBeOfLayout:
			e.items = w.hold(&held, inner, e.name, member)
		case !w.wants(inner):
		case isLinkerConfig(e.name):
			text, _ := io.ReadAll(io.LimitReader(member.Content, maxLinkerConfig))
			e.text = string(text)
		case inner.installed && isSource(e.name):
		case namedLikeArchive(e.name) && w.excludes(inner):
			// Any other file is read even if it is excluded, since a later hard link may give it a name that is not.
		default:
			e.items = w.start(&jobs, inner, member)
		}
		entries = append(entries, e)
	}
	w.walkHeld(at, &held)
	return entries, nil
}

// start takes in a member's content, and leaves the rest of the work to another core if one is free.
func (w *walker) start(jobs *sync.WaitGroup, at place, member Member) *[]*Item {
	var items []*Item
	rest := job(func() []*Item { return finish(w.stream(at, member.Content, member.Size)) })
	if !member.Lasting || member.Size <= chunkSize {
		if items, rest = w.stream(at, member.Content, member.Size); rest == nil && len(items) == 0 {
			return nil
		}
	}
	if work := func() { items = finish(items, rest) }; rest != nil && !w.pool.TryGo(jobs, work) {
		work()
	}
	return &items
}

// remaining returns the items of the files that a tree still has. A file with several names goes by the first.
func (w *walker) remaining(at place, files *tree) []*Item {
	var items []*Item
	firstNames := map[*entry]string{}
	for name, e := range files.all() {
		// A record counts even where it is excluded, so that leaving out a folder changes no other file's verdict.
		isRecord := slices.ContainsFunc(*e.items, func(item *Item) bool { return item.record != nil })
		if !isRecord && w.excludes(at.within(name)) {
			continue
		}
		member := joinMembers(at.member, name)
		if firstNames[e] == "" {
			firstNames[e] = member
			for _, item := range *e.items {
				if item.Member == joinMembers(at.member, e.name) && item.Root == nil {
					item.Member, item.InRoot = member, "/"+name
				} else if item.Root == nil {
					item.InRoot = "" // a member of an archive is not a file of this tree
				}
			}
			items = append(items, *e.items...)
		}
		for _, item := range *e.items {
			item.addName(firstNames[e], member)
		}
	}
	return items
}

// cleanName keeps a name below the archive's top, as tar does.
func cleanName(name string) string { return strings.TrimPrefix(path.Clean("/"+name), "/") }
