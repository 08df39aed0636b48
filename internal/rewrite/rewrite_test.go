package rewrite

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gogpu/gogpu/internal/fatbin"
)

func fixtures(tb testing.TB) map[string][]byte {
	files := map[string][]byte{}
	paths, _ := filepath.Glob("testdata/*.elf")
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			tb.Fatal(err)
		}
		files[strings.TrimSuffix(filepath.Base(path), ".elf")] = content
	}
	return files
}

func open(content Content) (*linkedFile, error) {
	file, err := fatbin.Read(content, fatbin.Location{Path: "input"})
	if err != nil {
		return nil, err
	}
	var places []Span
	for _, m := range file.Modules {
		if !m.Embedded {
			places = append(places, Span{m.Offset, m.Offset + m.Size()})
		}
	}
	container, err := OpenELF(content, places)
	if err != nil {
		return nil, err
	}
	return container.(*linkedFile), nil //nolint:forcetypeassert // it is the only kind
}

func readAll(tb testing.TB, content Content) []byte {
	b, err := io.ReadAll(io.NewSectionReader(content, 0, content.Size()))
	if err != nil || int64(len(b)) != content.Size() {
		tb.Fatalf("read %d of %d bytes: %v", len(b), content.Size(), err)
	}
	return b
}

// moduleOf returns a fatbin with one entry of the given size.
func moduleOf(size int, fill byte) Content {
	const entryHeaderSize = 64
	header := encode([16]uint32{0x1010002, entryHeaderSize, uint32(size), 7: 90})
	return Fatbin(Join(header, Bytes(bytes.Repeat([]byte{fill}, size))))
}

// load returns a reader of a file's memory, as the dynamic linker would fill it. It uses none of this package.
func load(t *testing.T, content []byte) (file *elf.File, memory func(address, size uint64) []byte) {
	file, err := elf.NewFile(bytes.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	segments := slices.DeleteFunc(slices.Clone(file.Progs), func(p *elf.Prog) bool { return p.Type != elf.PT_LOAD })
	for i, p := range segments {
		sharesPage := i > 0 && (segments[i-1].Vaddr+segments[i-1].Memsz-1)/p.Align >= p.Vaddr/p.Align
		if (p.Vaddr-p.Off)%p.Align != 0 || p.Align != segments[0].Align || sharesPage {
			t.Fatalf("segment %d cannot be mapped: %+v", i, p.ProgHeader)
		}
	}
	relocations := file.Section(".rela.dyn")
	return file, func(address, size uint64) []byte {
		if relocations != nil && size == 8 {
			table, _ := relocations.Data()
			for record := range slices.Chunk(table, relocationSize) {
				if le.Uint64(record) == address {
					return record[16:]
				}
			}
		}
		for _, p := range segments {
			if p.Vaddr <= address && address+size <= p.Vaddr+p.Filesz {
				return content[p.Off+address-p.Vaddr:][:size]
			}
		}
		t.Fatalf("nothing is mapped at %#x", address)
		return nil
	}
}

func TestWrappersLeadToTheNewModules(t *testing.T) {
	for name, input := range fixtures(t) {
		for change, size := range map[string]int{"smaller": 8, "larger": 20000} {
			t.Run(name+"/"+change, func(t *testing.T) {
				f, err := open(Bytes(input))
				if err != nil {
					t.Fatal(err)
				}
				if f.Pinned(0)+f.Pinned(1) != "" || !strings.Contains(f.Pinned(2), "directly") || !strings.Contains(f.Pinned(3), "cannot find") {
					t.Fatalf("pinned: %q", []string{f.Pinned(0), f.Pinned(1), f.Pinned(2), f.Pinned(3)})
				}
				if _, err := f.Replace(map[int]Content{2: moduleOf(size, 1)}); err == nil {
					t.Error("a pinned module was replaced")
				}
				result, err := f.Replace(map[int]Content{0: moduleOf(size, 1)})
				if err != nil {
					t.Fatal(err)
				}
				output := readAll(t, result)
				if hasSmallPages := f.page == 4096; change == "smaller" && (len(output) > len(input) || hasSmallPages && len(output) > len(input)-7000) {
					t.Errorf("%d bytes became %d", len(input), len(output))
				}
				checkOutput(t, f, output, moduleOf(size, 1))
			})
		}
	}
}

func checkOutput(t *testing.T, f *linkedFile, output []byte, first Content) {
	file, memory := load(t, output)
	symbols, _ := file.Symbols()
	addressOf := func(name string) uint64 {
		return symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })].Value
	}
	for i, name := range []string{"first", "second", "third", "fourth"} {
		want, address := readAll(t, f.modules[i].stored.Of(f.input)), addressOf(name)
		if i == 0 {
			want = readAll(t, first)
		}
		if !bytes.Equal(memory(address, uint64(len(want))), want) {
			t.Errorf("the %s module is not at its symbol", name)
		}
		if i < 3 && le.Uint64(memory(addressOf("wraps_"+name)+8, 8)) != address {
			t.Errorf("the wrapper of the %s module leads elsewhere", name)
		}
		if i >= 2 && int64(address) != f.modules[i].addresses.Start {
			t.Errorf("the %s module has moved", name)
		}
	}
	for _, s := range file.Sections {
		if data, _ := s.Data(); s.Flags&elf.SHF_ALLOC != 0 && len(data) > 8 && !bytes.Equal(memory(s.Addr, s.Size), data) {
			t.Errorf("section %s is not what is mapped at its address", s.Name)
		}
	}
	if hash, _ := file.DynValue(elf.DT_GNU_HASH); len(hash) != 1 || hash[0] != file.Section(".gnu.hash").Addr {
		t.Errorf("the dynamic linker looks for the hash table at %#x", hash)
	}
}

