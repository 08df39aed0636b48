package gobuild

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/gobuild/glue"
	"github.com/gogpu/gogpu/internal/gocmd"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// A kernelPackage is a package of the build that has kernels.
type kernelPackage struct {
	*gocmd.Package
	linked, embedded []*sourceSet
}

// A finder works out which [[kernel]] tables apply to a package.
type finder struct {
	cfg  *config.Config
	sets map[string]map[string][]*sourceSet // by gpu.toml, then by folder
}

// findMain returns the gpu.toml whose fleet the build is for: the one named or
// found from the working folder, or else that of the packages to build.
func findMain(explicit string, packages []*gocmd.Package) (*config.Config, error) {
	cfg, err := fleet.FindConfig(fleet.Search{Explicit: explicit})
	if err != nil || cfg.Path != "" {
		return cfg, err
	}
	var paths []string
	for _, pkg := range packages {
		if pkg.DepOnly {
			continue
		}
		if path := config.Nearest(pkg.Dir, limitOf(pkg)); path != "" {
			paths = append(paths, path)
		}
	}
	for _, path := range text.Distinct(paths) {
		next, err := config.Read(path)
		if err != nil {
			return nil, err
		}
		isAnotherFleet := len(next.Targets) > 0 && !slices.EqualFunc(cfg.Targets, next.Targets, sameTarget)
		switch {
		case cfg.Path == "", isAnotherFleet && len(cfg.Targets) == 0:
			cfg = next
		case isAnotherFleet && slices.ContainsFunc(packages, mayHaveKernels):
			return nil, problem.New("one build has one fleet, and these packages have those of %s and %s", display(cfg.Path), display(path)).
				Fix("build them one by one, or choose with --config")
		}
	}
	return cfg, nil
}

func sameTarget(a, b config.Target) bool { return a.Target == b.Target }

func mayHaveKernels(pkg *gocmd.Package) bool { return pkg.UsesCgo() || len(generatedGoFiles(pkg)) > 0 }

// generatedGoFiles returns the package's files that gogpu generate wrote.
func generatedGoFiles(pkg *gocmd.Package) []string {
	return lists.Filter(slices.Concat(pkg.GoFiles, pkg.CgoFiles), glue.IsGenerated)
}

// findKernels returns the packages that have kernels. Those of a package come
// from the main gpu.toml if it has any for it, or else from the package's own.
func (s *session) findKernels(cfg *config.Config) ([]*kernelPackage, error) {
	declared, err := checkedSets(cfg)
	if err != nil {
		return nil, err
	}
	f := finder{cfg: cfg, sets: map[string]map[string][]*sourceSet{cfg.Path: declared}}
	var found []*kernelPackage
	for _, pkg := range s.packages {
		sets, err := f.setsOf(pkg)
		if err != nil {
			return nil, err
		}
		kernels := &kernelPackage{Package: pkg}
		for _, set := range sets {
			if !set.Applies(s.line.TagIsSet(s.env)) {
				continue
			}
			// Without cgo files, as under other build tags, nothing can call linked code.
			if set.Output == config.OutputLink && !pkg.UsesCgo() {
				if usesCgo := glue.ReadPackage(pkg.Dir).UsesCgo; usesCgo && s.env.Cgo != "1" {
					s.needsCgo = pkg.ImportPath
				} else if !usesCgo && !set.Syso {
					text.Warn(s.console, fmt.Sprintf("%s: these kernels are left out, since no file of %s has import \"C\"; "+
						"set package to the one that calls them, or output to \"go\", \"fatbin\" or \"ptx\"", set.At, pkg.ImportPath))
				}
				continue
			}
			if err := f.admit(kernels, set); err != nil {
				return nil, err
			}
		}
		if len(kernels.linked)+len(kernels.embedded)+len(generatedGoFiles(pkg)) > 0 {
			found = append(found, kernels)
		}
	}
	return found, nil
}

