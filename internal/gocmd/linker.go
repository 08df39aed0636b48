package gocmd

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A LinkCall is the command line of Go's linker, as a -toolexec program gets it.
type LinkCall []string

// IsLink reports whether a -toolexec program was asked to run the linker.
func IsLink(command []string) bool {
	return strings.TrimSuffix(filepath.Base(command[0]), ".exe") == "link"
}

// AsksVersion reports whether the go command only wants the linker's identity.
func (c LinkCall) AsksVersion() bool { return len(c) == 2 && c[1] == "-V=full" }

// VersionWith extends the linker's answer to -V=full, so that the go command
// links again when digest changes. Of a development version it reads only a
// last field named buildID; of a release, the whole line.
func VersionWith(answer, digest string) string {
	return strings.TrimSpace(answer) + " buildID=" + digest
}

// Value returns the value of a flag. As in the linker, the last one counts.
func (c LinkCall) Value(name string) string {
	index, prefix := c.find(name)
	if index < 0 {
		return ""
	}
	return strings.TrimPrefix(c[index], prefix)
}

// Extend appends words to a flag whose value is a list, such as -extldflags.
// Repeating the flag would replace the user's list.
func (c LinkCall) Extend(name string, words ...string) (LinkCall, error) {
	addition, err := Join(words...)
	return c.Set(name, strings.TrimLeft(c.Value(name)+" "+addition, " ")), err
}

// Set gives a flag another value.
func (c LinkCall) Set(name, value string) LinkCall {
	index, prefix := c.find(name)
	if index < 0 {
		return slices.Insert(slices.Clone(c), 1, "-"+name+"="+value)
	}
	c = slices.Clone(c)
	c[index] = prefix + value
	return c
}

// find returns the argument that holds a flag's value, and what precedes the value there.
func (c LinkCall) find(name string) (index int, prefix string) {
	index = -1
	for i := 1; i < len(c); i++ {
		flag, value, hasValue := splitFlag(c[i])
		switch {
		case !isFlag(c[i]) || flag != name:
		case hasValue:
			index, prefix = i, strings.TrimSuffix(c[i], value)
		case i+1 < len(c):
			i++
			index, prefix = i, ""
		}
	}
	return index, prefix
}

// Packages returns the import paths of the packages in the program.
func (c LinkCall) Packages() ([]string, error) {
	content, err := os.ReadFile(c.Value("importcfg"))
	var paths []string
	for line := range strings.Lines(string(content)) {
		if entry, ok := strings.CutPrefix(line, "packagefile "); ok {
			path, _, _ := strings.Cut(entry, "=")
			paths = append(paths, path)
		}
	}
	return paths, err
}

// WorkDir returns the go command's temporary folder for this link.
func (c LinkCall) WorkDir() string { return filepath.Dir(c.Value("importcfg")) }