func TestFilesThatCannotBeAccountedForAreRefused(t *testing.T) {
	input := fixtures(t)["x86-shared"]
	withoutSections := slices.Clone(input)
	clear(withoutSections[40:48])
	for want, content := range map[string][]byte{"data after the end": append(slices.Clone(input), "payload"...), "no section table": withoutSections} {
		if _, err := OpenELF(Bytes(content), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFileThatShrinksMeanwhileIsAnError(t *testing.T) {
	cut := Join(io.NewSectionReader(strings.NewReader("short"), 0, 10), zeros(1))
	if _, err := io.Copy(io.Discard, cut); err == nil {
		t.Error("the copy succeeded")
	}
}

// FuzzReplace checks that the writer either refuses a file, or makes one in
// which every wrapper leads to its module and every pinned module has stayed.
func FuzzReplace(f *testing.F) {
	for _, input := range fixtures(f) {
		f.Add(input, uint16(0), uint8(1))
		f.Add(input, uint16(2000), uint8(3))
	}
	f.Fuzz(func(t *testing.T, input []byte, words uint16, which uint8) {
		before, err := open(Bytes(input))
		if err != nil {
			return
		}
		modules := map[int]Content{}
		for i, m := range before.modules {
			if m.pinned == "" && which>>(i%8)&1 != 0 {
				modules[i] = moduleOf(8+8*int(words), byte(i))
			}
		}
		output, err := before.Replace(modules)
		if err != nil || output.Size() > 64<<20 {
			return
		}
		readAll(t, output)
		after, err := open(output)
		if err != nil {
			return // the gate refuses it
		}
		for i, m := range before.modules {
			want := modules[i]
			if want == nil {
				want = m.stored.Of(before.input)
			}
			isIt := func(other *module) bool {
				isInPlace := m.pinned == "" && len(other.pointers) > 0 || m.pinned != "" && other.addresses == m.addresses
				return isInPlace && bytes.Equal(readAll(t, other.stored.Of(output)), readAll(t, want))
			}
			if m.section >= 0 && !slices.ContainsFunc(after.modules, isIt) {
				t.Fatalf("module %d is lost", i)
			}
		}
	})
}
