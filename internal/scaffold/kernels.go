package scaffold

import (
	"go/build/constraint"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/gobuild/glue"
	"github.com/gogpu/gogpu/internal/gobuild/objcache"
	"github.com/gogpu/gogpu/internal/gosource"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
)

// proposeKernels returns [[kernel]] tables for the CUDA sources that a module's Go code
// calls through cgo, or whose PTX or fatbin it names, and for those whose kernels nothing launches.
// Paths are relative to moduleDir.
func proposeKernels(moduleDir string) ([]config.Kernel, error) {
	tree := moduleTree{
		root: moduleDir, cuda: map[string][]string{}, texts: map[string]gosource.Source{}, cgo: map[string]bool{},
		callers: map[string][]caller{}, embedders: map[string]string{}, compiles: map[string]gosource.Compile{},
	}
	if err := tree.read(); err != nil {
		return nil, err
	}
	var kernels []config.Kernel
	for _, dir := range slices.Sorted(maps.Keys(tree.cuda)) {
		kernels = append(kernels, tree.proposeFor(dir)...)
	}
	return kernels, nil
}

// A use is how Go code takes in a CUDA source.
type use struct {
	pkg    string
	output config.Output

	// flags are those of its //go:generate line, joined by line ends.
	flags string
}

func (t *moduleTree) proposeFor(dir string) []config.Kernel {
	groups := map[use][]string{}
	var uses []use
	var unclaimed []string
	for _, source := range t.cuda[dir] {
		if slices.Contains(t.included, source) || slices.Contains(t.texts[source].Functions(), "main") {
			continue
		}
		found, ok := t.useOf(source)
		if !ok {
			unclaimed = append(unclaimed, source)
			continue
		}
		if groups[found] == nil {
			uses = append(uses, found)
		}
		groups[found] = append(groups[found], source)
	}
	var kernels []config.Kernel
	for _, found := range uses {
		if found.output == config.OutputLink {
			// The sources that Go calls usually call their neighbours.
			groups[found], unclaimed = append(groups[found], unclaimed...), nil
		}
		kernels = append(kernels, t.table(dir, found, groups[found]))
	}
	return kernels
}

func (t *moduleTree) useOf(source string) (use, bool) {
	dir, code := path.Dir(source), t.texts[source]
	linked := use{pkg: dir, output: config.OutputLink, flags: strings.Join(t.generateFlags(source), "\n")}
	if callers := t.callersOf(source); len(callers) > 0 {
		if !t.cgo[dir] {
			linked.pkg = callers[0].dir
		}
		return linked, true
	}
	for _, output := range []config.Output{config.OutputFatbin, config.OutputPTX} {
		if embedder, ok := t.embedders[fsutil.Stem(source)+"."+string(output)]; ok {
			return use{pkg: embedder, output: output}, true
		}
		if t.embedders["*."+string(output)] == dir {
			return use{pkg: dir, output: output}, true
		}
	}
	// Kernels that no host code launches are taken to be for Go to launch. The Go code cannot
	// show that yet, since the functions that it would call have still to be generated.
	_, hasGenerateLine := t.compiles[source]
	isSpokenFor := t.cgo[dir] || hasGenerateLine && len(t.launchers) == 0
	if code.Has("__global__") && !code.Has("<<<") && !isSpokenFor {
		return use{pkg: t.launcherOf(dir), output: config.OutputGo}, true
	}
	return linked, t.cgo[dir] && code.Has("<<<")
}

// launcherOf returns the package for the Go functions of a folder's kernels. That is usually the folder
// itself. But if the folder is no Go package, and exactly one package uses package cuda, they go into that one.
func (t *moduleTree) launcherOf(dir string) string {
	launchers := text.Distinct(t.launchers)
	isPackage := slices.ContainsFunc(t.files, func(file string) bool { return path.Dir(file) == dir && path.Ext(file) == ".go" })
	if isPackage || len(launchers) != 1 || slices.ContainsFunc(t.imports, func(imported string) bool { return strings.HasSuffix(imported, "/"+dir) }) {
		return dir
	}
	return launchers[0]
}

