package fatbin

import (
	"bytes"
	"strings"
)

// A Label is the text in an entry's header.
type Label struct {
	// Identifier is the name of the source file, where that is recorded.
	Identifier string

	// Options are those that a driver gives its assembler with PTX.
	Options []string
}

// Label reads an entry's header.
func (m *Module) Label(entry int) (label Label, err error) {
	const identifierAt = 32
	e := m.Entries[entry]
	if e.PayloadOffset-e.Offset <= entryHeaderSize {
		return label, nil
	}
	raw, err := m.header(e)
	if err != nil {
		return label, err
	}
	if start, size := uint64(le.Uint32(raw[identifierAt:])), uint64(le.Uint32(raw[identifierAt+4:])); start+size <= uint64(len(raw)) {
		label.Identifier = string(raw[start : start+size])
	}
	options, _, _ := bytes.Cut(decodeEntryHeader(raw).options(raw), []byte{0})
	label.Options = strings.Fields(string(options))
	return label, nil
}

func (m *Module) header(e Entry) ([]byte, error) {
	return m.content.read(uint64(e.Offset), uint64(e.PayloadOffset-e.Offset), "an entry's header")
}

// Debug reports whether the entry was compiled with -G.
func (e Entry) Debug() bool { return e.flags&flagDebug != 0 }
