package buildtree

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/gogpu/gogpu/internal/fsutil"
)

// CMake does not link with the CUDA compiler. While it identifies that compiler, it reads what
// "nvcc -v" prints, and keeps the first word of the link command for its own links of CUDA
// targets. So gogpu shows it a script there, which hands the link to "gogpu link". A target
// with C++ or Fortran in it is linked by that language's compiler, and is out of reach.

// LeadLinksToGogpu writes that script for the identification in dir, and returns nvcc's log with
// the script in place of the host compiler. isFirst is false if the script was there already.
func LeadLinksToGogpu(dir, log string) (edited string, isFirst bool) {
	command := regexp.MustCompile(`(?m)^#\$ ((?:"[^"\n]*"|[^\s"])+) .*-Wl,--start-group`).FindStringSubmatchIndex(log)
	self, err := os.Executable()
	if command == nil || err != nil {
		return log, false
	}
	host := findHostCompiler(strings.ReplaceAll(log[command[2]:command[3]], `"`, ""), log)
	// It has the compiler's name, since some projects read that.
	script := filepath.Join(filepath.Dir(dir), "gogpu-link", filepath.Base(host))
	isFirst = !fsutil.Exists(script)
	content := "#!/bin/sh\nexec " + shellquote.Join(self, "link", host) + ` "$@"` + "\n"
	if os.MkdirAll(filepath.Dir(script), 0o777) != nil || os.WriteFile(script, []byte(content), 0o777) != nil {
		return log, false
	}
	return log[:command[2]] + `"` + script + `"` + log[command[3]:], isFirst
}

// findHostCompiler looks where nvcc has.
func findHostCompiler(name, log string) string {
	if paths := regexp.MustCompile(`(?m)^#\$ +PATH= *(.*)$`).FindAllStringSubmatch(log, -1); paths != nil && !filepath.IsAbs(name) {
		for _, folder := range filepath.SplitList(paths[len(paths)-1][1]) {
			if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
				return path
			}
		}
	}
	return name
}

func (t Tree) topListFile() string {
	content, _ := os.ReadFile(filepath.Join(t.Source, "CMakeLists.txt"))
	return regexp.MustCompile(`#.*`).ReplaceAllString(string(content), "")
}

// WillHaveModule reports, during a first configure, whether the project includes gogpu's CMake module.
func (t Tree) WillHaveModule() bool {
	return strings.Contains(t.cache, "gogpu.cmake") || regexp.MustCompile(`(?i)\binclude\s*\([^)]*gogpu`).MatchString(t.topListFile())
}

// MayLinkWithoutCUDA is false for a project that shows no language whose compiler CMake prefers for a link.
func (t Tree) MayLinkWithoutCUDA() bool {
	// A project that names no language has C and C++, and a subfolder may enable its own.
	project := regexp.MustCompile(`(?i)\bproject\s*\(([^)]*)\)`).FindStringSubmatch(t.topListFile())
	namesCUDA := project != nil && slices.Contains(strings.Fields(project[1]), "CUDA")
	return !namesCUDA || regexp.MustCompile(`\b(CXX|Fortran|HIP)\b|(?i:add_subdirectory|FetchContent_MakeAvailable)`).MatchString(t.topListFile())
}

// noteFile holds a message that could not be shown while CMake was configuring, from the top of the tree.
const noteFile = "CMakeFiles/gogpu.note"

// TellConfiguring shows a message among those of the cmake that has started this process, which hides
// the compiler's own. Where the system does not allow that, the message waits for [Tree.TakeNote].
func (t Tree) TellConfiguring(message string) {
	if stream, err := caller().stderr(); err == nil {
		defer stream.Close()
		_, _ = stream.WriteString(message)
	} else if t.Dir != "" {
		_ = os.WriteFile(filepath.Join(t.Dir, noteFile), []byte(message), 0o666)
	}
}

// TakeNote returns the waiting message to one caller, and "" to all others.
func (t Tree) TakeNote() string {
	path := filepath.Join(t.Dir, noteFile)
	if note, err := os.ReadFile(path); err == nil && os.Remove(path) == nil {
		return string(note)
	}
	return ""
}
