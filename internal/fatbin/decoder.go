package fatbin

import (
	"iter"
	"math/bits"
	"slices"
)

// A decoder reads the tables of one file. It keeps the first error, and after that
// it reads nothing more: tables and names are empty, and headers are zeros. So code
// that follows a file's structure need not test each read. Whoever made the decoder
// must look at its error before trusting any result, as [examine] does.
type decoder struct {
	window
	err error
}

func decoderOf(content region) decoder { return decoder{window: window{region: content}} }

// examine parses a file and reads something from it. The result is zero if there is an error.
func examine[F interface{ firstError() error }, T any](content region, parse func(region) (F, error), read func(F) T) (T, error) {
	var none T
	file, err := parse(content)
	if err != nil {
		return none, err
	}
	result := read(file)
	if err := file.firstError(); err != nil {
		return none, err
	}
	return result, nil
}

func (d *decoder) firstError() error { return d.err }

// keep notes an error, unless it is nil or another came first.
func (d *decoder) keep(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *decoder) fail(offset int64, format string, args ...any) {
	d.keep(d.errorf(offset, format, args...))
}

func (d *decoder) sub(offset, size uint64, what string) region {
	part, err := d.region.sub(offset, size, what)
	if d.keep(err); d.err != nil {
		return d.holding(nil)
	}
	return part
}

func (d *decoder) read(offset, size uint64, what string) []byte {
	content, err := d.sub(offset, size, what).bytes(what)
	if d.keep(err); d.err != nil {
		return nil
	}
	return content
}

// header is read for a record of a fixed size. The result has that size even after an error.
func (d *decoder) header(offset, size uint64, what string) []byte {
	if content := d.read(offset, size, what); d.err == nil {
		return content
	}
	return make([]byte, size)
}

// peek is header for records that lie close together. The result is valid until the next call.
func (d *decoder) peek(offset, size uint64, what string) (content []byte) {
	if d.err == nil {
		content, d.err = d.window.peek(offset, size, what)
	}
	if d.err != nil {
		return make([]byte, size)
	}
	return content
}

// table reads count records.
func (d *decoder) table(offset, count, recordSize uint64, what string) []byte {
	overflow, size := bits.Mul64(count, recordSize)
	if overflow != 0 {
		d.fail(int64(min(offset, uint64(d.size))), "damaged: %s states %d records", what, count)
	}
	return d.read(offset, size, what)
}

// records yields the whole records of a table.
func records(table []byte, size int) iter.Seq[[]byte] {
	return slices.Chunk(table[:len(table)-len(table)%size], size)
}

// stringIn reads a string from a part of the file.
func (d *decoder) stringIn(part region, offset uint64) (text string) {
	if d.err == nil {
		text, d.err = part.stringAt(offset)
	}
	return text
}
