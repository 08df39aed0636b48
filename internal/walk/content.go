package walk

import (
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
	"github.com/pierrec/lz4/v4"

	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/problem"
)

// A job is the part of the work on a member that no longer needs the member's
// stream, so that the reader of an archive can hand it over and go on.
type job func() []*Item

// file walks content on disk.
func (w *walker) file(at place, content *io.SectionReader) []*Item {
	head, err := readHead(fromStart(content))
	if err != nil {
		return w.fail(at, err)
	}
	read := int64(0)
	defer func() { w.Progress.Done.Add(content.Size() - read) }()
	format := sniff(w.nameOf(at), head)
	switch format {
	case binary:
		return w.binary(at, content)
	case zipFormat:
		at.budget = newBudget(content.Size(), freeZipExpansion)
		return w.zip(at, content)
	}
	at.budget = newBudget(content.Size(), freeStreamExpansion)
	if format == sifFormat || format == squashFormat {
		return w.squashed(at, format, content)
	}
	if format == tarFormat && beginsSavedImage(fromStart(content)) {
		// Its layers report their own progress.
		w.Progress.Total.Add(-content.Size())
		read = content.Size()
		return w.savedImages(at, content)
	}
	return finish(w.stream(at, meter{content, func(n int64) error {
		read += n
		w.Progress.Done.Add(n)
		return w.ctx.Err()
	}}, content.Size()))
}

func finish(items []*Item, rest job) []*Item {
	if rest != nil {
		return rest()
	}
	return items
}

// nameOf returns the name that tells what a file is meant to be.
func (w *walker) nameOf(at place) string {
	if at.member == "" {
		return w.path
	}
	return at.member
}

// stream walks content that can be read only once. It returns the items, or else the job that will.
func (w *walker) stream(at place, content io.Reader, size int64) ([]*Item, job) {
	format, head, items := w.recognise(at, content)
	if format == unknown {
		return items, nil
	}
	return w.open(at, format, io.MultiReader(bytes.NewReader(head), content), size)
}

// recognise reads the first bytes of some content, and tells its format. If that is unknown
// there is nothing more to read, and the items are all that there is to say: a record, a fault or nothing.
func (w *walker) recognise(at place, content io.Reader) (format, []byte, []*Item) {
	if parse := recordParser(at.member); parse != nil {
		return unknown, nil, readRecord(at.member, parse, content)
	}
	head, err := readHead(content)
	if err != nil {
		return unknown, nil, w.fail(at, err)
	}
	if format := sniff(w.nameOf(at), head); format != unknown {
		return format, head, nil
	}
	return unknown, nil, w.stranger(at, head)
}

func (w *walker) open(at place, format format, content io.Reader, size int64) ([]*Item, job) {
	switch {
	case format == binary:
		return w.spooled(at, content, size, maxBinarySize, w.binary)
	case at.depth >= maxNesting:
		return w.fail(at, errTooDeep()), nil
	case format == zipFormat && size > maxBinarySize && at.inImage:
		// Model weights come as such files, and copying them would take long.
		return skip(at, UnknownArchive, "a zip file of over 4 GiB within an image"), nil
	case format == zipFormat:
		return w.spooled(at, content, size, maxOnDisk, w.zip)
	case format == sifFormat || format == squashFormat:
		return w.spooled(at, content, size, maxOnDisk, func(at place, file *io.SectionReader) []*Item { return w.squashed(at, format, file) })
	case format.isCompression():
		return w.compressed(at, format, content)
	case format != tarFormat && format != debFormat:
		return skip(at, UnknownArchive, string(format)), nil
	default:
		return w.archive(at, format, content), nil
	}
}

func (w *walker) spooled(at place, stream io.Reader, size, limit int64, walk func(place, *io.SectionReader) []*Item) ([]*Item, job) {
	content, release, err := w.spools.spool(stream, size, limit)
	if err != nil {
		return w.fail(at, err), nil
	}
	return nil, func() []*Item {
		defer release()
		return walk(at, content)
	}
}

