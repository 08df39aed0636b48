package glue

import (
	"go/token"
	"path/filepath"
	"strings"
	"unicode"

	"golang.org/x/mod/module"

	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/gobuild/binding"
)

// FileFor names the output of a source, in characters that go:embed and the
// module system accept.
func FileFor(source, extension string) string {
	name := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || '0' <= r && r <= '9' || r == '-' || r == '.' {
			return r
		}
		return '_'
	}, fsutil.Stem(source))
	name = strings.TrimLeft(name, "-") + extension
	// Go refuses the names of Windows's devices, such as aux and nul, on every system.
	if module.CheckFilePath(name) != nil {
		return strings.Replace(name, ".", "_.", 1)
	}
	return name
}

// Variable names the Go variable that embeds the output: mat_mul.ptx gives MatMulPTX.
func (r Record) Variable() string {
	name := binding.ExportedName(fsutil.Stem(r.File), "Kernel")
	if filepath.Ext(r.File) == ".ptx" {
		return name + "PTX"
	}
	return name + "Fatbin"
}

// packageNameFor names the package of a folder that has no Go files yet.
func packageNameFor(dir string) string {
	name := strings.ToLower(strings.Join(binding.Words(filepath.Base(dir)), ""))
	if !token.IsIdentifier(name) || name == "main" {
		return "kernels"
	}
	return name
}
