package fatbin

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/gogpu/gogpu/gencode"
)

// deviceCode is what a cubin or PTX text says about itself.
type deviceCode struct {
	image gencode.Image
	Contents
	empty       bool
	relocatable bool
}

// A file with up to so many modules and entries keeps the names in each image that it
// has unpacked. For all the modules of a large library, that would take too much memory.
const maxRememberedEntries = 256

func (m *Module) remember() {
	for _, entry := range m.Entries {
		m.remembered = append(m.remembered, sync.OnceValues(func() (deviceCode, error) { return m.readCode(entry) }))
	}
}

// code returns what an entry's payload holds. An opaque one gives the zero value.
func (m *Module) code(entry int) (deviceCode, error) {
	if m.remembered != nil {
		return m.remembered[entry]()
	}
	return m.readCode(m.Entries[entry])
}

func (m *Module) readCode(entry Entry) (deviceCode, error) {
	if entry.Opaque() {
		return deviceCode{}, nil
	}
	payload, err := m.payload(entry)
	switch {
	case err != nil:
		return deviceCode{}, err
	case entry.Kind == gencode.PTX:
		return parsePTX(payload)
	default:
		return parseCubin(payload)
	}
}

// Payload returns the unpacked cubin or PTX of an entry. PTX comes as a
// compiler takes it, without the zero bytes that end it.
func (m *Module) Payload(entry int) ([]byte, error) {
	e := m.Entries[entry]
	if e.Opaque() {
		return nil, m.content.errorf(e.PayloadOffset, "the payload of a %s entry is in a form that only NVIDIA's tools read", e.Image)
	}
	payload, err := m.payload(e)
	if err != nil {
		return nil, err
	}
	content, err := payload.bytes("a payload")
	if e.Kind == gencode.PTX {
		content = bytes.TrimRight(content, "\x00")
	}
	return content, err
}

// readImage unpacks an entry for the reader of its kind. An opaque entry gives the zero value.
func readImage[T any](m *Module, entry int, ofCubin func(*elfFile, gencode.Capability) T, ofPTX func(string) T) (none T, err error) {
	e := m.Entries[entry]
	if e.Opaque() {
		return none, nil
	}
	payload, err := m.payload(e)
	if err != nil {
		return none, err
	}
	if e.Kind == gencode.PTX {
		source, err := payload.bytes("the PTX")
		return ofPTX(string(source)), err
	}
	return examine(payload, parseELF, func(f *elfFile) T { return ofCubin(f, e.Arch.Capability) })
}

func (m *Module) payload(entry Entry) (region, error) {
	payload, err := m.content.sub(uint64(entry.PayloadOffset), uint64(entry.PayloadSize), "a payload")
	if err != nil || entry.Compression == gencode.Uncompressed {
		return payload, err
	}
	return unpack(payload, entry)
}

// readBare parses a cubin or PTX file, and adds it as a module.
func (p *parser) readBare(content region, at place, parse func(region) (deviceCode, error)) error {
	code, err := parse(content)
	if err != nil {
		return err
	}
	return p.addBare(content, at, code)
}

// addBare adds a cubin or PTX file as a module of one entry.
func (p *parser) addBare(content region, at place, code deviceCode) error {
	module := &Module{content: content, emptiness: new(emptiness), Entries: []Entry{{
		Image: code.image, Size: content.size, UnpackedSize: content.size, PayloadSize: content.size,
	}}}
	module.emptiness.once.Do(func() { module.emptiness.empty = code.empty })
	return p.add(module, at)
}

func unpack(payload region, entry Entry) (region, error) {
	if entry.UnpackedSize > freeExpansion+maxImageExpansion*payload.size {
		return region{}, payload.errorf(0, "a %s entry of %d bytes unpacks to %d, over the limit of %d times its size",
			entry.Image, payload.size, entry.UnpackedSize, maxImageExpansion)
	}
	packed, err := payload.bytes("a payload")
	if err != nil {
		return region{}, err
	}
	decode := decodeZstd
	if entry.Compression == gencode.LZ4 {
		decode = decodeLZ4
	}
	content, err := decode(packed, entry.UnpackedSize)
	if err == nil && int64(len(content)) != entry.UnpackedSize {
		err = wrongSize(uint64(len(content)), entry.UnpackedSize)
	}
	if err != nil {
		return region{}, payload.errorf(0, "damaged: the %s payload of a %s entry does not unpack: %v", entry.Compression, entry.Image, err)
	}
	unpacked := payload.holding(content)
	unpacked.packedAt = payload.start
	return unpacked, nil
}

func wrongSize(size uint64, stated int64) error {
	return fmt.Errorf("it holds %d bytes, and its header states %d", size, stated)
}

func decodeLZ4(packed []byte, size int64) ([]byte, error) {
	content := make([]byte, size)
	n, err := lz4.UncompressBlock(packed, content)
	return content[:n], err
}

// zstdDecoder is safe for concurrent use, and never writes past the buffer that it is given.
var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(maxImageSize))
})

func decodeZstd(packed []byte, size int64) ([]byte, error) {
	var frame zstd.Header
	if err := frame.Decode(packed); err != nil {
		return nil, err
	}
	if frame.HasFCS && frame.FrameContentSize != uint64(size) {
		return nil, wrongSize(frame.FrameContentSize, size)
	}
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	return decoder.DecodeAll(packed, make([]byte, 0, size))
}
