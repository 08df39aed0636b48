package fatbin

import (
	"slices"

	"github.com/pierrec/lz4/v4"
)

// Header returns the bytes that begin a fatbin whose entries have a total size.
func Header(entriesSize int64) []byte {
	return le.AppendUint64([]byte(fatbinStart), uint64(entriesSize))
}

// LZ4Entry returns a copy of an entry with its header, and with the payload packed in the
// form that every driver reads. A payload that would not shrink is stored as it is.
func (m *Module) LZ4Entry(entry int) ([]byte, error) {
	e := m.Entries[entry]
	header, err := m.header(e)
	if err != nil {
		return nil, err
	}
	payload, err := m.Payload(entry)
	if err != nil {
		return nil, err
	}
	// PTX has come without the zeros that end it.
	payload = append(payload, make([]byte, e.UnpackedSize-int64(len(payload)))...)
	packed := make([]byte, lz4.CompressBlockBound(len(payload)))
	packedSize, err := lz4.CompressBlock(payload, packed, nil)
	if err != nil {
		return nil, err
	}
	flags, unpackedSize := e.flags&^flagAnyCodec, 0
	if packedSize > 0 && packedSize < len(payload) {
		flags, unpackedSize, payload = flags|flagLZ4, len(payload), packed[:packedSize]
	} else {
		packedSize = 0
	}
	padding := make([]byte, (Alignment-len(payload)%Alignment)%Alignment)
	// These are the fields that decodeEntryHeader reads.
	le.PutUint64(header[8:], uint64(len(payload)+len(padding)))
	le.PutUint32(header[16:], uint32(packedSize))
	le.PutUint64(header[40:], flags)
	le.PutUint64(header[56:], uint64(unpackedSize))
	return slices.Concat(header, payload, padding), nil
}
