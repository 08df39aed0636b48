package fatbin

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
)

// A region is a range of bytes that knows where it lies. Every offset and size
// that comes from a file is checked here, before anything is allocated.
type region struct {
	source       io.ReaderAt
	start, size  int64
	path, member string

	// packedAt is the offset of the compressed payload that source was unpacked from, or 0.
	packedAt int64
}

func (r region) errorf(offset int64, format string, args ...any) error {
	err := &FormatError{Path: r.path, Member: r.member, Offset: r.start + offset, Cause: fmt.Sprintf(format, args...)}
	if r.packedAt != 0 {
		err.Offset, err.Cause = r.packedAt, fmt.Sprintf("%s (at offset %d of the unpacked image)", err.Cause, err.Offset)
	}
	return err
}

// holds reports whether a range lies within the region.
func (r region) holds(offset, size uint64) bool {
	return offset <= uint64(r.size) && size <= uint64(r.size)-offset
}

// sub returns a part of the region. What names that part in the error.
func (r region) sub(offset, size uint64, what string) (region, error) {
	if offset > uint64(r.size) {
		return region{}, r.errorf(r.size, "truncated or damaged: the data ends here, %d bytes before the start of %s", offset-uint64(r.size), what)
	}
	if left := uint64(r.size) - offset; size > left {
		return region{}, r.errorf(int64(offset), "truncated or damaged: %s takes %d bytes, and only %d are left", what, size, left)
	}
	r.start, r.size = r.start+int64(offset), int64(size)
	return r, nil
}

// read returns the bytes of a part of the region.
func (r region) read(offset, size uint64, what string) ([]byte, error) {
	part, err := r.sub(offset, size, what)
	if err != nil {
		return nil, err
	}
	return part.bytes(what)
}

// head returns up to size bytes from the start.
func (r region) head(size int64) ([]byte, error) {
	return r.read(0, uint64(min(size, r.size)), "the header")
}

func (r region) bytes(what string) ([]byte, error) {
	if r.size > maxImageSize {
		return nil, r.errorf(0, "%s takes %d bytes, over the limit of %d", what, r.size, maxImageSize)
	}
	content := make([]byte, r.size)
	return content, r.fill(content, 0)
}

func (r region) fill(buffer []byte, offset int64) error {
	n, err := r.source.ReadAt(buffer, r.start+offset)
	switch {
	case n == len(buffer):
		return nil
	case errors.Is(err, io.EOF):
		return r.errorf(offset+int64(n), "the file was truncated while it was being read")
	default:
		return err
	}
}

func (r region) reader() *io.SectionReader { return io.NewSectionReader(r.source, r.start, r.size) }

// holding returns a region of the same name with other content.
func (r region) holding(content []byte) region {
	return region{source: bytes.NewReader(content), size: int64(len(content)), path: r.path, member: r.member}
}

// within returns the region as a member of whatever it was part of.
func (r region) within(name string) region {
	r.member = joinMembers(r.member, name)
	return r
}

func joinMembers(outer, inner string) string {
	if outer == "" {
		return inner
	}
	return outer + "/" + inner
}

// readAhead is enough for a few neighbouring headers, and costs little more to read than one.
const readAhead = 2048

// A window reads small, mostly ascending parts of a region with few system calls.
type window struct {
	region
	buffer []byte
	at     uint64
}

// peek returns a part of a size that the caller has bounded. It is valid until the next call.
func (w *window) peek(offset, size uint64, what string) ([]byte, error) {
	if filled := uint64(len(w.buffer)); offset >= w.at && size <= filled && offset-w.at <= filled-size {
		return w.buffer[offset-w.at:][:size], nil
	}
	if _, err := w.sub(offset, size, what); err != nil {
		return nil, err
	}
	length := int(min(size+readAhead, uint64(w.size)-offset))
	w.at, w.buffer = offset, slices.Grow(w.buffer[:0], length)[:length]
	if err := w.fill(w.buffer, int64(offset)); err != nil {
		w.buffer = nil
		return nil, err
	}
	return w.buffer[:size], nil
}

// A stringTable holds names that end in a zero byte. The names share its memory.
type stringTable string

func (t stringTable) at(offset uint64) (string, bool) {
	if offset >= uint64(len(t)) {
		return "", offset == 0
	}
	rest := string(t[offset:])
	name, _, ok := strings.Cut(rest[:min(len(rest), maxNameSize)], "\x00")
	return name, ok
}

var errIrregular = errors.New("not a regular file")

// openRegular opens a file for reading at offsets. It never waits on a FIFO or a device.
func openRegular(path string) (*os.File, region, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, region{}, &fs.PathError{Op: "open", Path: path, Err: errors.Unwrap(err)}
	}
	if !info.Mode().IsRegular() {
		return nil, region{}, &fs.PathError{Op: "open", Path: path, Err: errIrregular}
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, region{}, err
	}
	return file, region{source: file, size: info.Size(), path: path}, nil
}

// stringAt reads one string that ends in a zero byte.
func (r region) stringAt(offset uint64) (string, error) {
	left := uint64(r.size) - min(offset, uint64(r.size))
	for _, size := range []uint64{256, 4 << 10, maxNameSize} {
		chunk, err := r.read(offset, min(size, left), "a name")
		if err != nil {
			return "", err
		}
		if name, _, ok := bytes.Cut(chunk, []byte{0}); ok {
			return string(name), nil
		}
	}
	return "", r.errorf(int64(offset), "damaged: a name has no end")
}
