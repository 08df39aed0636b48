package fatbin

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/gogpu/gogpu/internal/testenv"
)

const longName = "a long name, with é and $#.o"

// objectsIn writes three objects: one with a long name, one without device code, and one in a folder.
func objectsIn(t *testing.T, dir string) []string {
	names := []string{longName, "host.o", "sub/k.o"}
	for i, body := range []string{`.incbin "cuda12.9-sass80.fatbin"`, "", `.incbin "cuda12.9-ptx75.fatbin"`} {
		write(t, dir, "sub/source.s", fmt.Appendf(nil, ".globl f%d\nf%[1]d:\n.section .nv_fatbin, \"a\"\n%s\n", i, body))
		run(t, dir, "as", "-I", testenv.Record(""), "sub/source.s", "-o", names[i])
	}
	return names
}

func TestGNUArchive(t *testing.T) {
	dir := t.TempDir()
	run(t, dir, "ar", append([]string{"rcs", "lib.a"}, objectsIn(t, dir)...)...)
	content := must(os.ReadFile(filepath.Join(dir, "lib.a")))
	file := mustParse(t, content)
	wantModules(t, file, longName+": sm_80; k.o: compute_75")
	wantList(t, "exports", must(file.ExportedSymbols()), "f0", "f1", "f2")
	if at := file.Modules[1].Offset; string(content[at:at+4]) != fatbinMagic {
		t.Errorf("no fatbin at offset %d", at)
	}
	for size := len(archiveMagic) + 1; size < len(content); size++ {
		_, err := parse(content[:size])
		wantDamage(t, err, "truncated")
	}
}

func TestThinArchive(t *testing.T) {
	dir := t.TempDir()
	names := objectsIn(t, dir)
	run(t, dir, "ar", "rcs", "inner.a", names[0], names[1])
	absolute := write(t, t.TempDir(), "elsewhere.o", must(os.ReadFile(filepath.Join(dir, names[0]))))
	run(t, dir, "ar", "rcsT", "thin.a", "inner.a", names[2], absolute)
	link := filepath.Join(t.TempDir(), "link.a")
	must(0, os.Symlink(filepath.Join(dir, "thin.a"), link))
	wantModules(t, mustOpen(t, link), "inner.a/"+longName+": sm_80; sub/k.o: compute_75; "+absolute+": sm_80")

	must(0, os.Remove(filepath.Join(dir, names[2])))
	_, err := Open(link)
	wantDamage(t, err, "sub/k.o: no such file")

	must(0, os.Symlink(link, filepath.Join(dir, names[2])))
	_, err = Open(link)
	wantDamage(t, err, "nested over the limit")
}

func TestBSDAndNestedArchives(t *testing.T) {
	fatbin := record("cuda12.9-sass80.fatbin")
	inner := arOf(member{"#1/12", append([]byte("long name.o\x00"), fatbin...)}, member{"odd.txt", []byte("x")}, member{"short.o", fatbin})
	outer := arOf(member{"#1/12", []byte("__.SYMDEF\x00\x00\x00\x00\x00\x00\x00")}, member{"inner.a", inner}, member{"lto.o", []byte("BC\xc0\xde\x00")})
	wantModules(t, mustParse(t, outer), "inner.a/long name.o: sm_80; inner.a/short.o: sm_80")

	for range maxNesting - 2 {
		outer = arOf(member{"a.a/", outer})
	}
	mustParse(t, outer)
	_, err := parse(arOf(member{"a.a/", outer}))
	wantDamage(t, err, "nested over the limit")
}

func TestDamagedArchive(t *testing.T) {
	object := fixture("arm64.elf")
	for cause, content := range map[string][]byte{
		"the section table":       arOf(member{"k.o/", object[:len(object)-1]}),
		"does not begin like one": arOf(member{"good.o/", object}, member{"k.o/", patched(object, 0, 0)}),
	} {
		_, err := parse(content)
		if damage := wantDamage(t, err, cause); damage.Member != "k.o" {
			t.Errorf("%v: want the member's name", err)
		}
	}
	_, err := parse(arOf(member{"/99", object}))
	wantDamage(t, err, "name of an archive member")
	_, err = parse(patched(arOf(member{"k.o/", object}), 56, '-'))
	wantDamage(t, err, "header of an archive member")
	p := parser{file: &File{}, members: maxMembers}
	wantDamage(t, p.readArchive(inMemory(arOf(member{"k.o/", object})), place{}), "over the limit")
}

func archiveOfObjects(count int) []byte {
	object := fixture("arm64.elf")
	members := make([]member, count)
	for i := range members {
		members[i] = member{fmt.Sprintf("%d.o/", i), object}
	}
	return arOf(members...)
}

func TestLargeArchiveGrowsInProportion(t *testing.T) {
	cost := func(count int) (reads, allocations float64) {
		content := inMemory(archiveOfObjects(count))
		counter := &countingReader{ReaderAt: content.source}
		content.source = counter
		allocations = testing.AllocsPerRun(1, func() {
			if file := must(newFile(content, "")); len(file.Modules) != 3*count {
				t.Errorf("%d objects hold %d modules", count, len(file.Modules))
			}
		})
		return float64(counter.bytes), allocations
	}
	smallReads, smallAllocations := cost(500)
	reads, allocations := cost(5000)
	if reads > 11*smallReads || allocations > 11*smallAllocations {
		t.Errorf("ten times the objects take %.1f times the reading and %.1f times the allocations", reads/smallReads, allocations/smallAllocations)
	}
}

func BenchmarkArchive(b *testing.B) {
	for _, count := range []int{500, 5000} {
		path := write(b, b.TempDir(), "lib.a", archiveOfObjects(count))
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(0, must(Open(path)).Close())
			}
		})
	}
}
