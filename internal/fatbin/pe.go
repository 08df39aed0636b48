package fatbin

import (
	"debug/pe"
	"slices"
)

// findPEHeader returns the offset of an image's COFF header.
func (f *coffFile) findPEHeader(head []byte) uint64 {
	// Any file may begin with "MZ". In an image the header follows a short DOS program.
	const farthest = 64 << 10
	if len(head) >= peOffsetAt+4 {
		offset := uint64(le.Uint32(head[peOffsetAt:]))
		if offset <= farthest && string(f.read(offset, uint64(len(peMagic)), "the PE header")) == peMagic {
			return offset + uint64(len(peMagic))
		}
	}
	f.keep(unknownFormat(f.path))
	return 0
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

func (f *coffFile) locate(address uint64, what string) uint64 {
	offset, ok := f.offsetOf(address)
	if !ok {
		f.fail(0, "damaged: %s is at address %#x, which is in no section", what, address)
	}
	return offset
}

func (f *coffFile) nameAt(address uint64) string {
	return f.stringIn(f.region, f.locate(address, "a name"))
}

// list reads the records at an address, up to one of zeros.
func (f *coffFile) list(address, recordSize uint64, limit int, what string) (list [][]byte) {
	if address == 0 {
		return nil
	}
	offset := f.locate(address, what)
	for ; len(list) <= limit; offset += recordSize {
		record := f.peek(offset, recordSize, what)
		if slices.Max(record) == 0 {
			return list
		}
		list = append(list, slices.Clone(record))
	}
	f.fail(int64(offset), "damaged: %s has no end", what)
	return nil
}

type peImport struct {
	name      string
	symbolsAt uint64
}

// imports returns the DLLs that an image loads, at its start or on first use.
func (f *coffFile) imports() (imports []peImport) {
	for _, layout := range []struct {
		directory, nameAt, symbolsAt int
		size                         uint64
	}{
		{pe.IMAGE_DIRECTORY_ENTRY_IMPORT, 12, 0, peImportSize},
		{pe.IMAGE_DIRECTORY_ENTRY_DELAY_IMPORT, 4, 16, peDelayedImportSize},
	} {
		for _, record := range f.list(f.directory(layout.directory), layout.size, maxLibraries, "the import table") {
			name := f.nameAt(uint64(le.Uint32(record[layout.nameAt:])))
			imports = append(imports, peImport{name, uint64(le.Uint32(record[layout.symbolsAt:]))})
		}
	}
	return imports
}

func (f *coffFile) imageSymbols() (symbols []symbol) {
	imported := f.importedNames()
	var total int64
	for i, address := range slices.Concat(imported, f.exportedNames()) {
		name := f.nameAt(address)
		if total += int64(len(name)); total > f.size {
			f.fail(0, "damaged: the names of its symbols overlap")
		}
		if f.err != nil {
			return nil
		}
		symbols = append(symbols, symbol{name: name, defined: i >= len(imported)})
	}
	return symbols
}

// importedNames returns the address of the name of each imported symbol.
func (f *coffFile) importedNames() (addresses []uint64) {
	width := uint64(4)
	if f.isPE32Plus() {
		width = 8
	}
	left := maxEntries
	for _, library := range f.imports() {
		list := f.list(library.symbolsAt, width, left, "a list of imported symbols")
		left -= len(list)
		for _, record := range list {
			if byNumber := record[width-1]&0x80 != 0; !byNumber {
				addresses = append(addresses, uint64(le.Uint32(record))+2) // after a hint
			}
		}
	}
	return addresses
}

// exportedNames returns the address of the name of each exported symbol.
func (f *coffFile) exportedNames() (addresses []uint64) {
	const what = "the export table"
	address := f.directory(pe.IMAGE_DIRECTORY_ENTRY_EXPORT)
	if address == 0 {
		return nil
	}
	header := f.header(f.locate(address, what), peExportSize, what)
	count, namesAt := uint64(le.Uint32(header[24:])), uint64(le.Uint32(header[32:]))
	if count == 0 {
		return nil
	}
	table := f.table(f.locate(namesAt, what), count, 4, what)
	for b := range records(table, 4) {
		addresses = append(addresses, uint64(le.Uint32(b)))
	}
	return addresses
}
