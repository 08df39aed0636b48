package fatbin

import (
	"cmp"
	"debug/pe"
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/gencode"
)

// A coffFile is a Windows object, or a PE image: a program or a DLL.
type coffFile struct {
	decoder
	format   Format
	machine  uint16
	sections []coffSection

	symbolsAt, symbolCount, symbolSize uint64
	names                              stringTable

	optionalHeader []byte // of an image
}

type coffSection struct {
	name                           string
	address, offset, size          uint64
	sizeInMemory                   uint64 // of an image
	relocationsAt, relocationCount uint64
}

// isCOFFObject looks at several fields, since an object has no magic number.
func isCOFFObject(head []byte) bool {
	const arm64EC = 0xa641
	machines := []uint16{pe.IMAGE_FILE_MACHINE_AMD64, pe.IMAGE_FILE_MACHINE_ARM64, arm64EC, pe.IMAGE_FILE_MACHINE_I386, pe.IMAGE_FILE_MACHINE_ARMNT}
	return len(head) > coffHeaderSize && slices.Contains(machines, le.Uint16(head)) &&
		le.Uint16(head[2:]) > 0 && le.Uint16(head[16:]) == 0 && strings.IndexByte("./_", head[coffHeaderSize]) >= 0
}

func isBigObject(head []byte) bool {
	return len(head) >= 28 && string(head[:4]) == msvcAnonymousMagic && string(head[12:28]) == bigObjectClass
}

func parseCOFF(content region) (*coffFile, error) {
	f := &coffFile{decoder: decoderOf(content), format: Object, symbolSize: coffSymbolSize}
	tableAt, count := f.readHeader()
	table := f.table(tableAt, count, coffSectionSize, "the section table")
	f.readNames()
	for b := range records(table, coffSectionSize) {
		s := coffSection{
			name: f.sectionName(b[:coffNameSize]), address: uint64(le.Uint32(b[12:])), size: uint64(le.Uint32(b[16:])),
			offset: uint64(le.Uint32(b[20:])), relocationsAt: uint64(le.Uint32(b[24:])), relocationCount: uint64(le.Uint16(b[32:])),
		}
		if s.offset == 0 { // uninitialised data
			s.size = 0
		}
		if f.content(s); f.err != nil { // it must lie within the file
			break
		}
		if s.sizeInMemory = uint64(le.Uint32(b[8:])); f.format != Object && s.sizeInMemory != 0 {
			s.size = min(s.size, s.sizeInMemory) // the rest is padding
		}
		f.sections = append(f.sections, s)
	}
	return f, f.err
}

func (f *coffFile) readHeader() (sectionsAt, sectionCount uint64) {
	head := f.read(0, uint64(min(sniffSize, f.size)), "the header")
	if isBigObject(head) {
		header := f.header(0, bigObjectHeaderSize, "the COFF header")
		f.symbolsAt, f.symbolCount, f.symbolSize = uint64(le.Uint32(header[48:])), uint64(le.Uint32(header[52:])), bigObjectSymbolSize
		f.machine = le.Uint16(header[6:])
		return bigObjectHeaderSize, uint64(le.Uint32(header[44:]))
	}
	var offset uint64
	if !isCOFFObject(head) {
		offset, f.format = f.findPEHeader(head), Program
	}
	header := f.header(offset, coffHeaderSize, "the COFF header")
	f.symbolsAt, f.symbolCount = uint64(le.Uint32(header[8:])), uint64(le.Uint32(header[12:]))
	f.machine = le.Uint16(header)
	if f.format == Program && le.Uint16(header[18:])&pe.IMAGE_FILE_DLL != 0 {
		f.format = SharedLibrary
	}
	f.optionalHeader = f.read(offset+coffHeaderSize, uint64(le.Uint16(header[16:])), "the PE header")
	return offset + coffHeaderSize + uint64(len(f.optionalHeader)), uint64(le.Uint16(header[2:]))
}

// readNames reads the table of long names, which follows the symbols.
func (f *coffFile) readNames() {
	if f.symbolsAt == 0 || f.format != Object {
		return
	}
	const what = "the table of names"
	offset := f.symbolsAt + f.symbolCount*f.symbolSize
	size := le.Uint32(f.header(offset, 4, what))
	f.names = stringTable(f.read(offset, uint64(size), what))
}

