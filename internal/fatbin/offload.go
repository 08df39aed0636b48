package fatbin

import "strings"

// With --offload-new-driver, and for OpenMP, clang keeps device code in a run of
// records of LLVM's OffloadBinary format. Each has one image for one target.
const (
	offloadMagic      = "\x10\xff\x10\xad\x01\x00\x00\x00" // with the version
	offloadHeaderSize = 32
	offloadEntrySize  = 40
	maxOffloadStrings = 64
)

// readOffloadSection adds each cubin, PTX or fatbin of the section as a module. The
// images of one source file are alternatives, as code that is held as data is.
func (p *parser) readOffloadSection(section region, at place) error {
	d := decoderOf(section)
	for offset := uint64(0); ; {
		start, err := skipPadding(&d.window, offset)
		if err != nil || start == uint64(section.size) {
			return err
		}
		header := d.header(start, offloadHeaderSize, "an offload record")
		size := le.Uint64(header[8:])
		if !strings.HasPrefix(string(header), offloadMagic) || size < offloadHeaderSize {
			p.skip(at, ClangOffload, true)
			return d.err
		}
		record := d.sub(start, size, "an offload record")
		if d.keep(p.readOffloadRecord(record, le.Uint64(header[16:]), at)); d.err != nil {
			return d.err
		}
		offset = start + size
	}
}

func (p *parser) readOffloadRecord(record region, entryAt uint64, at place) error {
	d := decoderOf(record)
	entry := d.header(entryAt, offloadEntrySize, "an offload entry")
	pairs := d.table(le.Uint64(entry[8:]), min(le.Uint64(entry[16:]), maxOffloadStrings), 16, "the strings of an offload entry")
	for pair := range records(pairs, 16) {
		// A string that cannot be read leaves the image to speak for itself.
		key, _ := record.stringAt(le.Uint64(pair))
		if value, err := record.stringAt(le.Uint64(pair[8:])); err == nil && key == "triple" && !strings.HasPrefix(value, "nvptx") {
			return nil // another maker's GPU
		}
	}
	image := d.sub(le.Uint64(entry[24:]), le.Uint64(entry[32:]), "an offload image")
	head, err := image.head(sniffSize)
	if d.keep(err); d.err != nil {
		return d.err
	}
	first := len(p.file.Modules)
	switch sniff(head) {
	case elfSignature:
		err = p.readBare(image, at, parseCubin)
	case ptxSignature:
		err = p.readPTX(image, at)
	case fatbinSignature:
		err = p.readFatbins(image, at, false)
	case bitcodeSignature:
		p.skip(at, GPUBitcode, true)
	default:
		p.skip(at, ClangOffload, true)
	}
	if err != nil {
		return err
	}
	for _, module := range p.file.Modules[first:] {
		module.Embedded = true
	}
	return markRelocatable(p.file.Modules[first:])
}
