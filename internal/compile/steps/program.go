package steps

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gogpu/gogpu/internal/compile/action"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/proc"
)

// A toolbox finds the programs of a compile as its shell would.
type toolbox struct {
	// nvcc has the folder and the environment of that shell.
	nvcc proc.Command

	// known has an entry for each first word that has been looked up.
	known map[string]string
}

// find returns the absolute path of a program, or "".
func (b toolbox) find(name string) string {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, folder := range filepath.SplitList(b.nvcc.Getenv("PATH")) {
			candidates = append(candidates, fsutil.JoinUncleaned(fsutil.JoinUncleaned(b.nvcc.Dir, folder), name))
		}
	}
	for _, path := range candidates {
		path = fsutil.JoinUncleaned(b.nvcc.Dir, path)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path
		}
	}
	return ""
}

// argsOf returns a step as a program with its arguments. It returns nil if the shell has
// more to do than split words, or if the program is a wrapper, which could do anything.
func (b toolbox) argsOf(s *step) []string {
	const ciccOfProfile = "$CICC_PATH/cicc"
	name, rest := s.words[0], s.command
	if name == ciccOfProfile {
		name, rest = b.nvcc.Getenv("CICC_PATH")+"/cicc", strings.Replace(rest, ciccOfProfile, "", 1)
	}
	unquoted := regexp.MustCompile(`\\.|"(\\.|[^"\\])*"|'[^']*'`).ReplaceAllString(rest, "")
	if strings.ContainsAny(rest, "$`") || strings.ContainsAny(unquoted, "*?[{;&|<>()~#!") {
		return nil
	}
	if _, found := b.known[name]; !found {
		b.known[name] = ""
		if path := b.find(name); isGenuine(path, s.tool) {
			b.known[name] = path
		}
	}
	if b.known[name] == "" {
		return nil
	}
	return append([]string{b.known[name]}, s.words[1:]...)
}

// isGenuine tells a step's own program from a script or a compile cache of that name.
func isGenuine(path string, tool action.Tool) bool {
	if tool != action.Preprocessor && tool != action.HostCompiler {
		return isProgramNamed(path, string(tool))
	}
	// Only GCC's driver has this message.
	content, _ := os.ReadFile(path)
	return bytes.HasPrefix(content, []byte(elfMagic)) && bytes.Contains(content, []byte("Using built-in specs."))
}

const elfMagic = "\x7fELF"

// isProgramNamed reports machine code that has the name once links are followed.
func isProgramNamed(path, name string) bool {
	resolved, _ := filepath.EvalSymlinks(path)
	return filepath.Base(resolved) == name && isMachineCode(path)
}

func isMachineCode(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	magic := make([]byte, len(elfMagic))
	_, _ = file.Read(magic)
	return string(magic) == elfMagic
}
