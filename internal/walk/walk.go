// Package walk finds the binaries in whatever a user names: one file, a folder,
// a wheel, a tar file, a package or a container image, nested in any order.
//
// The walk makes one sweep, on all cores. A file on disk is read where it lies.
// A binary inside an archive is unpacked into memory or a nameless temporary
// file, handed to the visitor, and dropped, so an image of any size needs room
// for a few binaries only. Names from archives are shown and compared, and are
// never used as paths on this machine.
//
// One sweep has a price: a binary is visited before the walk knows whether a
// later layer of its image deletes it, or which package owns it. So the visitor
// only learns an [Item]'s name, and whether it is installed; revisit.go says how.
// When the walk ends, [Listing.Items] holds the items that count, in a fixed
// order and complete, and the caller throws away what it learnt about the others.
//
// Whatever could hold device code and was not read becomes an Item too, with an
// error or the reason why it was skipped.
package walk

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/parallel"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/walk/oci"
)

// Options says how to walk.
type Options struct {
	// Exclude holds patterns for the files and folders to leave out, at any depth. With a
	// slash in front, one matches at the top only. It may also begin with the named path.
	Exclude []string

	// Registry and Squash need libraries that programs should not have to link.
	// When one is nil, what it would read is skipped as [NoReader].
	Registry Registry
	Squash   SquashReader

	// Platform chooses among the builds of an image, as in "linux/arm64".
	Platform string

	// Progress is kept up to date, unless it is nil.
	Progress *Progress
}

// A Registry finds the image for a platform under a reference such as example.com/model:v3.
type Registry interface {
	Pull(ctx context.Context, reference, platform string) (oci.Image, error)
}

// Progress counts the work done, and may be read during a walk. Total grows as more work is found.
type Progress struct{ Done, Total atomic.Int64 } // in bytes, as stored

// A Visitor is called for each binary, from several goroutines at once. The
// file and its content are valid during the call only.
type Visitor func(item *Item, file *fatbin.File, content *io.SectionReader)

// A Listing is what a walk found.
type Listing struct {
	// Single is set when the path is one binary, and not a collection of files.
	Single bool

	Items []*Item

	// Roots are the images, packed or unpacked, among the items.
	Roots []*Root

	// Excluded counts the files and folders that Options.Exclude left out.
	Excluded int
}

// An Item is a binary that was visited, or something that could not be read.
type Item struct {
	// Member is the path below the one that was named, with forward slashes.
	// It runs through archives as if they were folders.
	Member string

	// Installed is set when a record that pip, conda or dpkg wrote on installing
	// lists the file, or the archive that it is in. A package that was merely
	// unpacked has no such record. For a file with device code, it is final at the visit.
	Installed bool

	// Outside is the file's real path, if a link led out of the named folder to it.
	Outside string

	// Package is the file's owner, or nil. Root is the image that it is in, or
	// nil, and InRoot is its absolute path there. These are set after the visit.
	Package *Package
	Root    *Root
	InRoot  string

	// Skipped says why the item was not read, and is otherwise empty. Detail may say more.
	Skipped Skip
	Detail  string

	// Err says that the item is damaged, over a limit or unreadable.
	Err error

	// Package records and roots travel as items until the walk ends.
	record *record
	opens  *Root

	// otherNames are the hard links of the file, and holders all names of the archives around it.
	otherNames, holders []string

	// trail is the [place.trail] of a visited binary, and hasCode says whether the binary may hold device code.
	trail   string
	hasCode bool

	// unpackFault is the cause of Err, if that is about an archive that does not unpack.
	unpackFault error
}

// addName notes a further name of the file that was read as member.
// That file is the item itself, or an archive that holds the item.
func (item *Item) addName(member, name string) {
	if item.Member != member {
		item.holders = append(item.holders, name)
	} else if name != member {
		item.otherNames = append(item.otherNames, name)
	}
}

// A Skip is a reason why something was not read.
type Skip string

// The reasons.
const (
	NoReader       Skip = "archive_not_opened" // the command would have opened it
	UnknownArchive Skip = "unknown_archive"    // gogpu does not read its format
	DamagedArchive Skip = "damaged_archive"    // test data in a package, as a rule
	BrokenLink     Skip = "broken_link"
)

