// Package glue writes and reads the Go files that go with generated kernels.
// Each embeds or links its outputs, and records what they were made from, so
// that they can be checked without a toolkit.
package glue

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/internal/gobuild/binding"
	"github.com/gogpu/gogpu/internal/manifest"
	"github.com/gogpu/gogpu/internal/problem"
)

// format is the version of the records. Users commit them, so any change but an added field needs a new one.
const format = 1

// EmbedFile names the file that embeds a package's fatbins and PTX.
const EmbedFile = "kernels_gogpu.go"

// LinkFiles names a package's .syso and the file with its link flags. The
// go command takes both only for that system.
func LinkFiles(goarch string) (syso, goFile string) {
	base := "kernels_gogpu_linux_" + goarch
	return base + ".syso", base + ".go"
}

// IsGenerated reports whether a Go file's name is one of those above.
func IsGenerated(name string) bool {
	return name == EmbedFile || strings.HasPrefix(name, "kernels_gogpu_linux_")
}

// A Record describes one output.
type Record struct {
	File   string `json:"file"`
	Source string `json:"source"` // the first, relative to gpu.toml

	// These are digests: of the output, of its sources and flags, and of its targets.
	Content string `json:"content"`
	Inputs  string `json:"inputs"`
	Fleet   string `json:"fleet"`

	// Headers are inputs that only the compiler can find, being named by macros.
	Headers []string `json:"headers,omitempty"`

	// LDFlags link a .syso.
	LDFlags string `json:"ldflags,omitempty"`

	// Kernels become Go functions, which explain with Manifest where they cannot run.
	Manifest *manifest.Manifest `json:"manifest,omitempty"`
	Kernels  []binding.Kernel   `json:"kernels,omitempty"`
}

// JSON returns the record as one line.
func (r Record) JSON() (string, error) {
	line, err := json.Marshal(r)
	// Go allows a byte order mark only at the start of a file.
	return strings.ReplaceAll(string(line), "\uFEFF", `\ufeff`), err
}

// Type returns the Go type of the variable that embeds the output.
func (r Record) Type() string {
	if filepath.Ext(r.File) == ".ptx" {
		return "string"
	}
	return "[]byte"
}

// Read returns the records in a generated file, and none if there is no such file.
func Read(path string) ([]Record, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var records []Record
	version := 0
	for line := range strings.Lines(string(content)) {
		var record Record
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), " "); key {
		case "//gogpu:format":
			version, _ = strconv.Atoi(value)
		case "//gogpu:output":
			// A damaged record is as good as none: its output is out of date.
			if json.Unmarshal([]byte(value), &record) == nil && filepath.IsLocal(record.File) && record.File == filepath.Base(record.File) {
				records = append(records, record)
			}
		}
	}
	switch {
	case version == 0:
		return nil, problem.New("%s was not written by gogpu generate, which needs that name", path).
			Fix("rename or remove it")
	case version > format:
		return nil, problem.New("%s was written by a newer gogpu (format %d)", path, version).Fix("update gogpu")
	}
	return records, nil
}
