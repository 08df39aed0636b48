//go:build unix

package toolchain_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/gogpu/gogpu/internal/testenv"
	"github.com/gogpu/gogpu/toolchain"
)

func describe(t *testing.T, nvcc string) *toolchain.Toolkit {
	t.Helper()
	toolkit, err := toolchain.Describe(nvcc)
	must(t, err)
	return toolkit
}

func TestDescribeRealToolkits(t *testing.T) {
	for version, archs := range map[string]string{
		"12.4": "50 52 53 60 61 62 70 72 75 80 86 87 89 90 90a",
		"13.0": "75 80 86 87 88 89 90 90a 100 100f 100a 103 103f 103a 110 110f 110a 120 120f 120a 121 121f 121a",
	} {
		t.Run(version, func(t *testing.T) {
			prefix, err := filepath.EvalSymlinks(testenv.Prefix(t, "cuda-"+version))
			must(t, err)
			nvcc := filepath.Join(prefix, "bin", "nvcc")
			t.Setenv("GOGPU_CACHE", t.TempDir())
			t.Setenv("NVCC_PREPEND_FLAGS", "--no-such-option")
			t.Setenv("NVCC_APPEND_FLAGS", "-ccbin /missing")

			toolkit := describe(t, filepath.Join(link(t, nvcc), "nvcc"))
			if got := strings.ReplaceAll(fmt.Sprint(toolkit.Archs), "sm_", ""); got != "["+archs+"]" {
				t.Errorf("Archs = %s, want %s", got, archs)
			}
			if toolkit.Version.String() != version || !strings.HasPrefix(toolkit.Release, version+".") ||
				toolkit.NVCC != nvcc || toolkit.Root != prefix || toolkit.PTXAS != filepath.Join(prefix, "bin", "ptxas") {
				t.Errorf("toolkit = %#v", toolkit)
			}
			for _, path := range []string{toolkit.IncludeDirs[0] + "/cuda_runtime.h", toolkit.IncludeDirs[len(toolkit.IncludeDirs)-1] + "/cub", toolkit.LibDirs[0] + "/libcudart_static.a"} {
				_, err := os.Stat(path)
				must(t, err)
			}

			// Debian's /usr/bin/nvcc is such a script.
			script := writeScript(t, filepath.Join(t.TempDir(), "nvcc"), "exec "+nvcc+` "$@"`)
			behindScript := describe(t, script)
			behindScript.NVCC = nvcc
			if !reflect.DeepEqual(behindScript, toolkit) {
				t.Errorf("behind a script: %#v, want %#v", behindScript, toolkit)
			}

			isolate(t)
			if bare := describe(t, nvcc); !reflect.DeepEqual(bare, toolkit) {
				t.Errorf("without a host compiler: %#v, want %#v", bare, toolkit)
			}
		})
	}
}

func TestDescribeFromHelpAlone(t *testing.T) {
	isolate(t)
	if got := fmt.Sprint(describe(t, standIn(t, t.TempDir(), "11.0")).Archs); got != "[sm_35 sm_80]" {
		t.Errorf("Archs = %s", got)
	}
}

func TestDescribeCache(t *testing.T) {
	older, newer := testenv.Prefix(t, "cuda-12.4"), testenv.Prefix(t, "cuda-13.0")
	dir := t.TempDir()
	t.Setenv("GOGPU_CACHE", t.TempDir())
	log, current := filepath.Join(dir, "log"), filepath.Join(dir, "cuda")
	script := writeScript(t, filepath.Join(dir, "nvcc"), "echo >>"+log+"\nexec ${CHOSEN:-"+current+`}/bin/nvcc "$@"`)
	check := func(when, version string, wantRuns bool) {
		t.Helper()
		_ = os.Remove(log)
		got := describe(t, script).Version.String()
		if _, err := os.Stat(log); got != version || (err == nil) != wantRuns {
			t.Errorf("%s: version %s, ran nvcc: %t; want %s, %t", when, got, err == nil, version, wantRuns)
		}
	}
	must(t, os.Symlink(older, current))
	check("cold", "12.4", true)
	check("warm", "12.4", false)
	must(t, os.Remove(current))
	must(t, os.Symlink(newer, current))
	check("after the link behind the script moved", "13.0", true)
	t.Setenv("CHOSEN", older)
	check("after the script's variable changed", "12.4", true)
	t.Setenv("GOGPU_CACHE", "/dev/null/unwritable")
	check("without a cache", "12.4", true)
}
