package fatbin

import (
	"bytes"
	"debug/elf"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/testenv"
)

func TestOtherHosts(t *testing.T) {
	for name, want := range map[string]struct {
		format Format
		system gencode.OS
		needed []string
	}{
		"arm64.elf":       {Object, gencode.Linux, nil},
		"windows.obj":     {Object, gencode.Windows, nil},
		"windows-big.obj": {Object, gencode.Windows, nil},
		"windows.dll":     {SharedLibrary, gencode.Windows, []string{"cudart64_12.dll"}},
		"windows.lib":     {Archive, gencode.Windows, nil},
	} {
		t.Run(name, func(t *testing.T) {
			file := mustParse(t, fixture(name))
			for _, module := range file.Modules {
				module.Member = ""
			}
			wantModules(t, file, assembledModules)
			if file.Format != want.format || file.OS != want.system || must(file.StaticRuntime()) {
				t.Errorf("got a %s for %s", file.Format, file.OS)
			}
			wantList(t, "Needed", file.Needed, want.needed...)
			wantList(t, "imports", must(file.ImportedSymbols()), registerFunction)
			if exported := must(file.ExportedSymbols()); !slices.Contains(exported, "launch") {
				t.Errorf("exports = %q", exported)
			}
		})
	}
}

func TestProgramWithoutSections(t *testing.T) {
	for name, want := range map[string]string{wholeProgram: wholeModules, rdcProgram: rdcModules} {
		whole, bare := mustParse(t, record(name)), mustParse(t, withoutSections(record(name)))
		wantModules(t, bare, want)
		wantList(t, "Needed", bare.Needed, whole.Needed...)
		wantList(t, "imports", must(bare.ImportedSymbols()), must(whole.ImportedSymbols())...)
		if bare.Format != Program || bare.Needed[0] != "libcudart.so.13" || must(bare.StaticRuntime()) {
			t.Errorf("got a %s that needs %q", bare.Format, bare.Needed)
		}
	}
}

func TestPointersInRelocationsOnly(t *testing.T) {
	content := record(rdcProgram)
	wrappers := must(parseELF(inMemory(content))).named(WrapperSection)
	for offset := wrappers.offset; offset < wrappers.offset+wrappers.size; offset += wrapperSize {
		copy(content[offset+wrapperPointerAt:], u64(0))
	}
	wantModules(t, mustParse(t, content), rdcModules)
	wantModules(t, mustParse(t, withoutSections(content)), rdcModules)
}

func TestModulesInRenamedSections(t *testing.T) {
	content := bytes.ReplaceAll(record(rdcProgram), []byte(LinkedSection), []byte(".elsewhere"))
	content = bytes.ReplaceAll(content, []byte(RelocatableSection), []byte(".somewhereelse"))
	wantModules(t, mustParse(t, content), rdcModules)
}

func TestDamagedProgram(t *testing.T) {
	good := record(wholeProgram)
	last := mustParse(t, good).Modules[3]
	f := must(parseELF(inMemory(good)))
	sectionHeader := int(le.Uint64(good[40:])) + elfSectionSize*slices.Index(f.sections, f.named(LinkedSection))
	for _, test := range []struct {
		cause   string
		offset  int64
		content []byte
	}{
		{"magic number is 0xba55ed51", last.Offset, patched(good, int(last.Offset), 0x51)},
		{"magic number is 0x00000000", last.Offset, patched(good, int(last.Offset), make([]byte, last.Size())...)},
		{"section .nv_fatbin takes 1099511627776 bytes", int64(f.named(LinkedSection).offset), patched(good, sectionHeader+32, u64(1<<40)...)},
		{"outside the table of names", int64(sectionHeader), patched(good, sectionHeader, 0xff, 0xff)},
		{"class 9", elf.EI_CLASS, patched(good, elf.EI_CLASS, 9)},
	} {
		_, err := parse(test.content)
		if damage := wantDamage(t, err, test.cause); damage.Offset != test.offset {
			t.Errorf("%v: want offset %d", err, test.offset)
		}
	}
}

