//go:build unix

package toolchain_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/testenv"
	"github.com/gogpu/gogpu/toolchain"
)

// isolate hides this machine's toolkits and caches. Install real toolkits first.
func isolate(tb testing.TB) {
	tb.Helper()
	for _, name := range []string{"GOGPU_NVCC", "CUDA_HOME", "CUDA_PATH", "GOGPU_TOOLKIT_DIRS", "MAMBA_EXE", "CONDA_EXE"} {
		tb.Setenv(name, "")
	}
	tb.Setenv("GOGPU_CACHE", tb.TempDir())
	tb.Setenv("XDG_DATA_HOME", tb.TempDir())
	tb.Setenv("PATH", tb.TempDir())
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func writeScript(tb testing.TB, path, body string) string {
	tb.Helper()
	must(tb, os.MkdirAll(filepath.Dir(path), 0o777))
	must(tb, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o777))
	return path
}

// standIn writes root/bin/nvcc for a toolkit that conda-forge lacks. Like CUDA
// 11.0, it has no --list-gpu-code.
func standIn(tb testing.TB, root, version string) string {
	tb.Helper()
	return writeScript(tb, filepath.Join(root, "bin", "nvcc"), fmt.Sprintf(`case $1 in
--version) echo "Cuda compilation tools, release %s, V%[1]s.1";;
--help) echo "(such as sm_20) Allowed values: 'compute_35','sm_80','sm_35'.";;
*) echo "nvcc fatal   : Unknown option '$1'" >&2; exit 1;;
esac`, version))
}

func link(tb testing.TB, target string) (dir string) {
	tb.Helper()
	dir = tb.TempDir()
	must(tb, os.Symlink(target, filepath.Join(dir, "nvcc")))
	return dir
}

func find(tb testing.TB, constraint string) (*toolchain.Toolkit, error) {
	tb.Helper()
	var parsed gencode.Constraint
	if constraint != "" {
		var err error
		parsed, err = gencode.ParseConstraint(constraint)
		must(tb, err)
	}
	return toolchain.Find(parsed)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error = %v, want it to contain %q", err, part)
		}
	}
}

func TestFindOrder(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	root := func(version string) string {
		root := filepath.Join(dir, "cuda-"+version)
		standIn(t, root, version)
		return root
	}
	t.Setenv("GOGPU_NVCC", filepath.Join(root("10.0"), "bin", "nvcc"))
	t.Setenv("CUDA_HOME", root("10.1"))
	t.Setenv("CUDA_PATH", root("10.2"))
	t.Setenv("PATH", filepath.Join(root("11.0"), "bin"))
	root("14.9")
	root("14.10")
	t.Setenv("GOGPU_TOOLKIT_DIRS", filepath.Join(dir, "cuda-*"))

	var listed []string
	for _, found := range toolchain.List() {
		must(t, found.Err)
		listed = append(listed, fmt.Sprint(found.Toolkit.Version, " ", found.Source))
	}
	want := []string{"10.0 GOGPU_NVCC", "10.1 CUDA_HOME", "10.2 CUDA_PATH", "11.0 PATH", "14.10 install folder", "14.9 install folder"}
	if !slices.Equal(listed, want) {
		t.Errorf("List = %q, want %q", listed, want)
	}
	for constraint, want := range map[string]string{"": "10.0", "10.2": "10.2", "11": "11.0", "14": "14.10", "14.9": "14.9"} {
		toolkit, err := find(t, constraint)
		must(t, err)
		if got := toolkit.Version.String(); got != want {
			t.Errorf("Find(%q) = %s, want %s", constraint, got, want)
		}
	}
	_, err := find(t, "12.9")
	wantError(t, err, `meets toolkit = "12.9"`, "(from GOGPU_NVCC) is CUDA 10.0", "gogpu toolkit install 12.9")
}

