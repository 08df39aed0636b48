package cmdline

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/lists"
)

// A Phase is how far nvcc is asked to go.
type Phase int

// The phases.
const (
	Query        Phase = iota // --version and the like, or a line that nvcc will refuse
	Dependencies              // -M
	Preprocess                // -E, -cuda
	Intermediate              // -optix-ir, -ltoir, -tilebc
	PTX
	Cubin
	Fatbin
	Compile
	DeviceLink
	Archive // -lib
	Link
)

// Phase returns the phase. Of several, nvcc stops at the earliest.
func (l Line) Phase() Phase {
	switch {
	case l.incomplete || l.Has(help, version, listCode, listArch) || !l.Has(Input, Library):
		return Query
	case l.Has(deps, ownDeps):
		return Dependencies
	case l.Has(onlyCpp, onlyCuda):
		return Preprocess
	case l.Has(optixIR, ltoIR, tileIR):
		return Intermediate
	case l.Has(onlyPTX):
		return PTX
	case l.Has(onlyCubin, tileCubin):
		return Cubin
	case l.Has(deviceLink) && l.Has(onlyFat):
		return DeviceLink
	case l.Has(onlyFat, tileFat):
		return Fatbin
	case l.Has(compile, deviceC, deviceW):
		return Compile
	case l.Has(deviceLink):
		return DeviceLink
	case l.Has(lib):
		return Archive
	default:
		return Link
	}
}

// EndsInDeviceLink reports whether the output is a device link's, in whatever form.
func (l Line) EndsInDeviceLink() bool {
	return l.Has(deviceLink) && slices.Contains([]Phase{PTX, Cubin, DeviceLink}, l.Phase())
}

// WithoutPhase returns the line without the options that ask for a link.
func (l Line) WithoutPhase() Line { return l.Without(deviceLink, lib, link, onlyFat, Run, RunArgs) }

// Alone returns the line for one of its sources, without the options that choose a phase, an
// architecture or files to write. The code that the source compiles to stays the same.
func (l Line) Alone(source string) Line {
	alone := l.WithoutPhase().WithoutArchs().WithoutDependencies().
		Without(compile, deviceC, deviceW, onlyPTX, onlyCubin, LTO, OutputFile, OutputDir, keep, saveTemps, timing).
		WithOnlyInputs(source)
	if l.IsRelocatable() {
		return alone.Without(RDC).With("-rdc=true")
	}
	return alone
}

// WritesNoCode reports whether the options keep nvcc from producing real output.
func (l Line) WritesNoCode() bool { return l.Has(DryRun, clean, syntaxOnly) }

// SteersHostTools reports whether the line chooses the host compiler or passes
// options on to it, which can make the output any kind of file.
func (l Line) SteersHostTools() bool {
	return l.Has(HostCompiler, CompilerFlags, LinkerFlags, forwardToCompiler, forwardToLinker, forwardToBoth)
}

// DeviceSources returns the inputs that nvcc compiles device code from.
func (l Line) DeviceSources() []string {
	language := l.Value(Language)
	return slices.DeleteFunc(l.Values(Input), func(input string) bool {
		if language != "" {
			return language != "cu"
		}
		return !slices.Contains([]string{".cu", ".cup", ".ptx"}, filepath.Ext(input))
	})
}

// ReadsStdin reports a line whose source can be read only once, so that it cannot be run again.
func (l Line) ReadsStdin() bool { return slices.Contains(l.DeviceSources(), "-") }

// Cubins returns the inputs that are machine code already. nvcc packs them for
// the architecture that the line names, which must be theirs.
func (l Line) Cubins() []string {
	return slices.DeleteFunc(l.Values(Input), func(input string) bool { return l.Has(Language) || filepath.Ext(input) != ".cubin" })
}

// Outputs returns the files of code that nvcc writes, as it names them.
func (l Line) Outputs() []string {
	phase := l.Phase()
	if phase < Intermediate {
		return nil
	}
	if output := l.Value(OutputFile); output != "" {
		return []string{output}
	}
	return lists.Map(l.defaultNames(phase), func(name string) string { return filepath.Join(l.Value(OutputDir), name) })
}

// OutputPaths returns the absolute paths of the files with code that nvcc will write.
func (l Line) OutputPaths() []string {
	if l.WritesNoCode() {
		return nil
	}
	outputs := l.Outputs()
	for i, output := range outputs {
		if runtime.GOOS != "windows" {
			// nvcc gives the name to a shell in double quotes, so callers escape these.
			output = strings.NewReplacer(`\$`, "$", "\\`", "`", `\\`, `\`).Replace(output)
		}
		outputs[i] = l.Resolve(output)
	}
	return outputs
}

func (l Line) defaultNames(phase Phase) []string {
	extension := map[Phase]string{PTX: ".ptx", Cubin: ".cubin", Fatbin: ".fatbin", Compile: ".o", DeviceLink: ".o"}[phase]
	if l.Has(tileCubin, tileFat) {
		extension = strings.Replace(extension, ".", ".tile", 1)
	}
	switch {
	case phase == Link:
		return []string{"a.out"}
	case phase == Archive:
		return []string{"a.a"}
	case phase == DeviceLink && l.Has(onlyFat):
		return []string{"a_dlink.fatbin"}
	case phase == PTX && l.Has(deviceLink):
		return []string{"a_dlink.lto.ptx"}
	case l.EndsInDeviceLink():
		return []string{"a_dlink" + extension}
	case extension == "":
		return nil
	}
	return lists.Map(slices.Concat(l.DeviceSources(), l.Cubins()), func(source string) string { return fsutil.Stem(source) + extension })
}

func withExtension(path, extension string) string {
	return strings.TrimSuffix(path, filepath.Ext(path)) + extension
}