// A walker holds what all the goroutines of one walk share.
type walker struct {
	Options
	ctx   context.Context
	path  string
	visit Visitor

	pool     parallel.Pool
	spools   spooler
	excluded atomic.Int64

	// base is the named folder's real path, and is empty for anything else.
	base string

	// During a second sweep, revisits holds the items to visit by their trails, and wanted the trails that lead there.
	revisits map[string]*Item
	wanted   map[string]bool
}

// A place says where some content was found.
type place struct {
	member  string
	outside string

	// installed is a guess until the records have been read.
	installed bool

	// trail counts out the way to the content, as in "/0/2/17". Names would not do, since an archive may repeat one.
	trail string

	// diskPath lets a thin archive reach its members. It is empty inside archives and images.
	diskPath string

	// depth counts the archives around the content, and budget is that of the outermost.
	depth  int
	budget *budget

	// inImage is set in the layers of an image, and builtWithAPT if its history shows that.
	inImage, builtWithAPT bool
}

func (p place) item() *Item {
	return &Item{Member: p.member, Installed: p.installed, Outside: p.outside}
}

// within returns the place of a member of the archive at p.
func (p place) within(name string) place {
	p.installed = p.installed || looksInstalled(name, p)
	p.member, p.diskPath = joinMembers(p.member, name), ""
	p.depth++
	return p
}

// nth returns the place of the nth file, image, layer or member at p.
func (p place) nth(n int) place {
	p.trail += "/" + strconv.Itoa(n)
	return p
}

func joinMembers(outer, inner string) string {
	if outer == "" || inner == "" {
		return outer + inner
	}
	return outer + "/" + inner
}

// A sweep reads all that was named, and returns the items. It can be made again.
type sweep func() []*Item

// Path visits the binaries at a path. It goes on after anything that it cannot read.
func Path(ctx context.Context, path string, options Options, visit Visitor) *Listing {
	if options.Progress == nil {
		options.Progress = new(Progress)
	}
	w := &walker{Options: options, ctx: ctx, path: path, visit: visit, pool: parallel.NewPool(runtime.GOMAXPROCS(0))}
	listing := new(Listing)
	var read sweep
	if IsReference(path) {
		read = w.registry(strings.TrimPrefix(path, registryPrefix))
	} else if info, err := os.Stat(path); err == nil && info.IsDir() {
		read = w.folder()
	} else {
		read = func() (items []*Item) {
			items, listing.Single = w.namedFile()
			return items
		}
	}
	items := read()
	listing.Excluded = int(w.excluded.Load())
	items = w.settle(items, read)
	if err := ctx.Err(); err != nil {
		items = []*Item{{Err: err}}
	}
	for _, item := range items {
		if item.opens != nil {
			listing.Roots = append(listing.Roots, item.opens)
		}
	}
	listing.Items = slices.DeleteFunc(items, func(item *Item) bool { return item.record != nil || item.opens != nil })
	return listing
}

// namedFile is stricter than the walk of a folder, since the user expects something of this very file.
func (w *walker) namedFile() (items []*Item, single bool) {
	at := place{diskPath: w.path}
	handle, size, err := fatbin.OpenRegular(w.path)
	if errors.Is(err, fs.ErrNotExist) {
		return []*Item{{Err: adviseOnMissing(w.path, err)}}, true
	} else if err != nil {
		return w.fail(at, err), true
	}
	defer handle.Close()
	content := io.NewSectionReader(handle, 0, size)
	head, err := readHead(fromStart(content))
	if err != nil {
		return w.fail(at, err), true
	}
	if format := sniff(w.path, head); format != binary && format != unknown {
		w.Progress.Total.Add(size)
		return w.file(at, content), false
	}
	item := at.item()
	file, err := fatbin.Read(content, fatbin.Location{Path: w.path, DiskPath: w.path})
	switch {
	case errors.Is(err, fatbin.ErrUnknownFormat) && len(head) == 0:
		item.Err = w.damage(at, 0, "truncated: the file is empty")
	case errors.Is(err, fatbin.ErrUnknownFormat):
		// The file may be a binary whose first bytes are damaged, so the message shows them.
		item.Err = problem.New("%w", err).Because("at offset 0 it has %q", head[:min(len(head), 16)])
	case err != nil:
		item.Err = err
	default:
		w.visit(item, file, content)
	}
	return []*Item{item}, true
}