func TestFindWithoutToolkit(t *testing.T) {
	isolate(t)
	// A relative PATH entry must not let a checkout supply nvcc.
	t.Chdir(t.TempDir())
	standIn(t, ".", "11.0")
	t.Setenv("PATH", "bin")
	t.Setenv("CUDA_HOME", t.TempDir())
	_, err := find(t, "")
	if !errors.Is(err, toolchain.ErrNotFound) {
		t.Errorf("error = %v, want ErrNotFound", err)
	}
	wantError(t, err, "(from CUDA_HOME) is passed over: there is no such file", "fix: install micromamba, mamba or conda and run `gogpu toolkit install`")
}

func TestBrokenNVCC(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	good := filepath.Dir(standIn(t, dir, "11.0"))
	must(t, os.WriteFile(filepath.Join(dir, "plain"), nil, 0o666))
	for path, cause := range map[string]string{
		filepath.Join(dir, "missing"): "no such file",
		filepath.Join(dir, "plain"):   "not executable",
		good:                          "a folder",
		writeScript(t, filepath.Join(dir, "gcc"), "echo gcc 12"):         "names no CUDA release",
		writeScript(t, filepath.Join(dir, "fails"), "echo oops; exit 3"): `exit status 3 "oops"`,
		writeScript(t, filepath.Join(dir, "shim"), `exec gogpu "$@"`):    "gogpu itself",
		writeScript(t, filepath.Join(dir, "killed"), `kill -KILL $$`):    "no answer",
	} {
		t.Setenv("PATH", good)
		t.Setenv("GOGPU_NVCC", path)
		_, err := find(t, "")
		wantError(t, err, "GOGPU_NVCC names "+path, cause)

		// On PATH it is passed over, unless it might have worked.
		t.Setenv("GOGPU_NVCC", "")
		t.Setenv("PATH", link(t, path)+":"+good)
		if _, err := find(t, ""); (err != nil) != (cause == "no answer") {
			t.Errorf("with %s first on PATH: error = %v", path, err)
		}
	}
}

func TestScriptsThatMentionGogpu(t *testing.T) {
	isolate(t)
	forward := "\nexec " + standIn(t, filepath.Join(t.TempDir(), "gogpu"), "11.0") + ` "$@"`
	for body, isGogpu := range map[string]bool{
		`exec /usr/bin/env -i A=b "/opt/bin/gogpu" "$@"`: true,
		`# exec gogpu "$@"`:              false,
		`echo gogpu ran "$@" >/dev/null`: false,
		`LOGS=/tmp/gogpu `:               false,
	} {
		_, err := toolchain.Describe(writeScript(t, filepath.Join(t.TempDir(), "nvcc"), body+forward))
		if isGogpu {
			wantError(t, err, "gogpu itself")
		} else if err != nil {
			t.Errorf("%s: %v", body, err)
		}
	}
}

func TestFindSkipsCompileCaches(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	nvcc := standIn(t, dir, "11.0")
	forward := "exec " + nvcc + ` "$@"`
	tools, hard := t.TempDir(), t.TempDir()
	must(t, os.Link(writeScript(t, filepath.Join(tools, "sccache"), forward), filepath.Join(hard, "nvcc")))
	soft := link(t, writeScript(t, filepath.Join(dir, "ccache"), forward))
	t.Setenv("PATH", strings.Join([]string{soft, hard, tools, filepath.Dir(nvcc)}, ":"))
	toolkit, err := find(t, "")
	must(t, err)
	if toolkit.NVCC != nvcc {
		t.Errorf("NVCC = %s, want %s", toolkit.NVCC, nvcc)
	}
}

func BenchmarkFindWarm(b *testing.B) {
	nvcc := testenv.NVCC(b, "12.9")
	isolate(b)
	b.Setenv("GOGPU_NVCC", nvcc)
	_, err := find(b, "")
	must(b, err)
	for b.Loop() {
		_, err := find(b, "")
		must(b, err)
	}
}
