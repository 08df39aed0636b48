// Package packaging_test installs gogpu in each way that it is shipped, and uses it away from the source.
package packaging_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gogpu/gogpu/internal/testenv"
)

func doMainJob(t *testing.T, gogpu string) {
	t.Helper()
	output := testenv.Shell(t, t.TempDir(), `
		"$GOGPU" init T4
		echo '__global__ void k() {}' >k.cu
		"$GOGPU" -c k.cu
		"$GOGPU" verify k.o
		"$GOGPU" detect`,
		"GOGPU="+gogpu, "GOGPU_NVCC="+testenv.NVCC(t, "12.9"), "GOGPU_CACHE="+t.TempDir(), "XDG_DATA_HOME="+t.TempDir(), "CUDA_VISIBLE_DEVICES=")
	if !strings.Contains(output, "native") {
		t.Errorf("%s printed:\n%s", gogpu, output)
	}
}

func TestFromAClone(t *testing.T) {
	testenv.SkipIfShort(t)
	clone := testenv.Clone(t)
	commit := strings.TrimSpace(testenv.Shell(t, clone, "git rev-parse HEAD"))

	for _, cgo := range []string{"1", "0"} {
		t.Run("go install with CGO_ENABLED="+cgo, func(t *testing.T) {
			bin := t.TempDir()
			output := testenv.Shell(t, clone, "go install ./cmd/gogpu", "GOBIN="+bin, "CGO_ENABLED="+cgo)
			if strings.Contains(output, "warning") {
				t.Errorf("the build printed:\n%s", output)
			}
			doMainJob(t, filepath.Join(bin, "gogpu"))
		})
	}

	t.Run("README and tutorial", func(t *testing.T) { followManual(t, clone) })

	t.Run("release", func(t *testing.T) {
		root := t.TempDir()
		testenv.Shell(t, clone, `
			make release
			mkdir -p "$ROOT/var/lib/dpkg" "$ROOT/archive"
			dpkg --root="$ROOT" --log=/dev/null --force-not-root,depends,bad-path --install dist/*.deb
			tar -xzf dist/*.tar.gz -C "$ROOT/archive" --strip-components=1`, "ROOT="+root)
		for _, prefix := range []string{"usr", "archive"} {
			for file, want := range map[string]string{
				"share/man/man1/gogpu-verify.1":              "partial",
				"share/bash-completion/completions/gogpu":    "__start_gogpu",
				"share/zsh/vendor-completions/_gogpu":        "#compdef gogpu",
				"share/fish/vendor_completions.d/gogpu.fish": "complete -c gogpu",
				"share/doc/gogpu/LICENSE":                    "Apache License",
			} {
				if content, err := os.ReadFile(filepath.Join(root, prefix, file)); !strings.Contains(string(content), want) {
					t.Errorf("%s/%s lacks %q: %v", prefix, file, want, err)
				}
			}
			if version := testenv.Shell(t, filepath.Join(root, prefix), "bin/gogpu version"); !strings.Contains(version, commit) {
				t.Errorf("%q lacks the commit %s", version, commit)
			}
		}
		if words := testenv.Shell(t, root, "usr/bin/gogpu __complete veri"); !strings.Contains(words, "verify") {
			t.Errorf("completion offers %q", words)
		}
		doMainJob(t, filepath.Join(root, "usr/bin/gogpu"))
	})
}