func (t *moduleTree) callersOf(source string) []caller {
	var callers []caller
	for _, function := range t.texts[source].Functions() {
		callers = append(callers, t.callers[function]...)
	}
	return callers
}

// generateFlags returns those flags of a source's //go:generate line that gpu.toml may have, with paths from its folder.
func (t *moduleTree) generateFlags(source string) []string {
	compile, ok := t.compiles[source]
	if !ok {
		return nil
	}
	root, _ := filepath.Abs(t.root)
	flags := compile.Line.Without(cmdline.IncludePath).Words()
	for _, list := range compile.Line.Values(cmdline.IncludePath) {
		for _, dir := range cmdline.SplitList(list) {
			if !filepath.IsAbs(dir) {
				dir = gosource.Relative(root, fsutil.Resolve(compile.Line.Dir, dir))
			}
			flags = append(flags, "-I"+dir)
		}
	}
	return config.AllowedFlags(flags)
}

// tags returns the build constraints under which Go code calls the sources.
func (t *moduleTree) tags(pkg string, sources []string) []string {
	var conditions []string
	for _, source := range sources {
		for _, caller := range t.callersOf(source) {
			if caller.dir == pkg {
				conditions = append(conditions, caller.condition)
			}
		}
	}
	var split func(constraint.Expr) []string
	split = func(condition constraint.Expr) []string {
		if both, ok := condition.(*constraint.AndExpr); ok {
			return append(split(both.X), split(both.Y)...)
		}
		return []string{condition.String()}
	}
	if either := glue.Either(conditions); either != nil {
		return split(either)
	}
	return nil
}

func (t *moduleTree) table(dir string, found use, sources []string) config.Kernel {
	kernel := config.Kernel{Output: found.output}
	if found.output == config.OutputLink {
		kernel.Tags = t.tags(found.pkg, sources)
	}
	if found.pkg != dir {
		kernel.Package = found.pkg
	}
	slices.Sort(sources)
	for _, source := range sources {
		kernel.Sources = append(kernel.Sources, gosource.EscapeGlob(source))
		kernel.RDC = kernel.RDC || t.texts[source].Has("extern __device__")
		for _, include := range objcache.Includes([]byte(t.texts[source])) {
			if lib := libraryOf(include); lib != "" && found.output == config.OutputLink {
				kernel.Libs = append(kernel.Libs, lib)
			} else if folder, ok := t.includeDir(dir, include); ok {
				kernel.Flags.Value = append(kernel.Flags.Value, "-I"+folder)
			}
		}
	}
	if len(sources) == len(t.cuda[dir]) {
		kernel.Sources = []string{path.Join(gosource.EscapeGlob(dir), "*.cu")}
	}
	kernel.Libs, kernel.Flags.Value = text.Distinct(kernel.Libs), text.Distinct(kernel.Flags.Value)
	own := strings.FieldsFunc(found.flags, func(r rune) bool { return r == '\n' })
	kernel.Flags.Value = slices.Concat(own, lists.Without(kernel.Flags.Value, own))
	return kernel
}

// includeDir returns the module's one folder that holds a header which is not beside the source.
func (t *moduleTree) includeDir(dir, include string) (string, bool) {
	var folders []string
	for _, file := range t.files {
		if file == path.Join(dir, include) {
			return "", false
		}
		if folder, ok := strings.CutSuffix("/"+file, "/"+include); ok {
			folders = append(folders, path.Join(".", folder))
		}
	}
	if len(folders) != 1 {
		return "", false
	}
	return folders[0], true
}

// libraryOf returns the CUDA library that a header declares, if any.
func libraryOf(header string) string {
	switch header {
	case "cublas_v2.h":
		return "cublas"
	case "cusolverDn.h", "cusolverSp.h":
		return "cusolver"
	case "cublas.h", "cublasLt.h", "cudnn.h", "cufft.h", "curand.h", "cusparse.h", "nccl.h", "nvjpeg.h", "nvrtc.h":
		return fsutil.Stem(header)
	}
	return ""
}