func TestBinutilsOutput(t *testing.T) {
	dir := t.TempDir()
	source := bytes.ReplaceAll(fixture("host.s"), []byte("FLAGS"), []byte(`"aw"`))
	write(t, dir, "a.s", source)
	write(t, dir, "b.s", bytes.ReplaceAll(source, []byte("launch"), []byte("other")))
	run(t, dir, "gcc", "-c", "-Wa,--noexecstack", "-I", testenv.Record(""), "a.s", "b.s")
	const merged = "compute_75; sm_80 linked; compute_75; sm_80 linked; sm_90 relocatable; sm_90 relocatable"

	run(t, dir, "ld", "-r", "a.o", "b.o", "-o", "merged.o")
	wantModules(t, mustOpen(t, filepath.Join(dir, "merged.o")), merged)

	for _, hash := range []string{"gnu", "sysv"} {
		run(t, dir, "ld", "-shared", "-s", "--hash-style="+hash, "-rpath", "$ORIGIN/../lib:/opt/é b", "a.o", "b.o", "-o", "lib.so")
		content := must(mustOpen(t, filepath.Join(dir, "lib.so")).content.bytes("the library"))
		for _, file := range []*File{mustParse(t, content), mustParse(t, withoutSections(content))} {
			wantModules(t, file, merged)
			wantList(t, "SearchPath", file.SearchPath, "$ORIGIN/../lib", "/opt/é b")
			wantList(t, "exports", must(file.ExportedSymbols()), "launch", "other")
			if file.Format != SharedLibrary {
				t.Errorf("Format = %s", file.Format)
			}
		}
	}

	run(t, dir, "objcopy", "--only-keep-debug", testenv.Record(rdcProgram), "program.debug")
	if file := mustOpen(t, filepath.Join(dir, "program.debug")); len(file.Modules) > 0 {
		t.Errorf("debug information holds %s", describe(file))
	}
}

func TestFindEmbedded(t *testing.T) {
	dir := t.TempDir()
	fatbin := record("cuda13.2-default.fatbin")
	write(t, dir, "data", slices.Concat([]byte("odd"), fatbin[:fatbinHeaderSize], make([]byte, 64<<10-23), fatbin))
	write(t, dir, "data.s", []byte(".section .rodata\n.incbin \"data\"\n"))
	run(t, dir, "gcc", "-shared", "-nostdlib", "-Wa,--noexecstack", "data.s", "-o", "lib.so")
	file := mustOpen(t, filepath.Join(dir, "lib.so"))
	if len(file.Modules) > 0 {
		t.Errorf("found %s unasked", describe(file))
	}
	file, err := file.WithDataIfQuick()
	if err != nil {
		t.Fatal(err)
	}
	wantModules(t, file, "sm_75 compute_75")
}

func TestSearchAcrossChunks(t *testing.T) {
	for at := searchChunkSize - 8; at < searchChunkSize+2; at++ {
		var found []uint64
		err := search(inMemory(patched(make([]byte, 2*searchChunkSize), at, []byte("mark")...)), "mark", func(offset uint64) (uint64, error) {
			found = append(found, offset)
			return offset + 1, nil
		})
		if err != nil || !slices.Equal(found, []uint64{uint64(at)}) {
			t.Errorf("a pattern at %d was found at %d, with error %v", at, found, err)
		}
	}
}

// In Go programs, patchelf writes a program header over the first section header.
func TestFirstSectionHeaderMeansNothing(t *testing.T) {
	program := record("cuda13.0-sass90.exe")
	overwritten := patched(program, int(le.Uint64(program[40:])), bytes.Repeat([]byte{0x7f}, 56)...)
	wantModules(t, mustParse(t, overwritten), describe(mustParse(t, program)))
}
