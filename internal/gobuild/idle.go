package gobuild

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/gobuild/binding"
	"github.com/gogpu/gogpu/internal/gobuild/glue"
	"github.com/gogpu/gogpu/internal/gobuild/objcache"
	"github.com/gogpu/gogpu/internal/gocmd"
	"github.com/gogpu/gogpu/internal/gosource"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// explainIdle says why generate has written nothing. If the packages have //go:generate
// lines, those may be all that the user wants, so it speaks only if functions are missing.
func (s *session) explainIdle(cfg *config.Config, hasOutputs bool) {
	hasLines := !isNestedGenerate() &&
		slices.ContainsFunc(s.packages, func(pkg *gocmd.Package) bool { return gosource.HasGenerators(pkg.Dir) })
	if hasLines && !slices.ContainsFunc(s.packages, lacksFunctions) {
		return
	}
	var idle *problem.Problem
	switch {
	case hasOutputs && isNestedGenerate():
		return // gogpu generate may just have written them, before it ran this line
	case hasOutputs:
		idle = problem.New("the generated kernels are up to date")
	case len(cfg.Kernels) == 0:
		idle = problem.New("nothing to generate: no [[kernel]] is declared").
			Fix("run gogpu init, which adds one for the .cu files that have neither a main function nor launches of their own")
	default:
		idle = problem.New("nothing to generate: %s", noGeneratedOutput)
	}
	if undeclared := s.undeclaredSources(cfg); len(undeclared) > 0 {
		idle.Because("no [[kernel]] has the kernels of %s", strings.Join(undeclared, ", ")).
			Fix(`to call them from Go, add them to the sources of a [[kernel]] with output = "go"`)
	}
	text.Say(s.console, idle.Error())
}

const noGeneratedOutput = `no [[kernel]] of these packages has output = "go", "fatbin" or "ptx", or syso = true`

// undeclaredSources returns the chosen packages' sources that have kernels, and that
// no [[kernel]] names and no declared source includes.
func (s *session) undeclaredSources(cfg *config.Config) (undeclared []string) {
	root := "."
	declared := map[string]bool{}
	if cfg.Path != "" {
		root = cfg.Dir()
		sets, _ := setsByFolder(cfg) // which has succeeded before
		for _, folder := range sets {
			for _, set := range folder {
				for name := range new(objcache.Scanner).Scan(set.unit(noEnvironment, set.sources...)) {
					declared[fsutil.RealPath(fsutil.Resolve(root, name))] = true
				}
			}
		}
	}
	_ = gosource.Walk(root, func(path string) {
		isSource := filepath.Ext(path) == ".cu" && !isEditorFile(path) && s.chosen(fsutil.RealPath(filepath.Dir(path)))
		if isSource && !declared[fsutil.RealPath(path)] && gosource.ReadSource(path).Has("__global__") {
			undeclared = append(undeclared, display(path))
		}
	})
	return undeclared
}

// lacksFunctions tells a package that imports package cuda and has .cu files, but no generated functions yet.
func lacksFunctions(pkg *gocmd.Package) bool {
	sources, _ := fs.Glob(os.DirFS(pkg.Dir), "*.cu")
	return len(sources) > 0 && slices.Contains(pkg.Imports, binding.RuntimePackage) && !slices.Contains(pkg.GoFiles, glue.EmbedFile)
}
