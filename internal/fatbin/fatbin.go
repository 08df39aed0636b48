package fatbin

import (
	"bytes"
	"fmt"

	"github.com/gogpu/gogpu/gencode"
)

// readFatbins adds the fatbins that fill a section or a file.
func (p *parser) readFatbins(section region, at place, relocatable bool) error {
	w := &window{region: section}
	for offset := uint64(0); ; {
		start, err := skipPadding(w, offset)
		if err != nil || start == uint64(w.size) {
			return err
		}
		module, err := p.readFatbin(w, start)
		if err != nil {
			return err
		}
		module.Relocatable = relocatable
		if err := p.add(module, at); err != nil {
			return err
		}
		offset = start + uint64(module.Size())
	}
}

func skipPadding(w *window, offset uint64) (uint64, error) {
	for offset < uint64(w.size) {
		chunk, err := w.peek(offset, min(entryHeaderSize, uint64(w.size)-offset), "padding")
		if err != nil {
			return 0, err
		}
		rest := bytes.TrimLeft(chunk, "\x00")
		offset += uint64(len(chunk) - len(rest))
		if len(rest) > 0 {
			break
		}
	}
	return offset, nil
}

func (p *parser) readFatbin(w *window, start uint64) (*Module, error) {
	raw, err := w.peek(start, fatbinHeaderSize, "a fatbin's header")
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(raw, []byte(fatbinMagic)) {
		return nil, w.errorf(int64(start), "damaged: a fatbin should begin here, and the magic number is %#08x", le.Uint32(raw))
	}
	version, headerSize, entriesSize := le.Uint16(raw[4:]), le.Uint16(raw[6:]), le.Uint64(raw[8:])
	if headerSize < fatbinHeaderSize {
		return nil, w.errorf(int64(start), "damaged: a fatbin's header states its size as %d", headerSize)
	}
	offset := start + uint64(headerSize)
	if _, err := w.sub(offset, entriesSize, "the content of a fatbin"); err != nil {
		return nil, err
	}
	end := offset + entriesSize
	module := &Module{content: w.region, emptiness: new(emptiness)}
	module.content.start, module.content.size = w.start+int64(start), int64(end-start)
	if version != fatbinVersion {
		module.Unknown = []string{fmt.Sprintf("a fatbin of version %d", version)}
		return module, nil
	}
	if end-start <= maxTwinSize {
		whole, err := w.peek(start, end-start, "a fatbin")
		if err != nil {
			return nil, err
		}
		module.emptiness = p.twins.emptinessOf(whole)
	}
	for offset < end {
		if offset, err = module.readEntry(w, offset, end); err != nil {
			return nil, err
		}
		if err := p.count(module.content); err != nil {
			return nil, err
		}
	}
	return module, nil
}

// readEntry adds the entry at offset and returns the offset of the next.
func (m *Module) readEntry(w *window, offset, end uint64) (uint64, error) {
	left := end - offset
	if left < entryHeaderSize {
		return 0, w.errorf(int64(offset), "damaged: the last %d bytes of a fatbin are too few for an entry", left)
	}
	raw, err := w.peek(offset, entryHeaderSize, "an entry's header")
	if err != nil {
		return 0, err
	}
	header := decodeEntryHeader(raw)
	headerSize := uint64(header.headerSize)
	if headerSize < entryHeaderSize || headerSize > left || header.paddedSize > left-headerSize {
		return 0, w.errorf(int64(offset), "damaged: an entry states a header of %d bytes and a payload of %d, with %d left in its fatbin",
			headerSize, header.paddedSize, left)
	}
	next := offset + headerSize + header.paddedSize
	isForDriverAlone := header.kind == kindRelocatablePTX || header.kind == kindTileIR
	if header.version == entryVersion && isForDriverAlone {
		m.HasRelocatablePTX = m.HasRelocatablePTX || header.kind == kindRelocatablePTX
		m.HasTileIR = m.HasTileIR || header.kind == kindTileIR
		return next, nil
	}
	image, unknown := header.image()
	if unknown != "" {
		m.Unknown = append(m.Unknown, unknown)
		return next, nil
	}
	if fault := header.fault(); fault != "" {
		return 0, w.errorf(int64(offset), "%s", fault)
	}
	if raw, err = w.peek(offset, min(headerSize, readAhead), "an entry's header"); err != nil {
		return 0, err
	}
	if image.Kind == gencode.SASS {
		image.Toolkit = header.oldestToolkit(raw)
	}
	stored, unpacked := header.payloadSizes()
	inModule := w.start + int64(offset) - m.content.start
	m.Entries = append(m.Entries, Entry{
		Image: image, Offset: inModule, Size: int64(next - offset), UnpackedSize: int64(unpacked),
		PayloadOffset: inModule + int64(headerSize), PayloadSize: int64(stored), flags: header.flags,
		compileOnly: bytes.Contains(header.options(raw), []byte(compileOnlyOption)),
	})
	return next, nil
}

