package main

import (
	"bytes"
	"os"
	"testing"

	"github.com/gogpu/gogpu/internal/testenv"
)

// Every compile starts the whole program. A library that calls methods by name, as
// text/template does, makes the linker keep all exported methods: 3 MB, and a slower start.
func TestLinkerDropsUnusedMethods(t *testing.T) {
	testenv.SkipIfShort(t)
	program, err := os.ReadFile(testenv.Gogpu(t))
	if err != nil {
		t.Fatal(err)
	}
	const used, unused = "cobra.(*Command).AddCommand\x00", "cobra.(*Command).DebugFlags\x00"
	if !bytes.Contains(program, []byte(used)) {
		t.Fatalf("the program does not name %q, so this test cannot tell", used)
	}
	if bytes.Contains(program, []byte(unused)) {
		t.Errorf("the program holds %q; go build -ldflags=-dumpdep marks the cause as <ReflectMethod>", unused)
	}
}
