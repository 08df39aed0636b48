package testenv

import (
	"os"
	"syscall"
	"testing"
)

// Tests that count compiler runs depend on this, since other tests install toolkits meanwhile.
func TestToolkitsShareNoFiles(t *testing.T) {
	info, err := os.Stat(NVCC(t, "12.9"))
	if err != nil {
		t.Fatal(err)
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || stat.Nlink != 1 {
		t.Errorf("nvcc is a hard link: %+v", info.Sys())
	}
}
