package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Gogpu builds the gogpu command for a test and returns its path.
// GOGPU_TEST_BINARY names a ready one instead, for a machine without Go.
func Gogpu(tb testing.TB) string {
	tb.Helper()
	if ready := os.Getenv("GOGPU_TEST_BINARY"); ready != "" {
		return ready
	}
	binary := filepath.Join(tb.TempDir(), "gogpu")
	build := exec.Command("go", "build", "-o", binary, "./cmd/gogpu")
	build.Dir = Root()
	if output, err := build.CombinedOutput(); err != nil {
		tb.Fatalf("building gogpu: %v\n%s", err, output)
	}
	return binary
}
