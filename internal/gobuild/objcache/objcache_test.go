package objcache

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"
	"time"
)

func TestIncludes(t *testing.T) {
	source := "\uFEFF#include \"a.h\"\r\n  #  include<b/c.h> // x\n#if __has_include( \"d.h\" )\n#include_next <e.h>\n#include MACRO\nint include = 1 < 2;"
	if got, want := Includes([]byte(source)), []string{"a.h", "b/c.h", "d.h", "e.h"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Script tests cover the headers that sources name. These are the ones that only the compiler knows of.
func TestReportedHeadersAreInTheKey(t *testing.T) {
	t.Setenv("GOGPU_CACHE", t.TempDir())
	dir, system := t.TempDir(), t.TempDir()
	write := func(path, content string) {
		t.Helper()
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
		_ = os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour))
	}
	header := filepath.Join(system, "sys", "types.h")
	expect := func(change string, want bool) {
		t.Helper()
		compiled := false
		_, err := Open().Do(t.Context(), Action{
			Unit: Unit{Dir: dir, Sources: []string{"k.cu"}, IncludeDirs: []string{"include"}},
			Run: func() (string, []string, error) {
				compiled = true
				write(filepath.Join(dir, "k.o"), change)
				return filepath.Join(dir, "k.o"), []string{"k.cu", header}, nil
			},
		})
		if err != nil || compiled != want {
			t.Fatalf("after %s: compiled = %t, error %v", change, compiled, err)
		}
	}
	write(filepath.Join(dir, "k.cu"), `#if __has_include("optional.h")`)
	write(header, "1")
	expect("nothing", true)
	write(filepath.Join(dir, "include", "sys", "other.h"), "")
	expect("an unrelated header", false)
	write(header, "2")
	expect("an edit that keeps size and time", true)
	write(filepath.Join(dir, "include", "sys", "types.h"), "3")
	expect("a shadowing header", true)
	write(filepath.Join(dir, "optional.h"), "")
	expect("an optional header", true)
	write(filepath.Join(dir, "types.h"), "4")
	expect("a shadowing header beside the source", true)
	write(header, "2")
	expect("a header saved as it was", false)
}

func TestScanFollowsDotDotOutOfALink(t *testing.T) {
	dir := t.TempDir()
	err := os.CopyFS(dir, fstest.MapFS{
		"real/src/k.cu": {Data: []byte(`#include "../v.h"`)},
		"real/v.h":      {Data: []byte(`#include "src/../v.h"`)},
		"v.h":           {Data: []byte("not included")},
	})
	if err := cmp.Or(err, os.Symlink("real/src", filepath.Join(dir, "src"))); err != nil {
		t.Fatal(err)
	}
	got := slices.Sorted(maps.Keys(new(Scanner).Scan(Unit{Dir: dir, Sources: []string{"src/k.cu"}})))
	if want := []string{"real/v.h", "src/k.cu"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
