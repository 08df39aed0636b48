package walk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/walk/oci"
)

// A diskFile is something that the listing of a folder has found.
type diskFile struct {
	at   place
	path string
	kind diskKind

	// root is the unpacked image that it is in, or nil.
	root *Root

	size int64
	id   fileID

	// names are those of all its hard links, its own first.
	names []string

	// images are those of a folder that holds their parts.
	images []oci.Image

	// wanted is set when the file remains to be read. Otherwise items is all there is to say.
	wanted bool
	items  []*Item
}

type diskKind uint8

const (
	nothingToRead diskKind = iota
	regularFile
	symbolicLink
	imageLayout
)

// folder lists the named folder and looks at the first bytes of each file. The sweep
// then reads those of interest. All of this uses every core, and keeps the listing's order.
func (w *walker) folder() sweep {
	top := fsutil.RealPath(w.path)
	w.base = filepath.ToSlash(top)
	files := w.followLinks(top, w.list(place{installed: inPythonPackages(w.base + "/")}, top, nil, nil))
	w.pool.Each(len(files), func(i int) { w.glance(files[i]) })

	outer := recordsAbove(top)
	records := slices.Clone(outer)
	var wanted []*diskFile
	firsts := map[fileID]*diskFile{}
	for _, file := range files {
		records = append(records, file.items...)
		if !file.wanted {
			continue
		}
		if firsts[file.id] == nil {
			firsts[file.id], file.at = file, file.at.nth(len(wanted))
			wanted = append(wanted, file)
		}
		firsts[file.id].names = append(firsts[file.id].names, file.at.member)
	}
	// In a folder the records have been read before any binary, so what is installed need not be guessed.
	standIns := make([]*Item, len(wanted))
	for i, file := range wanted {
		standIns[i] = &Item{Member: file.at.member, otherNames: file.names[1:]}
	}
	owners := newOwners(w.base, slices.Concat(records, standIns))
	for i, file := range wanted {
		file.at.installed = owners.of(standIns[i]).installed
	}
	return func() []*Item {
		w.readAll(slices.DeleteFunc(slices.Clone(wanted), func(file *diskFile) bool { return !w.wants(file.at) }))
		items := slices.Clone(outer)
		for _, file := range files {
			file.placeItems()
			items = append(items, file.items...)
		}
		return items
	}
}

func (w *walker) readAll(files []*diskFile) {
	for _, file := range files {
		w.Progress.Total.Add(file.size)
	}
	order := largestFirst(len(files), func(i int) int64 { return files[i].size })
	w.pool.Each(len(order), func(n int) {
		file := files[order[n]]
		file.items = w.read(file)
		for _, item := range file.items {
			for _, name := range file.names {
				item.addName(file.at.member, name)
			}
		}
	})
}

// placeItems tells the file's items of the unpacked image that it is in.
func (file *diskFile) placeItems() {
	for _, item := range file.items {
		if file.root == nil || item.Root != nil || item.opens != nil {
			continue
		}
		if item.Root, item.InRoot = file.root, ""; item.Member == file.at.member {
			item.InRoot = file.root.pathOf(item.Member)
		}
	}
}

// A layout is a folder that holds the parts of images, and perhaps other files.
type layout struct {
	member string
	images []oci.Image
}

func (l *layout) hasPart(member string) bool {
	return l != nil && oci.IsPart(l.images, strings.TrimPrefix(strings.TrimPrefix(member, l.member), "/"))
}

