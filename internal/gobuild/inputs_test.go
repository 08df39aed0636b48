package gobuild

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/gogpu/gogpu/internal/config"
)

func TestUnitKnowsEveryIncludeFolder(t *testing.T) {
	e := &entry{from: &config.Config{Path: filepath.Join(t.TempDir(), config.FileName)}}
	e.Flags.Value = []string{"-I", "apart", "-Iflag"}
	env := map[string]string{"NVCC_APPEND_FLAGS": "-Iappended", "CPATH": "any" + string(filepath.ListSeparator), "CPLUS_INCLUDE_PATH": "plus"}
	got := e.unit(func(name string) string { return env[name] }, "k.cu").IncludeDirs
	if want := []string{"apart", "flag", "appended", "any", ".", "plus"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOptionsFiles(t *testing.T) {
	got := optionsFiles([]string{"-optf", "a,b", "-O3", "--options-file=c"})
	if want := []string{"a", "b", "c"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
