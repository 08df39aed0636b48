package glue

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gogpu/gogpu/internal/gobuild/binding"
	"github.com/gogpu/gogpu/internal/manifest"
)

// Users commit these files, and "gogpu generate --check" fails if one byte of them changes.
func TestRenderKeepsItsBytes(t *testing.T) {
	fatbin, ptx := Record{File: "a.fatbin", Source: "a.cu"}, Record{File: "b.ptx", Source: `my "b".cu`}
	function := Record{File: "c.fatbin", Source: "c.cu", Manifest: &manifest.Manifest{}, Kernels: []binding.Kernel{{Name: "fill", Symbol: "fill"}}}
	syso, linkFile := LinkFiles("amd64")
	linked := Record{File: syso, Source: "a.cu", LDFlags: "-lcudart_static -ldl"}
	for _, c := range []struct {
		name, file, constraint string
		records                []Record
	}{
		{"variables", EmbedFile, "//go:build cuda\n\n", []Record{fatbin, ptx}},
		{"functions", EmbedFile, "", []Record{function}},
		{"both", EmbedFile, "", []Record{fatbin, function}},
		{"linked", linkFile, "", []Record{linked}},
		{"linked-under-tag", linkFile, "//go:build cuda\n\n", []Record{linked}},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "own.go"), []byte(c.constraint+"package own\n\nimport \"C\"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
		got, err := Render(filepath.Join(dir, c.file), c.records)
		if err != nil {
			t.Fatal(err)
		}
		if want, err := os.ReadFile(filepath.Join("testdata", c.name+".golden")); string(got) != string(want) {
			t.Errorf("%s: got\n%s\nwant (%v)\n%s", c.name, got, err, want)
		}
	}
}