// list returns what lies below a folder, without following links.
func (w *walker) list(at place, folder string, root *Root, within *layout) []*diskFile {
	entries, err := os.ReadDir(folder)
	if err != nil || w.ctx.Err() != nil {
		return []*diskFile{{items: w.fail(at, errors.Join(err, w.ctx.Err()))}}
	}
	has := func(name string) bool {
		_, found := slices.BinarySearchFunc(entries, name, func(e fs.DirEntry, name string) int { return strings.Compare(e.Name(), name) })
		return found
	}
	var layouts []*diskFile
	isOCILayout := has("oci-layout") && has("index.json")
	isBlob := func(e fs.DirEntry) bool { return namedByDigest(e.Name()) }
	hasManifestAndBlobs := has("manifest.json") && slices.ContainsFunc(entries, isBlob)
	if isOCILayout || hasManifestAndBlobs {
		images, err := oci.Folder(folder).Images(w.Platform)
		if err != nil {
			layouts, within = []*diskFile{{at: at, root: root, items: w.failImage(at, err)}}, &layout{member: at.member}
		} else if len(images) > 0 {
			layouts, within = []*diskFile{{at: at, path: folder, kind: imageLayout, root: root, images: images}}, &layout{at.member, images}
		}
	}
	found := make([][]*diskFile, len(entries)+1)
	mayBeSystem := has("etc") || has("var")
	if candidate := (&Root{Member: at.member, top: diskPath(folder)}); root == nil && mayBeSystem && candidate.isSystem() {
		root = candidate
		found[len(entries)] = []*diskFile{{items: root.adopt(nil)}}
	}
	at.installed = at.installed || has(condaRecords)
	var subfolders []func()
	for i, entry := range entries {
		name, inner := entry.Name(), at
		if at.installed && isSource(name) && entry.Type().IsRegular() {
			continue
		}
		inner.member, inner.installed = joinMembers(at.member, name), at.installed || inPythonPackages(name+"/")
		path := filepath.Join(folder, name)
		if at.outside != "" {
			inner.outside = path
		}
		switch {
		case within.hasPart(inner.member) || w.excludes(inner):
		case entry.IsDir() && root != nil && at.member == root.Member && isKernelFolder(name):
		case entry.IsDir():
			subfolders = append(subfolders, func() { found[i] = w.list(inner, path, root, within) })
		case entry.Type().IsRegular():
			found[i] = []*diskFile{{at: inner, path: path, kind: regularFile, root: root}}
		case entry.Type() == fs.ModeSymlink && root == nil:
			// A link in an image can only lead to something that is listed anyway.
			found[i] = []*diskFile{{at: inner, path: path, kind: symbolicLink}}
		}
	}
	w.pool.Each(len(subfolders), func(i int) { subfolders[i]() })
	return append(layouts, slices.Concat(found...)...)
}

// followLinks adds what links lead to outside the named folder. It comes last, so that a file goes by its real name if it can.
func (w *walker) followLinks(top string, files []*diskFile) []*diskFile {
	listed := []string{top}
	for i := 0; i < len(files); i++ {
		link := files[i]
		if link.kind != symbolicLink {
			continue
		}
		if target, _ := os.Readlink(link.path); filepath.IsAbs(target) {
			// The folder may be a part of an image, and then its own file is the one that is meant.
			if _, inside := resolve(diskPath(top), target); inside != nil {
				continue
			}
		}
		resolved, err := filepath.EvalSymlinks(link.path)
		var info fs.FileInfo
		if err == nil {
			info, err = os.Stat(resolved)
		}
		at := link.at
		at.outside = resolved
		switch {
		case errors.Is(err, fs.ErrPermission):
			link.items = w.fail(link.at, err)
		case err != nil && fsutil.NamesSharedLibrary(link.path):
			link.items = skip(link.at, BrokenLink, "")
		case err != nil, slices.ContainsFunc(listed, func(folder string) bool { return fsutil.Within(folder, resolved) }):
		case info.Mode().IsRegular():
			files = append(files, &diskFile{at: at, path: resolved, kind: regularFile})
		case info.IsDir() && !fsutil.Within(resolved, top):
			// A link to a folder above would bring in the named folder's neighbours.
			listed = append(listed, resolved)
			files = append(files, w.list(at, resolved, nil, nil)...)
		}
	}
	return files
}

// glance settles the many files that are of no interest.
func (w *walker) glance(file *diskFile) {
	if file.kind == imageLayout {
		file.wanted, file.id = true, fileID{path: file.path}
	}
	if file.kind != regularFile || w.ctx.Err() != nil {
		return
	}
	// The listing has shown a regular file, and the flag keeps any successor from blocking.
	handle, err := os.OpenFile(file.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		file.items = w.fail(file.at, err)
		return
	}
	defer handle.Close()
	var format format
	if format, _, file.items = w.recognise(file.at, handle); format == unknown {
		return
	}
	info, err := handle.Stat()
	if err != nil {
		file.items = w.fail(file.at, err)
		return
	}
	file.wanted, file.size, file.id = true, info.Size(), identify(file.path, info)
}

func (w *walker) read(file *diskFile) []*Item {
	if file.kind == imageLayout {
		return w.images(file.at, file.images, nil)
	}
	handle, size, err := fatbin.OpenRegular(file.path)
	if err != nil {
		return w.fail(file.at, err)
	}
	defer handle.Close()
	at := file.at
	if file.root == nil {
		at.diskPath = file.path
	}
	at.inImage = file.root != nil
	return w.file(at, io.NewSectionReader(handle, 0, size))
}

// A fileID is the same for all the names of a file. It has a path where the system has no numbers for that.
type fileID struct {
	device, inode uint64
	path          string
}
