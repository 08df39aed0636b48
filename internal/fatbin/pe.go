package fatbin

import (
	"debug/pe"
	"slices"
)

// findPEHeader returns the offset of an image's COFF header.
func (f *coffFile) findPEHeader(head []byte) (uint64, error) {
	// Any file may begin with "MZ". In an image the header follows a short DOS program.
	const farthest = 64 << 10
	if len(head) < peOffsetAt+4 {
		return 0, unknownFormat(f.path)
	}
	offset := uint64(le.Uint32(head[peOffsetAt:]))
	if offset > farthest {
		return 0, unknownFormat(f.path)
	}
	magic, err := f.read(offset, uint64(len(peMagic)), "the PE header")
	if err == nil && string(magic) != peMagic {
		err = unknownFormat(f.path)
	}
	return offset + uint64(len(peMagic)), err
}

func (f *coffFile) isPE32Plus() bool {
	return len(f.optionalHeader) >= 32 && le.Uint16(f.optionalHeader) == pe32PlusMagic
}

// imageBase is 0 for a 32-bit image, for which no current toolkit builds.
func (f *coffFile) imageBase() uint64 {
	if !f.isPE32Plus() {
		return 0
	}
	return le.Uint64(f.optionalHeader[24:])
}

// directory returns the address of one of an image's tables, or 0.
func (f *coffFile) directory(index int) uint64 {
	at := 96 + 8*index
	if f.isPE32Plus() {
		at += 16
	}
	if at+8 > len(f.optionalHeader) {
		return 0
	}
	address := uint64(le.Uint32(f.optionalHeader[at:]))
	// A file of debug information keeps the addresses and drops the contents.
	if slices.ContainsFunc(f.sections, func(s coffSection) bool { return s.size == 0 && address-s.address < s.sizeInMemory }) {
		return 0
	}
	return address
}

// offsetOf finds an address, counted from the image's base, in the file.
func (f *coffFile) offsetOf(address uint64) (uint64, bool) {
	for _, s := range f.sections {
		if address >= s.address && address-s.address < s.size {
			return s.offset + address - s.address, true
		}
	}
	return 0, false
}

func (f *coffFile) locate(address uint64, what string) (uint64, error) {
	offset, ok := f.offsetOf(address)
	if !ok {
		return 0, f.errorf(0, "damaged: %s is at address %#x, which is in no section", what, address)
	}
	return offset, nil
}

func (f *coffFile) nameAt(address uint64) (string, error) {
	offset, err := f.locate(address, "a name")
	if err != nil {
		return "", err
	}
	return f.stringAt(offset)
}

// list reads the records at an address, up to one of zeros.
func (f *coffFile) list(address, recordSize uint64, limit int, what string) ([][]byte, error) {
	if address == 0 {
		return nil, nil
	}
	offset, err := f.locate(address, what)
	if err != nil {
		return nil, err
	}
	var list [][]byte
	for w := (&window{region: f.region}); len(list) <= limit; offset += recordSize {
		record, err := w.peek(offset, recordSize, what)
		if err != nil || slices.Max(record) == 0 {
			return list, err
		}
		list = append(list, slices.Clone(record))
	}
	return nil, f.errorf(int64(offset), "damaged: %s has no end", what)
}

type peImport struct {
	name      string
	symbolsAt uint64
}

// imports returns the DLLs that an image loads, at its start or on first use.
func (f *coffFile) imports() ([]peImport, error) {
	var imports []peImport
	for _, layout := range []struct {
		directory, nameAt, symbolsAt int
		size                         uint64
	}{
		{pe.IMAGE_DIRECTORY_ENTRY_IMPORT, 12, 0, peImportSize},
		{pe.IMAGE_DIRECTORY_ENTRY_DELAY_IMPORT, 4, 16, peDelayedImportSize},
	} {
		list, err := f.list(f.directory(layout.directory), layout.size, maxLibraries, "the import table")
		if err != nil {
			return nil, err
		}
		for _, record := range list {
			name, err := f.nameAt(uint64(le.Uint32(record[layout.nameAt:])))
			if err != nil {
				return nil, err
			}
			imports = append(imports, peImport{name, uint64(le.Uint32(record[layout.symbolsAt:]))})
		}
	}
	return imports, nil
}

func (f *coffFile) imageSymbols() ([]symbol, error) {
	imported, err := f.importedNames()
	if err != nil {
		return nil, err
	}
	exported, err := f.exportedNames()
	if err != nil {
		return nil, err
	}
	var symbols []symbol
	var total int64
	for i, address := range slices.Concat(imported, exported) {
		name, err := f.nameAt(address)
		if err != nil {
			return nil, err
		}
		if total += int64(len(name)); total > f.size {
			return nil, f.errorf(0, "damaged: the names of its symbols overlap")
		}
		symbols = append(symbols, symbol{name: name, defined: i >= len(imported)})
	}
	return symbols, nil
}

// importedNames returns the address of the name of each imported symbol.
func (f *coffFile) importedNames() (addresses []uint64, err error) {
	width := uint64(4)
	if f.isPE32Plus() {
		width = 8
	}
	imports, err := f.imports()
	if err != nil {
		return nil, err
	}
	left := maxEntries
	for _, library := range imports {
		list, err := f.list(library.symbolsAt, width, left, "a list of imported symbols")
		if err != nil {
			return nil, err
		}
		left -= len(list)
		for _, record := range list {
			if byNumber := record[width-1]&0x80 != 0; !byNumber {
				addresses = append(addresses, uint64(le.Uint32(record))+2) // after a hint
			}
		}
	}
	return addresses, nil
}

// exportedNames returns the address of the name of each exported symbol.
func (f *coffFile) exportedNames() (addresses []uint64, err error) {
	const what = "the export table"
	address := f.directory(pe.IMAGE_DIRECTORY_ENTRY_EXPORT)
	if address == 0 {
		return nil, nil
	}
	offset, err := f.locate(address, what)
	if err != nil {
		return nil, err
	}
	header, err := f.read(offset, peExportSize, what)
	if err != nil || le.Uint32(header[24:]) == 0 {
		return nil, err
	}
	if offset, err = f.locate(uint64(le.Uint32(header[32:])), what); err != nil {
		return nil, err
	}
	table, err := f.table(offset, uint64(le.Uint32(header[24:])), 4, what)
	for b := range records(table, 4) {
		addresses = append(addresses, uint64(le.Uint32(b)))
	}
	return addresses, err
}