func (f *coffFile) sectionName(field []byte) string {
	name := strings.TrimRight(string(field), "\x00")
	digits, isLong := strings.CutPrefix(name, "/")
	offset, err := strconv.ParseUint(digits, 10, 32)
	if !isLong || err != nil {
		return name
	}
	if f.format == Object {
		name, _ = f.names.at(offset)
	} else if f.symbolsAt != 0 { // only MinGW keeps long names in an image
		name, _ = f.stringAt(f.symbolsAt + f.symbolCount*f.symbolSize + offset)
	}
	return name
}

// deviceSections compares the first 8 bytes of each name, which are all that an image keeps.
func (f *coffFile) deviceSections() []deviceSection {
	var sections []deviceSection
	for _, s := range f.sections {
		for _, name := range deviceSectionNames() {
			if strings.HasPrefix(s.name, name[:coffNameSize]) {
				sections = append(sections, deviceSection{name, s.offset, s.size})
			}
		}
	}
	return sections
}

func (f *coffFile) content(s coffSection) region {
	return f.sub(s.offset, s.size, "section "+s.name)
}

func (p *parser) readCOFF(content region, at place) (Format, error) {
	f, err := parseCOFF(content)
	if err != nil {
		return "", err
	}
	p.file.OS, p.file.Processor = gencode.Windows, cmp.Or(p.file.Processor, processorOfCOFF(f.machine))
	h := p.beginHost(&f.decoder, f.followPointers, at)
	h.host.coff = true
	h.readDeviceSections(f.deviceSections())
	h.excludeFromSearch(nil)
	if f.format != Object && at.member == "" {
		for _, library := range f.imports() {
			p.file.Needed = append(p.file.Needed, library.name)
		}
	}
	return f.format, f.err
}

// followPointers takes the offsets of pointers, and returns the offsets that they point to.
func (f *coffFile) followPointers(pointers []uint64) (targets []uint64) {
	var bases map[uint64]uint64
	if i := slices.IndexFunc(f.sections, func(s coffSection) bool { return strings.HasPrefix(s.name, WrapperSection[:coffNameSize]) }); i >= 0 {
		bases = f.relocationBases(f.sections[i])
	}
	for _, pointer := range pointers {
		value := le.Uint64(f.peek(pointer, 8, "a wrapper"))
		if base, ok := bases[pointer]; ok {
			targets = append(targets, base+value)
		} else if target, ok := f.offsetOf(value - f.imageBase()); ok && f.format != Object {
			targets = append(targets, target)
		}
	}
	return targets
}

// relocationBases maps the offset of each pointer in a section of an object to
// the offset of the symbol that it counts from.
func (f *coffFile) relocationBases(s coffSection) map[uint64]uint64 {
	relocations := f.table(s.relocationsAt, s.relocationCount, coffRelocationSize, "the relocations of section "+s.name)
	bases := map[uint64]uint64{}
	for b := range records(relocations, coffRelocationSize) {
		record := f.header(f.symbolsAt+uint64(le.Uint32(b[4:]))*f.symbolSize, f.symbolSize, "a symbol")
		if number := f.symbolSection(record); number > 0 && number <= uint64(len(f.sections)) {
			bases[s.offset+uint64(le.Uint32(b))] = f.sections[number-1].offset + uint64(le.Uint32(record[8:]))
		}
	}
	return bases
}

// symbolSection returns the number of a symbol's section, from 1, or 0 if it is undefined.
func (f *coffFile) symbolSection(record []byte) uint64 {
	if f.symbolSize == bigObjectSymbolSize {
		return uint64(le.Uint32(record[12:]))
	}
	return uint64(le.Uint16(record[12:]))
}

func (f *coffFile) globalSymbols() (symbols []symbol) {
	if f.format != Object {
		return f.imageSymbols()
	}
	table := f.table(f.symbolsAt, f.symbolCount, f.symbolSize, "the symbol table")
	var auxiliary byte // records that continue the one before
	for b := range records(table, int(f.symbolSize)) {
		if auxiliary > 0 {
			auxiliary--
			continue
		}
		if auxiliary = b[len(b)-1]; b[len(b)-2] != coffExternalClass {
			continue
		}
		name := strings.TrimRight(string(b[:coffNameSize]), "\x00")
		if le.Uint32(b) == 0 {
			name, _ = f.names.at(uint64(le.Uint32(b[4:])))
		}
		symbols = append(symbols, symbol{name: name, defined: f.symbolSection(b) != 0})
	}
	return symbols
}
