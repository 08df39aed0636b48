package gobuild

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/cudalib"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/gosource"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/toolchain"
)

// hint explains a failed link from the host linker's messages, or returns nil.
// The patterns cover GNU ld, gold, lld and mold.
func (p *program) hint(messages string) *problem.Problem {
	if missing := missingInputs(messages); len(missing) > 0 {
		return p.hintMissing(missing[0])
	}
	twice := namedIn(messages, "(?:multiple definition of [`']|duplicate symbol: )([^'\n]+)")
	if len(twice) > 0 && len(p.objects()) > 0 {
		return problem.New("%s is defined twice, and %s", text.Printable(twice[0]), builtHere).
			Fix("if a #cgo LDFLAGS line or a .syso file holds an earlier build of them, remove it").
			Fix("if a C or C++ file of the package defines it too, which the go command compiles, move that file out")
	}
	symbols := namedIn(messages, "undefined (?:reference to [`']|symbol: )(?:\\w+::)*(\\w+)")
	if len(symbols) == 0 {
		return nil
	}
	callers := p.callersOf(symbols)
	for _, pkg := range callers {
		if source, symbol := findDefinition(pkg, symbols); source != "" {
			return p.hintUndefined(pkg, source, symbol)
		}
	}
	if strings.Contains(messages, "__cudaRegisterLinkedBinary") {
		return problem.New("some relocatable device code had no device link").Fix("set rdc = true in its [[kernel]], in place of a flag")
	}
	for _, pkg := range callers {
		if pkg.Vendored() {
			return withVendorAdvice(problem.New("if %s has kernels, its gpu.toml or their sources were not vendored", pkg.ImportPath))
		}
	}
	return nil
}

const builtHere = "gogpu builds and links the declared kernels itself"

// hintMissing explains a -l flag or a file that the linker could not find.
func (p *program) hintMissing(input string) *problem.Problem {
	library := strings.TrimPrefix(input, "-l")
	switch {
	case len(new(toolchain.Toolkit).MissingLibraries([]string{library})) > 0, p.spec.Toolkit == "":
		return nil // explainFailure names all of these at once, when the build has ended
	case input == "-lcuda":
		return problem.New("-lcuda needs the driver or the toolkit's stubs, and this machine has neither").
			Fix("install the toolkit's cuda-driver-dev package")
	case isCUDALibrary(input):
		return problem.New("this toolkit lacks %s", input).Fix("install that library's development package, or add -L with its folder to CGO_LDFLAGS")
	case len(p.objects()) == 0:
		return nil
	case slices.ContainsFunc(p.packages, func(pkg cgoPackage) bool { return slices.Contains(pkg.Libs, library) }):
		return problem.New("a [[kernel]] asks for %s, and the linker has no such library", text.Printable(input)).
			Fix("correct libs, or add -L with its folder to flags")
	default:
		return problem.New("%s is missing, and %s", text.Printable(input), builtHere).Fix("if it used to hold them, remove it from the #cgo LDFLAGS line")
	}
}

// missingInputs returns the -l flags and files that the linker could not find.
func missingInputs(messages string) []string {
	return namedIn(messages, `(?:cannot find|unable to find library|cannot open) (-l[^\s:]+|[^\n:]+\.(?:a|o|so)\b)`)
}

// namedIn returns each text that the pattern's one group matches in the messages, once.
func namedIn(messages, pattern string) []string {
	matches := regexp.MustCompile(pattern).FindAllStringSubmatch(messages, -1)
	return text.Distinct(lists.Map(matches, func(match []string) string { return match[1] }))
}

func isCUDALibrary(flag string) bool {
	name, isLibrary := strings.CutPrefix(flag, "-l")
	return isLibrary && cudalib.IsNVIDIA("lib"+name)
}

// callersOf returns the packages whose files mention one of the symbols, or all if none does.
func (p *program) callersOf(symbols []string) []cgoPackage {
	callers := lists.Filter(p.packages, func(pkg cgoPackage) bool {
		return slices.ContainsFunc(pkg.CgoFiles, func(file string) bool {
			content, _ := os.ReadFile(filepath.Join(pkg.Dir, file))
			return slices.ContainsFunc(symbols, gosource.Source(content).Has)
		})
	})
	if len(callers) == 0 {
		return p.packages
	}
	return callers
}

// findDefinition looks for one of the symbols in the CUDA sources of a package's module.
func findDefinition(pkg cgoPackage, symbols []string) (source, symbol string) {
	_ = gosource.Walk(pkg.Root(), func(path string) {
		// The first definition counts, unless there is one in the package's own folder.
		isBetter := source == "" || filepath.Dir(path) == pkg.Dir
		if filepath.Ext(path) != ".cu" || !isBetter {
			return
		}
		for _, function := range gosource.ReadSource(path).Functions() {
			if slices.Contains(symbols, function) {
				source, symbol = path, function
			}
		}
	})
	return source, symbol
}

func (p *program) hintUndefined(pkg cgoPackage, source, symbol string) *problem.Problem {
	lead := fmt.Sprintf("%s is defined in %s", symbol, displayFrom(p.spec.Dir, source))
	if slices.ContainsFunc(p.objects(), func(o linkedObject) bool { return fsutil.Same(o.Source, source) }) {
		return problem.New("%s, but not under the name that its caller uses", lead).Fix(`declare it extern "C", and not static, in both places`)
	}
	base := filepath.Dir(p.spec.Config)
	if p.spec.Config == "" || !fsutil.Within(base, source) {
		base = pkg.Root()
	}
	if pkg.Downloaded() && !pkg.Vendored() {
		return problem.New("%s, and %s declares no kernels", lead, pkg.ImportPath).
			Fix("give that module a gpu.toml with a [[kernel]], upstream or in a copy named by replace")
	}
	table := fmt.Sprintf("sources = [%q]", gosource.EscapeGlob(gosource.Relative(base, source)))
	if filepath.Dir(source) != pkg.Dir {
		table += fmt.Sprintf(" and package = %q", gosource.Relative(base, pkg.Dir))
	}
	hint := problem.New("%s, which no [[kernel]] links into %s", lead, pkg.ImportPath)
	if pkg.Vendored() {
		hint.Because("go mod vendor drops a gpu.toml that is not in the folder of an imported package")
	}
	return hint.Fix("add a [[kernel]] with %s to %s", table, displayFrom(p.spec.Dir, filepath.Join(base, "gpu.toml")))
}