func (w *walker) binary(at place, content *io.SectionReader) []*Item {
	if w.ctx.Err() != nil {
		return nil
	}
	if item := w.revisits[at.trail]; item != nil {
		w.visitBinary(item, at, content)
		return nil
	}
	item := at.item()
	if w.visitBinary(item, at, content); errors.Is(item.Err, fatbin.ErrUnknownFormat) {
		head, _ := readHead(fromStart(content))
		return w.stranger(at, head)
	}
	return []*Item{item}
}

// visitBinary hands a binary to the visitor, or else sets the item's error.
func (w *walker) visitBinary(item *Item, at place, content *io.SectionReader) {
	file, err := fatbin.Read(content, fatbin.Location{Path: w.path, Member: item.Member, DiskPath: at.diskPath})
	if item.Err = err; err == nil {
		item.trail, item.hasCode = at.trail, len(file.Modules) > 0 || len(file.Unread) > 0
		w.visit(item, file, content)
	}
}

// fromStart returns a reader with a position of its own.
func fromStart(content *io.SectionReader) *io.SectionReader {
	return io.NewSectionReader(content, 0, content.Size())
}

// stranger passes over content of an unknown format, unless its name says that it should have a known one.
func (w *walker) stranger(at place, head []byte) []*Item {
	if namedLikeArchive(at.member) {
		return w.fail(at, errors.New("it is named like an archive, and does not begin like one"))
	}
	item := at.item()
	if item.Err = fatbin.CheckName(fatbin.Location{Path: w.path, Member: at.member}, head); item.Err == nil {
		return nil
	}
	return []*Item{item}
}

// compressed looks at the first bytes within a compressed stream. Most such
// files are documents or data, and are not unpacked any further.
func (w *walker) compressed(at place, format format, content io.Reader) ([]*Item, job) {
	name := w.nameOf(at)
	unpacked, release, err := decompress(format, content, at.budget)
	if err != nil {
		return w.fail(at, err), nil
	}
	defer release()
	head, err := readHead(unpacked)
	if err != nil {
		return w.fail(at, err), nil
	}
	if format = sniff(strings.TrimSuffix(name, path.Ext(name)), head); format == unknown {
		return nil, nil
	}
	if format != tarFormat {
		at.depth++
	}
	at.diskPath = ""
	return w.open(at, format, io.MultiReader(bytes.NewReader(head), unpacked), -1)
}

func decompress(format format, content io.Reader, b *budget) (unpacked io.Reader, release func(), err error) {
	release = func() {}
	switch format {
	case gzipFormat:
		unpacked, err = gzip.NewReader(content)
	case zstdFormat:
		// With more concurrency, the decoder would still read the stream after it was closed.
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(content, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderLowmem(false)); err == nil {
			unpacked, release = decoder, decoder.Close
		}
	case xzFormat:
		unpacked, err = xz.NewReader(content, maxWindow)
	case bzip2Format:
		unpacked = bzip2.NewReader(content)
	default:
		unpacked = lz4.NewReader(content)
	}
	return meter{unpacked, b.spend}, release, err
}

func skip(at place, reason Skip, detail string) []*Item {
	item := at.item()
	item.Skipped, item.Detail = reason, detail
	return []*Item{item}
}

// fail reports why an archive, or a member of one, could not be read.
func (w *walker) fail(at place, err error) []*Item {
	const nowhere = -1
	item := at.item()
	_, isLocal := errors.AsType[localError](err)
	_, isUnreadable := errors.AsType[*fs.PathError](err)
	_, isLimit := errors.AsType[limitError](err)
	switch {
	case isLocal:
		item.Err = problem.New("%s: unpacking %q: %w", w.path, at.member, err).Fix("set TMPDIR to a folder with room for it")
	case isUnreadable:
		item.Err = err
	case isLimit:
		item.Err = w.damage(at, nowhere, "%v", err)
	default:
		item.Err = w.damage(at, nowhere, "truncated or damaged: it does not unpack: %v", err)
		item.unpackFault = err
	}
	return []*Item{item}
}

func (w *walker) damage(at place, offset int64, format string, args ...any) error {
	return &fatbin.FormatError{Path: w.path, Member: at.member, Offset: offset, Cause: fmt.Sprintf(format, args...)}
}
