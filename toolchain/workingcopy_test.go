//go:build linux

package toolchain_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gogpu/gogpu/toolchain"
)

// leaveInstall leaves what an install of any release does, with a stand-in for nvcc.
func leaveInstall(t *testing.T) (prefix, workingCopy string) {
	t.Helper()
	prefix = filepath.Join(os.Getenv("GOGPU_CACHE"), "toolkits", "cuda-12.9")
	standIn(t, prefix, "12.9")
	must(t, os.WriteFile(filepath.Join(prefix, ".gogpu-complete"), []byte("12.9.1\n"), 0o666))
	return prefix, filepath.Join(os.Getenv("XDG_DATA_HOME"), "gogpu", "copies", "cuda-12.9.1")
}

// addLibrary does what conda does for a package with one library. Its soname is an absolute link, as cuDNN's are.
func addLibrary(t *testing.T, prefix, file string) {
	t.Helper()
	writeScript(t, filepath.Join(prefix, "lib", file), file)
	_ = os.Remove(filepath.Join(prefix, "lib", "libk.so.1"))
	must(t, os.Symlink(filepath.Join(prefix, "lib", file), filepath.Join(prefix, "lib", "libk.so.1")))
	writeScript(t, filepath.Join(prefix, "conda-meta", file+".json"), "")
}

func TestWorkingCopyOutlastsTheCache(t *testing.T) {
	for _, disk := range []string{"", "/dev/shm"} {
		isolate(t)
		data, err := os.MkdirTemp(disk, "gogpu-test")
		must(t, err)
		t.Cleanup(func() { _ = os.RemoveAll(data) })
		t.Setenv("XDG_DATA_HOME", data)
		prefix, workingCopy := leaveInstall(t)
		nvcc := filepath.Join(workingCopy, "bin", "nvcc")

		// The search, the install's own path and a build tree's record of the copy all lead to a current copy.
		for i, named := range []string{"", filepath.Join(prefix, "bin", "nvcc"), nvcc} {
			file := "libk.so.1." + strings.Repeat("1", i+1)
			addLibrary(t, prefix, file)
			t.Setenv("GOGPU_NVCC", named)
			toolkit, err := find(t, "")
			must(t, err)
			if toolkit.NVCC != nvcc || toolkit.Root != workingCopy || !toolkit.Managed() {
				t.Fatalf("with GOGPU_NVCC=%s the toolkit is %#v", named, toolkit)
			}
			if got, _ := filepath.EvalSymlinks(filepath.Join(workingCopy, "lib", "libk.so.1")); got != filepath.Join(workingCopy, "lib", file) {
				t.Errorf("the soname leads to %q, want the copy's %s", got, file)
			}
		}

		must(t, os.RemoveAll(os.Getenv("GOGPU_CACHE")))
		if toolkit, err := find(t, ""); err != nil || toolkit.Managed() {
			t.Errorf("without the cache, the copy is %#v, %v", toolkit, err)
		}
		_, err = toolchain.Remove(t.Context(), cuda129, io.Discard)
		must(t, err)
		if _, err := os.Stat(workingCopy); err == nil {
			t.Error("the copy was not removed")
		}
	}
}

func TestWorkingCopyThatCannotBeMade(t *testing.T) {
	isolate(t)
	prefix, workingCopy := leaveInstall(t)
	writeScript(t, filepath.Join(workingCopy, "bin"), "a file in a folder's place")
	_, err := find(t, "")
	wantError(t, err, "cannot copy the toolkit", "XDG_DATA_HOME")
	_, err = toolchain.Install(t.Context(), cuda129, io.Discard)
	wantError(t, err, "cannot copy the toolkit")

	// The install itself serves where there is no folder to write to, or nvcc could not link from it.
	for _, data := range []string{filepath.Join(workingCopy, "bin"), filepath.Join(t.TempDir(), "a home")} {
		t.Setenv("XDG_DATA_HOME", data)
		if toolkit, err := find(t, ""); err != nil || toolkit.Root != prefix {
			t.Errorf("with %s got %#v, %v", data, toolkit, err)
		}
	}
}

func TestOnlyTheChosenInstallIsCopied(t *testing.T) {
	isolate(t)
	_, workingCopy := leaveInstall(t)
	_, err := find(t, "13")
	wantError(t, err, "is CUDA 12.9")
	if _, err := os.Stat(workingCopy); err == nil {
		t.Error("a toolkit that the search passed over was copied")
	}
}

func TestRemoveLeavesWhatIsNotThisCaches(t *testing.T) {
	isolate(t)
	_, workingCopy := leaveInstall(t)
	_, err := find(t, "")
	must(t, err)
	notes := writeScript(t, filepath.Join(filepath.Dir(workingCopy), "cuda-12.9.mine", "notes"), "")

	t.Setenv("GOGPU_CACHE", t.TempDir())
	_, err = toolchain.Remove(t.Context(), cuda129, io.Discard)
	wantError(t, err, "has not installed CUDA 12.9")
	for _, kept := range []string{workingCopy, notes} {
		_, err := os.Stat(kept)
		must(t, err)
	}
}
