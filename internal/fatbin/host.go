package fatbin

import "slices"

// A Host is one object, program or library of host code.
type Host struct {
	content region
	member  string // of the archive that holds it
	coff    bool

	// mayHoldRuntime is false if its headers rule out a static CUDA runtime.
	mayHoldRuntime bool

	// excluded are the parts that hold no plain data, in order, with an empty one at the end.
	excluded []span
}

// Size returns the bytes of the whole object, program or library.
func (h *Host) Size() int64 { return h.content.size }

// globalSymbols returns the symbols that the host file defines for others, or takes from them.
func (h *Host) globalSymbols() ([]symbol, error) {
	if h.coff {
		return examine(h.content, parseCOFF, (*coffFile).globalSymbols)
	}
	return examine(h.content, parseHostELF, (*hostELF).globalSymbols)
}

// A hostReader adds the modules of an ELF or COFF file to those of a parser. Offsets count from the start of that file.
type hostReader struct {
	*decoder
	parser *parser
	host   *Host
	at     place

	// first is the index of the host file's first module among the parser's.
	first int

	// follow takes the sorted offsets of pointers, and returns the offsets that they point to.
	follow func(pointers []uint64) []uint64
}

func (p *parser) beginHost(d *decoder, follow func([]uint64) []uint64, at place) *hostReader {
	host := &Host{content: d.region, member: at.member}
	p.file.hosts = append(p.file.hosts, host)
	return &hostReader{decoder: d, parser: p, host: host, at: at, first: len(p.file.Modules), follow: follow}
}

func (h *hostReader) modules() []*Module { return h.parser.file.Modules[h.first:] }

func (h *hostReader) offsetOf(module *Module) uint64 { return uint64(module.content.start - h.start) }

// A deviceSection is a part of a host file that holds fatbins or their wrappers.
type deviceSection struct {
	name         string
	offset, size uint64
}

func deviceSectionNames() []string {
	return []string{LinkedSection, RelocatableSection, WrapperSection}
}

func (h *hostReader) readDeviceSections(sections []deviceSection) {
	var total uint64
	for _, s := range sections {
		content := h.sub(s.offset, s.size, "section "+s.name)
		if total += s.size; total > uint64(h.size) {
			h.keep(content.errorf(0, "damaged: section %s overlaps another", s.name))
			return
		}
		if s.name != WrapperSection {
			h.keep(h.parser.readFatbins(content, h.at, s.name == RelocatableSection))
		}
	}
	h.readWrappers(sections)
}

// readWrappers compares the modules that have been read with what the host code registers.
func (h *hostReader) readWrappers(sections []deviceSection) {
	all, deviceLinks := h.findWrappers(sections)
	if len(all) == 0 {
		return
	}
	h.parser.file.hasWrappers = true
	if len(all) > len(h.modules()) {
		h.readStrays(h.follow(all))
	}
	// The output of a device link looks like any module. Only its wrapper differs.
	var linked []uint64
	if len(deviceLinks) > 0 {
		linked = sortedSet(h.follow(deviceLinks))
	}
	for _, module := range h.modules() {
		module.Host = h.host
		_, module.DeviceLinked = slices.BinarySearch(linked, h.offsetOf(module))
	}
}

// BeginsWrapper reports whether eight bytes are the magic number and a known version of a wrapper.
func BeginsWrapper(word []byte) bool {
	version := le.Uint32(word[len(wrapperMagic):])
	isKnown := version == wrapperVersion || version == deviceLinkVersion
	return isKnown && string(word[:len(wrapperMagic)]) == wrapperMagic
}

// findWrappers returns the sorted offsets of the pointers in all wrappers, and in those of device links.
func (h *hostReader) findWrappers(sections []deviceSection) (all, deviceLinks []uint64) {
	for _, s := range sections {
		if s.name != WrapperSection {
			continue
		}
		w := &window{region: h.sub(s.offset, s.size, "section "+s.name)}
		h.keep(search(w.region, wrapperMagic, func(offset uint64) (uint64, error) {
			wrapper, err := w.peek(offset, wrapperSize, "a wrapper")
			if err != nil || !BeginsWrapper(wrapper) {
				return offset + 1, ignoreDamage(err)
			}
			pointer := s.offset + offset + wrapperPointerAt
			if all = append(all, pointer); le.Uint32(wrapper[len(wrapperMagic):]) == deviceLinkVersion {
				deviceLinks = append(deviceLinks, pointer)
			}
			if len(all) > maxEntries {
				return 0, w.errorf(int64(offset), "the file is over the limit of %d modules and entries", maxEntries)
			}
			return offset + 1, nil
		}))
	}
	slices.Sort(all)
	slices.Sort(deviceLinks)
	return all, deviceLinks
}

// readStrays adds the registered fatbins that no device section held. A linker
// script may have moved them to another section; otherwise they were overwritten.
func (h *hostReader) readStrays(registered []uint64) {
	known := map[uint64]bool{}
	for _, module := range h.modules() {
		known[h.offsetOf(module)] = true
	}
	firstStray := len(h.modules())
	for _, offset := range registered {
		if known[offset] || h.err != nil {
			continue
		}
		known[offset] = true
		module, err := h.parser.readFatbin(&h.window, offset)
		if h.keep(err); err == nil {
			h.keep(h.parser.add(module, h.at))
		}
	}
	if h.err == nil {
		h.err = markRelocatable(h.modules()[firstStray:])
	}
}
