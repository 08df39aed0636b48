package packaging_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gogpu/gogpu/internal/testenv"
)

// A reader follows the manual of a clone, on a machine without a GPU or a toolkit.
type reader struct {
	clone string
	env   []string
}

func newReader(t *testing.T, clone string) reader {
	bin := filepath.Join(clone, "bin")
	path := []string{bin, filepath.Join(testenv.Prefix(t, testenv.Tools), "bin"), os.Getenv("PATH")}
	return reader{clone, []string{
		"PATH=" + strings.Join(path, string(os.PathListSeparator)), "GOBIN=" + bin, "GOGPU_CACHE=" + t.TempDir(), "XDG_DATA_HOME=" + t.TempDir(), "GOGPU_TOOLKIT_DIRS=",
		"GOGPU_NVCC=", "CUDA_HOME=", "CUDA_PATH=", "CUDA_VISIBLE_DEVICES=", "GITHUB_ACTIONS=",
	}}
}

func (r reader) read(t *testing.T, name string) string {
	content, err := os.ReadFile(filepath.Join(r.clone, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// follow runs a page's sh blocks in order, and compares its console blocks with
// what their commands print. It returns what the sh blocks printed.
func (r reader) follow(t *testing.T, page, dir string) (printed string) {
	for _, block := range regexp.MustCompile("(?s)```(sh|console)\n(.*?)```").FindAllStringSubmatch(r.read(t, page), -1) {
		if block[1] == "sh" {
			// That command is running now.
			printed += testenv.Shell(t, dir, strings.Replace(block[2], "make test", ":", 1), r.env...)
			continue
		}
		var changes string // of folder, which the block's later commands inherit
		for _, exchange := range strings.Split("\n"+block[2], "\n$ ")[1:] {
			command, want, _ := strings.Cut(exchange, "\n")
			if strings.HasPrefix(command, "cd ") {
				changes += command + "\n"
			} else if got := testenv.Shell(t, dir, changes+command+" || true", r.env...); strings.TrimSpace(got) != strings.TrimSpace(want) {
				t.Errorf("%s: %s prints:\n%s", page, command, got)
			}
		}
	}
	return printed
}

func followManual(t *testing.T, clone string) {
	r := newReader(t, clone)
	if printed := r.follow(t, "README.md", clone); !regexp.MustCompile(`T4 .*native.*\n.*A100 .*native.*\n.*H100 .*native`).MatchString(printed) {
		t.Errorf("there is no coverage table in:\n%s", printed)
	}
	if !strings.Contains(r.read(t, "README.md"), "\nmake test ") || !strings.Contains(r.read(t, ".ci/run"), "\nmake test\n") {
		t.Error("the README and .ci/run must both run make test")
	}
	tutorial := t.TempDir()
	r.follow(t, "docs/tutorial.md", tutorial)
	testenv.Shell(t, tutorial, "gogpu verify app", r.env...)
}
