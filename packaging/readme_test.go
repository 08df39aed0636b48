package packaging_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gogpu/gogpu/internal/testenv"
)

// runREADME runs the README's sh blocks in order, as on a machine without a
// toolkit, and compares its console blocks with what their commands print.
func runREADME(t *testing.T, clone string) {
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(clone, name))
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	path := []string{filepath.Join(clone, "bin"), filepath.Join(testenv.Prefix(t, testenv.Tools), "bin"), os.Getenv("PATH")}
	env := []string{
		"PATH=" + strings.Join(path, string(os.PathListSeparator)), "GOGPU_CACHE=" + t.TempDir(), "GOGPU_TOOLKIT_DIRS=",
		"GOGPU_NVCC=", "CUDA_HOME=", "CUDA_PATH=", "CUDA_VISIBLE_DEVICES=", "GITHUB_ACTIONS=",
	}
	var printed string
	for _, block := range regexp.MustCompile("(?s)```(sh|console)\n(.*?)```").FindAllStringSubmatch(read("README.md"), -1) {
		if block[1] == "sh" {
			// That command is running now.
			printed += testenv.Shell(t, clone, strings.Replace(block[2], "make test", ":", 1), env...)
			continue
		}
		command, want, _ := strings.Cut(strings.TrimPrefix(block[2], "$ "), "\n")
		if got := testenv.Shell(t, clone, command+" || true", env...); got != want {
			t.Errorf("%s prints:\n%s", command, got)
		}
	}
	if !regexp.MustCompile(`T4 .*native.*\n.*A100 .*native.*\n.*H100 .*native`).MatchString(printed) {
		t.Errorf("there is no coverage table in:\n%s", printed)
	}
	if !strings.Contains(read("README.md"), "\nmake test ") || !strings.Contains(read(".ci/run"), "\nmake test\n") {
		t.Error("the README and .ci/run must both run make test")
	}
}
