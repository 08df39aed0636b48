package fatbin

import (
	"bytes"
	"cmp"
	"debug/elf"
	"slices"

	"github.com/gogpu/gogpu/gencode"
)

// A program that uses the driver API holds its device code as plain data: an
// embedded file, a string, the output of ld -b binary. No table lists it, so it
// is found by its first bytes. A match counts only if what follows is a whole
// fatbin, or a cubin or PTX with a kernel; code that reads or writes these
// formats has the same bytes as constants.

// A span is a range of a host file.
type span struct{ start, end uint64 }

const (
	// maxQuickSearch bounds the bytes that are searched unasked in a file that has other device code.
	maxQuickSearch = 64 << 20

	// maxSearchedCode bounds the sections of machine code that are searched.
	// Data ends up in one only through a careless .incbin.
	maxSearchedCode = 4 << 20
)

func (f *hostELF) withoutData() []span {
	var spans []span
	for _, s := range f.sections {
		isTable := s.flags&elf.SHF_ALLOC == 0 || s.kind != elf.SHT_PROGBITS || s.name == ".eh_frame" || s.name == offloadSection
		isLargeCode := s.flags&elf.SHF_EXECINSTR != 0 && s.size > maxSearchedCode
		if f.stores(s) && (isTable || isLargeCode) {
			spans = append(spans, span{s.offset, s.offset + s.size})
		}
	}
	return spans
}

// excludeFromSearch notes the parts of a host file that hold no plain data: the given ones, and its modules.
func (h *hostReader) excludeFromSearch(excluded []span) {
	for _, module := range h.modules() {
		excluded = append(excluded, span{h.offsetOf(module), h.offsetOf(module) + uint64(module.Size())})
	}
	slices.SortFunc(excluded, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	excluded = append(excluded, span{uint64(h.size), uint64(h.size)})
	h.host.excluded = excluded
}

// dataParts returns the parts of the host file that are searched.
func (h *Host) dataParts() []region {
	const smallestImage = 48
	var parts []region
	var next uint64
	for _, s := range h.excluded {
		if s.start >= next+smallestImage {
			if part, err := h.content.sub(next, s.start-next, "data"); err == nil {
				parts = append(parts, part)
			}
		}
		next = max(next, s.end)
	}
	return parts
}

// Searched reports whether device code that the file holds as data is among its modules.
func (f *File) Searched() bool { return len(f.unsearched) == 0 }

// WithDataIfQuick is [File.WithData], unless the file is large and has other device code.
func (f *File) WithDataIfQuick() (*File, error) {
	var size int64
	for _, host := range f.unsearched {
		for _, part := range host.dataParts() {
			size += part.size
		}
	}
	if size > maxQuickSearch {
		for _, module := range f.Modules {
			if empty, err := module.Empty(); err != nil || !empty {
				return f, err
			}
		}
	}
	return f.WithData()
}

// WithData returns the file with the fatbins, cubins and PTX that its host code holds as
// plain data among the modules. That reads most of it. The result is valid while f is open.
func (f *File) WithData() (*File, error) {
	whole := *f
	whole.Modules, whole.unsearched = slices.Clip(f.Modules), nil
	p := &parser{file: &whole}
	for _, host := range f.unsearched {
		for _, part := range host.dataParts() {
			if err := p.searchData(part, place{member: host.member}); err != nil {
				return nil, err
			}
		}
	}
	for _, module := range whole.Modules[len(f.Modules):] {
		module.Embedded = true
		module.Relocatable = slices.ContainsFunc(module.Entries, func(e Entry) bool { return e.Kind == gencode.LTO })
	}
	return &whole, nil
}

func (p *parser) searchData(data region, at place) error {
	w := &window{region: data}
	patterns := []string{fatbinStart, elfMagic + "\x02\x01\x01", ptxStart}
	return searchAny(data, patterns, func(pattern int, offset uint64) (uint64, error) {
		if pattern == 0 {
			return p.addFatbinAt(w, offset, at, false)
		}
		rest, _ := data.sub(offset, uint64(data.size)-offset, "data")
		measure, parse := cubinSize, parseCubin
		if patterns[pattern] == ptxStart {
			measure, parse = ptxSize, parsePTX
		}
		size, err := measure(rest)
		if err != nil || size == 0 {
			return offset + 1, ignoreDamage(err)
		}
		rest.size = int64(size)
		code, err := parse(rest)
		if err != nil || len(code.Kernels) == 0 {
			return offset + 1, ignoreDamage(err)
		}
		return offset + size, p.addBare(rest, at, code)
	})
}

// cubinSize returns the size of the cubin that some data begins with, or 0.
func cubinSize(data region) (uint64, error) {
	header, err := data.read(0, elfHeaderSize, "the ELF header")
	if err != nil || elf.Machine(le.Uint16(header[18:])) != elf.EM_CUDA {
		return 0, err
	}
	f, err := parseELF(data)
	if err != nil {
		return 0, err
	}
	size := max(le.Uint64(header[40:])+uint64(len(f.sections))*elfSectionSize, le.Uint64(header[32:])+uint64(len(f.segments))*elfSegmentSize)
	for _, s := range f.sections {
		if f.stores(s) {
			size = max(size, s.offset+s.size)
		}
	}
	return size, nil
}

const ptxStart = ".version "

// ptxSize returns the size of the PTX that some data begins with, or 0. A Go or
// Rust string has no terminator, so PTX ends before the first thing that is not a statement.
func ptxSize(data region) (uint64, error) {
	for size := int64(1 << 10); ; size *= 4 {
		text, err := data.head(size)
		if err != nil {
			return 0, err
		}
		text, _, ended := bytes.Cut(text, []byte{0})
		p := newPTXParser(string(text), data)
		if p.header() != nil {
			return 0, nil //nolint:nilerr // it is other text
		}
		end := p.offset
		token := p.next()
		for ; beginsStatement(token) && p.statement(token) == nil; token = p.next() {
			end = p.offset
		}
		if ended || size >= data.size || p.offset < len(text) {
			return uint64(end), nil
		}
	}
}

func beginsStatement(token string) bool {
	return slices.Contains([]string{";", ".address_size", ".target", ".file", ".loc", ".section", ".pragma", ".alias",
		".extern", ".visible", ".weak", ".common", ".entry", ".func", ".global", ".const", ".shared", ".tex"}, token)
}
