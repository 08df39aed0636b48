package glue

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/gogpu/gogpu/internal/gobuild/binding"
)

// Render returns the content of the generated file at path.
//
// It does without text/template. That package calls methods by name, so the linker
// would keep every exported method of every library, which slows each start of gogpu.
func Render(path string, records []Record) ([]byte, error) {
	pkg, embeds := ReadPackage(filepath.Dir(path)), filepath.Base(path) == EmbedFile
	content := fmt.Appendf([]byte(header), "//gogpu:format %d\n", formatVersion)
	for _, record := range records {
		line, err := json.Marshal(record)
		if err != nil {
			return nil, err
		}
		// Go allows a byte order mark only at the start of a file.
		content = fmt.Appendf(content, "//gogpu:output %s\n", strings.ReplaceAll(string(line), "\uFEFF", `\ufeff`))
	}
	if !embeds && pkg.CgoConstraint != "" {
		content = fmt.Appendf(content, "\n//go:build %s\n", pkg.CgoConstraint)
	}
	content = fmt.Appendf(content, "\npackage %s\n", pkg.Name)
	for _, record := range records {
		if record.LDFlags != "" {
			content = fmt.Appendf(content, "\n// #cgo LDFLAGS: %s\nimport \"C\"\n", record.LDFlags)
		}
	}
	if !embeds {
		return content, nil
	}
	own := readScope(filepath.Dir(path), pkg.Name)
	declarations, err := renderEmbeds(own, records)
	if err != nil {
		return nil, err
	}
	content = append(content, declarations...)
	return content, checkNames(content, own.Names)
}

// renderEmbeds returns the imports, the functions of the records that have kernels, and a variable for each other record.
func renderEmbeds(own binding.Scope, records []Record) (string, error) {
	var modules []binding.Module
	var variables strings.Builder
	for _, record := range records {
		if record.Manifest != nil {
			modules = append(modules, binding.Module{
				File: record.File, Source: record.Source, Manifest: record.Manifest.String(), Kernels: record.Kernels, Variables: record.Variables,
			})
			continue
		}
		fmt.Fprintf(&variables, "\n// %[1]s is the device code of %[2]q.\n//\n//go:embed %[3]q\nvar %[1]s %[4]s\n",
			record.Variable(), record.Source, record.File, record.Type())
	}
	if len(modules) == 0 {
		return "\nimport _ \"embed\"\n" + variables.String(), nil
	}
	functions, err := binding.Render(modules, own)
	imports := "\t_ \"embed\"\n"
	if functions.UsesUnsafe {
		imports += "\t\"unsafe\"\n"
	}
	imports += "\n\t\"github.com/gogpu/gogpu/cuda\"\n"
	return "\nimport (\n" + imports + ")\n\n" + functions.Declarations + "\n" + variables.String(), err
}