// image returns what the header describes, or else a description of what is unknown in it.
func (h entryHeader) image() (image gencode.Image, unknown string) {
	if h.version != entryVersion {
		return image, fmt.Sprintf("an entry of version %#x", h.version)
	}
	image.Arch.Capability = gencode.Capability(h.capability)
	switch h.kind {
	case kindSASS:
		image.Kind = gencode.SASS
	case kindLTO:
		image.Kind = gencode.LTO
	case kindPTX:
		image.Kind = gencode.PTX
		if image.ISA = (gencode.Version{Major: int(h.major), Minor: int(h.minor)}); !image.ISA.IsZero() {
			image.Toolkit = gencode.ReleaseOfISA(image.ISA)
		}
	default:
		return image, fmt.Sprintf("an entry of kind %d for architecture %d", h.kind, h.capability)
	}
	switch h.flags & (flagSpecific | flagFamily) {
	case 0:
	case flagSpecific:
		image.Arch.Variant = gencode.Specific
	case flagFamily:
		image.Arch.Variant = gencode.Family
	default:
		return image, fmt.Sprintf("a %s entry of an unknown variant (flags %#x)", image, h.flags)
	}
	switch codec := h.flags & flagAnyCodec; {
	case codec == flagLZ4:
		image.Compression = gencode.LZ4
	case codec == flagZstd:
		image.Compression = gencode.Zstd
	case codec != 0, h.compressedSize != 0 && h.unpackedSize > h.paddedSize:
		return image, fmt.Sprintf("a %s entry with an unknown compression (flags %#x)", image, h.flags)
	}
	return image, ""
}

func (h entryHeader) payloadSizes() (stored, unpacked uint64) {
	if h.flags&flagAnyCodec == 0 {
		return h.paddedSize, h.paddedSize
	}
	return uint64(h.compressedSize), h.unpackedSize
}

// The most that each codec can expand one byte to.
const (
	maxLZ4Ratio  = 255
	maxZstdRatio = 32 << 10
)

// fault says what is impossible in the header of a known kind of entry.
func (h entryHeader) fault() string {
	stored, unpacked := h.payloadSizes()
	switch {
	case h.capability < 10 || h.capability > 999:
		return fmt.Sprintf("damaged: an entry states its architecture as %d", h.capability)
	case stored == 0 || unpacked == 0:
		return "damaged: an entry has no payload"
	case stored > h.paddedSize:
		return fmt.Sprintf("damaged: an entry states %d compressed bytes in a payload of %d", stored, h.paddedSize)
	case unpacked > maxImageSize:
		return fmt.Sprintf("an entry unpacks to %d bytes, over the limit of %d", unpacked, maxImageSize)
	case unpacked > stored*maxZstdRatio, h.flags&flagLZ4 != 0 && unpacked > stored*maxLZ4Ratio:
		return fmt.Sprintf("damaged: an entry of %d bytes cannot unpack to the %d that it states", stored, unpacked)
	default:
		return ""
	}
}

// oldestToolkit returns the first release that writes a SASS entry with this
// header, or zero when CUDA 12.6 and older do.
func (h entryHeader) oldestToolkit(raw []byte) gencode.Version {
	if h.major != 1 || h.minor < newCubinABI {
		return gencode.Version{}
	}
	if _, found := findAttribute(h.attributes(raw), attributeSpecific); found || h.capability < firstNewABICapability {
		return gencode.Version{Major: 13}
	}
	return gencode.Version{Major: 12, Minor: 8}
}

// options returns the rest of a header from where its options begin.
func (h entryHeader) options(raw []byte) []byte {
	if h.optionsAt == 0 || uint64(h.optionsAt)+4 > uint64(len(raw)) {
		return nil
	}
	start := uint64(le.Uint32(raw[h.optionsAt:]))
	if start == 0 {
		return nil // CUDA 11 writes this for no options
	}
	return raw[min(start, uint64(len(raw))):]
}

// attributes returns the attributes of a SASS entry, which follow the text of its options.
func (h entryHeader) attributes(raw []byte) []byte {
	_, attributes, _ := bytes.Cut(h.options(raw), []byte{0})
	return attributes
}
