package config

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

func (c *Config) readKernel(t *table) error {
	kernel := Kernel{At: t.at, Output: OutputLink}
	err := cmp.Or(
		value(t, "sources", &kernel.Sources, readSources),
		value(t, "package", &kernel.Package, readPackage),
		value(t, "output", &kernel.Output, choice(OutputLink, OutputFatbin, OutputPTX)),
		setting(t, "flags", &kernel.Flags, readFlags),
		value(t, "libs", &kernel.Libs, readLibs),
		value(t, "rdc", &kernel.RDC, readBool),
		value(t, "syso", &kernel.Syso, readBool),
	)
	switch {
	case err != nil:
		return err
	case kernel.Syso && kernel.Output != OutputLink:
		syso, _ := t.field("syso")
		return syso.at.mistake(fmt.Sprintf("a .syso is linked code, and output is %q", kernel.Output), "remove syso or output")
	case len(kernel.Sources) == 0 && kernel.Package == "":
		return t.at.mistake("this [[kernel]] has no sources", `add a line like sources = ["saxpy/*.cu"]`)
	case len(kernel.Sources) == 0:
		kernel.Sources = []string{path.Join(kernel.Package, "*.cu")}
	}
	c.Kernels = append(c.Kernels, kernel)
	return nil
}

func readSources(f field) ([]string, error) {
	globs, err := readGlobs(f)
	for _, glob := range globs {
		err = cmp.Or(err, checkInside(f, glob))
	}
	return globs, err
}

func readPackage(f field) (string, error) {
	folder, err := readText(f)
	folder = path.Clean(strings.ReplaceAll(folder, `\`, "/"))
	return folder, cmp.Or(err, checkInside(f, folder))
}

// checkInside keeps a dependency's gpu.toml from reading or writing outside its module.
func checkInside(f field, name string) error {
	// Braces offer alternatives, which could spell ".." or begin with a slash.
	hidesEscape := strings.Contains(name, "{") && regexp.MustCompile(`(^|[/{},])\.([{},][^/]*)?\.($|[/{},])|^\{([^}]*[{,])?\}*/`).MatchString(name)
	if !filepath.IsLocal(name) || hidesEscape {
		return f.at.mistake(fmt.Sprintf("%s: %q is outside the module", f.key, name), "write a path below the folder of gpu.toml, without ..")
	}
	return nil
}