// checkedSets is setsByFolder for the user's own gpu.toml, where a slip
// in any table is worth reporting.
func checkedSets(cfg *config.Config) (map[string][]*sourceSet, error) {
	sets, err := setsByFolder(cfg)
	for _, dir := range slices.Sorted(maps.Keys(sets)) {
		for _, set := range sets[dir] {
			if err := set.check(); err != nil {
				return nil, err
			}
			if !fsutil.Exists(dir) {
				return nil, problem.New("%s: there is no folder %s", set.At, display(set.abs(set.Package))).
					Fix("set package to the Go package's folder, relative to gpu.toml")
			}
			if set.Output == config.OutputLink && !set.Syso && !hasGoFiles(dir) {
				return nil, problem.New("%s: the folder %s has no Go package to link these kernels into", set.At, display(dir)).
					Fix(`set package to the folder of the Go package that calls them, such as package = "."`)
			}
		}
	}
	return sets, err
}

func hasGoFiles(dir string) bool {
	names, _ := fs.Glob(os.DirFS(dir), "*.go")
	return len(names) > 0
}

func (f *finder) setsOf(pkg *gocmd.Package) ([]*sourceSet, error) {
	isForeign := pkg.Downloaded() && !fsutil.Within(f.cfg.Dir(), pkg.Dir)
	if len(f.cfg.Kernels) > 0 && !isForeign {
		if sets := f.sets[f.cfg.Path][fsutil.RealPath(pkg.Dir)]; len(sets) > 0 {
			return sets, nil
		}
	}
	if !mayHaveKernels(pkg) {
		return nil, nil
	}
	path := config.Nearest(pkg.Dir, limitOf(pkg))
	if path == "" {
		return nil, nil
	}
	if _, known := f.sets[path]; !known {
		own, err := config.ReadKernels(path)
		if err != nil {
			return nil, fmt.Errorf("kernels of %s: %w", pkg.ImportPath, err)
		}
		if f.sets[path], err = setsByFolder(own); err != nil {
			return nil, err
		}
	}
	return f.sets[path][fsutil.RealPath(pkg.Dir)], nil
}

// admit adds a source set to its package, without the sources that an earlier set has.
func (f *finder) admit(pkg *kernelPackage, set *sourceSet) error {
	if set.Output != config.OutputLink {
		pkg.embedded = append(pkg.embedded, set)
		return nil
	}
	if pkg.Vendored() && set.unmatched != "" {
		if set.Syso {
			return nil // its .syso serves instead
		}
		return withVendorAdvice(problem.New("the kernels of %s are not in the vendor folder: no file matches %q (%s)", pkg.ImportPath, set.unmatched, set.At))
	}
	switch {
	case pkg.Vendored():
		set.advice = withVendorAdvice(problem.New("if a header of %s is missing:", pkg.ImportPath))
	case set.from != f.cfg:
		set.advice = problem.New("the kernels of %s are built for your fleet, not by the targets and rules of its own gpu.toml", pkg.ImportPath).
			Fix(`if a file is meant for some GPUs only, add a [[rule]] with files = ["**/NAME.cu"] to yours`)
	}
	unclaimed := *set
	for _, earlier := range pkg.linked {
		unclaimed.sources = lists.Without(unclaimed.sources, earlier.sources)
	}
	if len(unclaimed.sources) > 0 {
		pkg.linked = append(pkg.linked, &unclaimed)
	}
	return set.check()
}

func withVendorAdvice(p *problem.Problem) *problem.Problem {
	return p.Because("go mod vendor copies only the folders of imported Go packages").
		Fix("build with -mod=mod, or copy the module's other folders into vendor")
}

// limitOf returns the folder above which a package's gpu.toml cannot be, or ""
// for the root of its repository.
func limitOf(pkg *gocmd.Package) string {
	if pkg.Downloaded() {
		return pkg.Root()
	}
	return ""
}
