package buildtree

import (
	"iter"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A process is a folder of Linux's /proc. Elsewhere nothing is known of any process.
type process string

func caller() process { return process("/proc/" + strconv.Itoa(os.Getppid())) }

// ancestors yields this process's parent first.
func ancestors() iter.Seq[process] {
	return func(yield func(process) bool) {
		for p := caller(); p != "" && yield(p); {
			p = p.parent()
		}
	}
}

func (p process) words(file string) []string {
	content, _ := os.ReadFile(string(p) + "/" + file)
	return strings.Split(strings.TrimSuffix(string(content), "\x00"), "\x00")
}

func (p process) cwd() string {
	dir, _ := os.Readlink(string(p) + "/cwd")
	return dir
}

// parent is empty at the top.
func (p process) parent() process {
	stat := p.words("stat")[0]
	// The state and the parent follow the name, which may itself hold brackets.
	if fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:]); len(fields) > 1 && fields[1] != "0" {
		return process("/proc/" + fields[1])
	}
	return ""
}

// MakesStderr opens the error stream of the make that has started this process, directly or through a shell.
func MakesStderr() (stream *os.File, ok bool) {
	for _, p := range []process{caller(), caller().parent()} {
		if strings.HasSuffix(p.words("cmdline")[0], "make") {
			stream, err := p.stderr()
			return stream, err == nil
		}
	}
	return nil, false
}

// IgnoresDates reports a command that runs a build system which makes an output again only if that is missing or its inputs have changed.
func IgnoresDates(command []string) bool {
	return slices.ContainsFunc(command, regexp.MustCompile(`(?i)(^|[\s/;&(])(scons|waf)(-?[\d.]+|\.py)?($|[\s;&)])`).MatchString)
}

// CallerIgnoresDates reports whether such a build system has started this process.
func CallerIgnoresDates() bool {
	for p := range ancestors() {
		// They are scripts, so their name follows the interpreter's, or "python -m".
		if words := p.words("cmdline"); IgnoresDates(words[:min(len(words), 3)]) {
			return true
		}
	}
	return false
}
