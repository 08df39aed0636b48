package fatbin

import (
	"debug/elf"
	"strings"
)

// A hostELF is an ELF file of host code, with what it tells the dynamic loader.
type hostELF struct {
	*elfFile
	dynamic map[elf.DynTag][]uint64

	// lacksSections marks a file whose section table was removed. Its sections
	// are the few that the dynamic table describes.
	lacksSections bool
}

func parseHostELF(content region) (*hostELF, error) {
	parsed, err := parseELF(content)
	if err != nil {
		return nil, err
	}
	f := &hostELF{elfFile: parsed, lacksSections: len(parsed.sections) == 0}
	if !f.lacksSections {
		f.decodeDynamic(f.data(f.ofKind(elf.SHT_DYNAMIC)))
		return f, f.err
	}
	if len(f.segments) == 0 {
		return nil, f.errorf(0, "damaged: the ELF file has neither sections nor segments")
	}
	for _, s := range f.segments {
		f.sub(s.offset, s.size, "a segment") // it must lie within the file
		if s.kind == elf.PT_DYNAMIC && f.dynamic == nil {
			f.decodeDynamic(f.read(s.offset, s.size, "the dynamic table"))
		}
	}
	f.rebuildSections()
	return f, f.err
}

func (f *hostELF) decodeDynamic(table []byte) {
	f.dynamic = map[elf.DynTag][]uint64{}
	for b := range records(table, elfDynamicSize) {
		tag := elf.DynTag(le.Uint64(b))
		if tag == elf.DT_NULL {
			return
		}
		f.dynamic[tag] = append(f.dynamic[tag], le.Uint64(b[8:]))
	}
}

func (f *hostELF) tag(tag elf.DynTag) uint64 {
	if values := f.dynamic[tag]; len(values) > 0 {
		return values[0]
	}
	return 0
}

func (f *hostELF) tagOffset(tag elf.DynTag) (uint64, bool) {
	offset, ok := f.offsetOf(f.tag(tag))
	return offset, ok && f.dynamic[tag] != nil
}

func (f *hostELF) rebuildSections() {
	names, hasNames := f.tagOffset(elf.DT_STRTAB)
	symbols, hasSymbols := f.tagOffset(elf.DT_SYMTAB)
	if !hasNames || !hasSymbols {
		return
	}
	f.sections = []elfSection{
		{name: ".dynstr", kind: elf.SHT_STRTAB, offset: names, size: f.tag(elf.DT_STRSZ)},
		{name: ".dynamic", kind: elf.SHT_DYNAMIC},
		{name: ".dynsym", kind: elf.SHT_DYNSYM, offset: symbols, size: f.symbolCount() * elfSymbolSize},
	}
	if offset, ok := f.tagOffset(elf.DT_RELA); ok {
		f.sections = append(f.sections, elfSection{name: ".rela.dyn", kind: elf.SHT_RELA, flags: elf.SHF_ALLOC, offset: offset, size: f.tag(elf.DT_RELASZ)})
	}
}

// symbolCount takes the number of dynamic symbols from a hash table, since no tag states it.
func (f *hostELF) symbolCount() uint64 {
	const what = "the symbol hash table"
	if offset, ok := f.tagOffset(elf.DT_HASH); ok {
		return uint64(le.Uint32(f.header(offset, 8, what)[4:]))
	}
	offset, ok := f.tagOffset(elf.DT_GNU_HASH)
	if !ok {
		return 0
	}
	header := f.header(offset, 16, what)
	firstHashed := uint64(le.Uint32(header[4:]))
	bucketsAt := offset + 16 + 8*uint64(le.Uint32(header[8:]))
	buckets := f.table(bucketsAt, uint64(le.Uint32(header)), 4, what)
	var last uint64
	for b := range records(buckets, 4) {
		last = max(last, uint64(le.Uint32(b)))
	}
	if last < firstHashed {
		return firstHashed
	}
	// The last chain ends at a hash whose lowest bit is set.
	chainsAt := bucketsAt + uint64(len(buckets))
	for f.err == nil && f.peek(chainsAt+4*(last-firstHashed), 4, what)[0]&1 == 0 {
		last++
	}
	return last + 1
}

// searchPath returns the folders that the file names for the libraries that it needs.
func (f *hostELF) searchPath() (folders []string) {
	tag := elf.DT_RUNPATH
	if f.dynamic[tag] == nil {
		tag = elf.DT_RPATH
	}
	for _, list := range f.dynamicStrings(tag) {
		folders = append(folders, strings.Split(list, ":")...)
	}
	return folders
}

func (f *hostELF) soname() string {
	if names := f.dynamicStrings(elf.DT_SONAME); len(names) > 0 && f.err == nil {
		return names[0]
	}
	return ""
}

// maxLibraries keeps a damaged table of libraries from being followed for long.
const maxLibraries = 4096

func (f *hostELF) dynamicStrings(tag elf.DynTag) (values []string) {
	offsets := f.dynamic[tag]
	if len(offsets) == 0 {
		return nil
	}
	// The table also holds the name of every symbol, which can be megabytes, so it is not read whole.
	names := f.content(f.stringSection(f.ofKind(elf.SHT_DYNAMIC).link))
	if len(offsets) > maxLibraries {
		f.keep(names.errorf(0, "damaged: the dynamic table has %d entries of type %s", len(offsets), tag))
		return nil
	}
	for _, offset := range offsets {
		values = append(values, f.stringIn(names, offset))
	}
	return values
}
