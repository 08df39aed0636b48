package fatbin

import (
	"bytes"
	"errors"
	"slices"

	"github.com/gogpu/gogpu/gencode"
)

// searchFatbins adds the fatbins of a host file whose structure does not say where they are.
func (p *parser) searchFatbins(content region, at place) error {
	w := &window{region: content}
	return search(content, fatbinStart, func(offset uint64) (uint64, error) { return p.addFatbinAt(w, offset, at, true) })
}

// addFatbinAt adds the fatbin at an offset, if there is one, and returns the offset
// to go on from. When strict, one that begins well and is damaged is an error.
func (p *parser) addFatbinAt(w *window, offset uint64, at place, strict bool) (uint64, error) {
	// Code that builds or reads fatbins has the same bytes as a constant, with no entry after them.
	raw, err := w.peek(offset, fatbinHeaderSize+entryHeaderSize, "a fatbin")
	if err != nil || decodeEntryHeader(raw[fatbinHeaderSize:]).version != entryVersion {
		return offset + 1, ignoreDamage(err)
	}
	module, err := p.readFatbin(w, offset)
	if err != nil {
		if !strict && p.entries <= maxEntries {
			err = ignoreDamage(err)
		}
		return offset + 1, err
	}
	return offset + uint64(module.Size()), p.add(module, at)
}

func ignoreDamage(err error) error {
	if _, damaged := errors.AsType[*FormatError](err); damaged {
		return nil
	}
	return err
}

const searchChunkSize = 64 << 10

// search calls found with the offset of each occurrence of a pattern. Found
// returns the offset to go on from.
func search(content region, pattern string, found func(offset uint64) (uint64, error)) error {
	return searchAny(content, []string{pattern}, func(_ int, offset uint64) (uint64, error) { return found(offset) })
}

// searchAny is search for several patterns, in one reading.
func searchAny(content region, patterns []string, found func(pattern int, offset uint64) (uint64, error)) error {
	size := uint64(content.size)
	overlap := uint64(len(slices.MaxFunc(patterns, func(a, b string) int { return len(a) - len(b) })) - 1)
	buffer := make([]byte, min(size, searchChunkSize))
	places := make([]uint64, len(patterns)) // where each pattern comes next, or the end of the chunk
	for next := uint64(0); next < size; {
		start, end := next, min(size, next+uint64(len(buffer)))
		chunk := buffer[:end-start]
		if err := content.fill(chunk, int64(start)); err != nil {
			return err
		}
		if end < size {
			end -= overlap // a pattern may lie across the end, so the next chunk begins before it
		}
		for first := true; next < end; first = false {
			for i, pattern := range patterns {
				if first || places[i] < next {
					places[i] = end
					if at := bytes.Index(chunk[next-start:], []byte(pattern)); at >= 0 {
						places[i] = min(end, next+uint64(at))
					}
				}
			}
			if next = slices.Min(places); next < end {
				var err error
				if next, err = found(slices.Index(places, next), next); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// contains reports whether a pattern occurs in the region.
func (r region) contains(pattern string) (found bool, err error) {
	err = search(r, pattern, func(uint64) (uint64, error) {
		found = true
		return uint64(r.size), nil
	})
	return found, err
}

// markRelocatable tells relocatable modules by their content, where no section name does.
func markRelocatable(modules []*Module) error {
	for _, module := range modules {
		for _, entry := range module.Entries {
			module.Relocatable = module.Relocatable || entry.Kind == gencode.LTO || entry.compileOnly
		}
		i := slices.IndexFunc(module.Entries, func(e Entry) bool { return e.Kind == gencode.SASS })
		if module.Relocatable || i < 0 {
			continue
		}
		code, err := module.code(i)
		if err != nil {
			return err
		}
		module.Relocatable = code.relocatable
	}
	return nil
}
