//go:build linux

package toolchain_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/toolchain"
)

var cuda129 = gencode.Version{Major: 12, Minor: 9}

func TestInstallConcurrently(t *testing.T) {
	path := os.Getenv("PATH")
	isolate(t)
	t.Setenv("PATH", path)
	// Installs and their copies have a lock each, even in one folder.
	t.Setenv("GOGPU_CACHE", filepath.Join(os.Getenv("XDG_DATA_HOME"), "gogpu"))

	// What a killed install leaves is never found, and is replaced.
	standIn(t, filepath.Join(os.Getenv("GOGPU_CACHE"), "toolkits", "cuda-12.9"), "12.9")
	if n := countInstalls(); n != 0 {
		t.Fatalf("found %d unfinished installs", n)
	}

	var progress [3]strings.Builder
	var group sync.WaitGroup
	for i := range progress {
		group.Go(func() {
			toolkit, err := toolchain.Install(t.Context(), cuda129, &progress[i])
			if err != nil || toolkit.Version != cuda129 || toolkit.StubsDir == "" {
				t.Errorf("Install = %#v, %v\n%s", toolkit, err, &progress[i])
			}
		})
	}
	group.Wait()
	if all := progress[0].String() + progress[1].String() + progress[2].String(); strings.Count(all, "NVIDIA's licence") != 1 {
		t.Errorf("want one install, with the licence named:\n%s", all)
	}

	// Once it is there, no installer is needed.
	t.Setenv("PATH", t.TempDir())
	_, err := toolchain.Install(t.Context(), cuda129, io.Discard)
	must(t, err)
	if n := countInstalls(); n != 1 {
		t.Errorf("found %d installs, want 1", n)
	}
}

func countInstalls() (n int) {
	for _, found := range toolchain.List() {
		if found.Source == "gogpu toolkit install" {
			n++
		}
	}
	return n
}

func TestInstallFailures(t *testing.T) {
	isolate(t)
	_, err := toolchain.Install(t.Context(), cuda129, io.Discard)
	wantError(t, err, "needs micromamba, mamba or conda", "fix: install micromamba")

	prefix := filepath.Join(os.Getenv("GOGPU_CACHE"), "toolkits", "cuda-12.9")
	partial := "/bin/mkdir -p " + prefix + "/bin; /bin/cp " + standIn(t, t.TempDir(), "12.9") + " " + prefix + "/bin; "
	for ending, cause := range map[string]string{"echo no network; exit 1": "conda: exit status 1\n    no network", "kill -KILL $$": "killed", "exit 0": "lack cuda_runtime.h"} {
		writeScript(t, filepath.Join(os.Getenv("PATH"), "conda"), partial+ending)
		_, err = toolchain.Install(t.Context(), cuda129, io.Discard)
		wantError(t, err, "installing CUDA 12.9 failed", cause)
		if _, err := os.Stat(prefix); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("after %q the folder is left: %v", ending, err)
		}
	}
}

func TestInstallShowsProgress(t *testing.T) {
	dir := t.TempDir()
	// The installer ends once its line has been shown.
	installer := "#!/bin/sh\necho Linking cuda-nvcc-tools\nuntil grep -q ' s  Linking cuda-nvcc-tools' \"$GOGPU_CACHE/progress\"; do sleep 0.1; done\necho shown; exit 1\n"
	if err := os.WriteFile(filepath.Join(dir, "micromamba"), []byte(installer), 0o777); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOGPU_CACHE", dir)
	t.Setenv("PATH", dir+":/usr/bin:/bin")
	progress, err := os.Create(filepath.Join(dir, "progress"))
	if err != nil {
		t.Fatal(err)
	}
	defer progress.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := toolchain.Install(ctx, cuda129, progress); err == nil || !strings.Contains(err.Error(), "shown") {
		t.Errorf("the installer's line was not shown: %v", err)
	}
}
