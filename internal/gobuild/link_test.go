package gobuild

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/gogpu/gogpu/internal/check"
)

// The test toolkits have no stubs folder, so script tests cannot show this.
func TestStubsComeLastAndStayOutOfTheRunPath(t *testing.T) {
	root := t.TempDir()
	if err := os.CopyFS(root, fstest.MapFS{"lib/libcublas.so": {}, "lib/stubs/libcublas.so": {}, "lib/stubs/libcuda.so": {}}); err != nil {
		t.Fatal(err)
	}
	stubs := filepath.Join(root, "lib", "stubs")
	p := program{
		spec:     &linkSpec{LibDirs: []string{filepath.Join(root, "lib")}, StubsDir: stubs},
		packages: []cgoPackage{{LDFlags: []string{"-lcuda"}, Libs: []string{"cublas"}, Objects: []linkedObject{{Object: check.Object{Path: "k.o"}, Source: "k.cu"}}}},
	}
	first, last := p.hostArguments()
	got := strings.ReplaceAll(strings.Join(first, " ")+" ... "+strings.Join(last, " "), root, "")
	want := "-L/lib k.o -lcudart_static ... -lcublas -lcudart_static " + systemLibs + " -Wl,--enable-new-dtags -Xlinker -rpath -Xlinker /lib -L/lib/stubs"
	if filepath.ToSlash(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
