package gobuild

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/gobuild/objcache"
	"github.com/gogpu/gogpu/internal/gocmd"
	"github.com/gogpu/gogpu/internal/gosource"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/manifest"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/toolchain"
)

// A linkSpec is what a build tells its -toolexec processes.
type linkSpec struct {
	// Toolexec is the user's own, which runs inside ours.
	Toolexec []string

	// Digest changes when programs must be linked and verified again. It is
	// empty when there is no target to verify them for.
	Digest string

	// Checked is false for programs of a system that has no CUDA.
	Checked bool

	// Generated are the files of gogpu generate that each package holds, by import path.
	Generated map[string][]check.Object

	// Packages are those with cgo, by import path.
	Packages map[string]*cgoPackage

	Dir      string               // the user's working folder
	Config   string               // the build's gpu.toml, if it has one
	Unserved []gencode.Capability // of local GPUs that the plan left out

	// OwnDirs and DependencyDirs tell the project's files from those of its dependencies.
	OwnDirs, DependencyDirs []string

	// Files are each package's .syso files and embedded files, which Go links with or without cgo.
	Files map[string][]string

	// Portable programs, which -trimpath asks for, may name none of the builder's folders.
	Portable bool

	// BuiltFor and Toolkit, a CUDA release, are for the manifest of the linked kernels.
	BuiltFor, Toolkit string

	IncludeDirs, LibDirs []string
	CC                   string
	StubsDir             string
	SharedRuntime        bool
	LDFlags              []string // CGO_LDFLAGS
	AR, PkgConfig        []string
}

// A cgoPackage is what the link needs to know of a package that calls C.
type cgoPackage struct {
	*gocmd.Package

	// LDFlags are those of its #cgo lines, with a -l for each pkg-config name.
	LDFlags []string

	// These come from its [[kernel]] tables.
	Libs, LibDirs []string
	Objects       []linkedObject

	// Superseded are objects of its #cgo lines whose sources are among those kernels.
	Superseded []string
}

// A linkedObject is a compiled kernel.
type linkedObject struct {
	check.Object
	Sum     string
	Source  string // empty for a device link
	Partial bool   // for only some of the fleet
}

func (s *session) newSpec(cfg *config.Config) (*linkSpec, error) {
	spec := &linkSpec{Packages: map[string]*cgoPackage{}, Files: map[string][]string{}, Generated: map[string][]check.Object{}, Config: cfg.Path, CC: s.env.CC}
	// A program that is run at once and thrown away must still find its libraries.
	isKept := s.line.Verb == gocmd.Build || s.line.Verb == gocmd.Install || s.line.Bool("c")
	spec.Portable = s.line.Bool("trimpath") && isKept
	for _, pkg := range s.packages {
		spec.addFiles(pkg)
		if !pkg.UsesCgo() {
			continue
		}
		flags := slices.Clone(pkg.CgoLDFLAGS)
		for _, name := range pkg.CgoPkgConfig {
			// The toolkit's pkg-config files are named like cudart-12.4.
			library, _, _ := strings.Cut(name, "-")
			flags = append(flags, "-l"+library)
		}
		spec.Packages[pkg.ImportPath] = &cgoPackage{Package: pkg, LDFlags: flags}
	}
	spec.OwnDirs, spec.DependencyDirs = text.Distinct(spec.OwnDirs), text.Distinct(spec.DependencyDirs)
	var err error
	if spec.Dir, err = os.Getwd(); err != nil {
		return nil, err
	}
	if spec.LDFlags, err = gocmd.Split(s.env.LDFlags); err != nil {
		return nil, err
	}
	if spec.AR, err = gocmd.Split(s.env.AR); err != nil {
		return nil, err
	}
	if spec.PkgConfig, err = gocmd.Split(s.env.PkgConfig); err != nil {
		return nil, err
	}
	spec.Toolexec, err = gocmd.Split(s.line.Value("toolexec"))
	return spec, err
}

func (spec *linkSpec) addFiles(pkg *gocmd.Package) {
	isReplacedFromOutside := pkg.Dependency() && !fsutil.Within(filepath.Dir(spec.Config), pkg.Root())
	if pkg.Downloaded() || isReplacedFromOutside {
		spec.DependencyDirs = append(spec.DependencyDirs, pkg.Root())
	} else if !pkg.Dependency() {
		spec.OwnDirs = append(spec.OwnDirs, pkg.Root())
	}
	for _, name := range slices.Concat(pkg.SysoFiles, pkg.EmbedFiles) {
		spec.Files[pkg.ImportPath] = append(spec.Files[pkg.ImportPath], filepath.Join(pkg.Dir, name))
	}
}

// addGenerated tells the link of a generated file that has been approved already. The link judges it
// for the declared targets alone, since that approval has warned of any local GPU that it does not serve.
func (spec *linkSpec) addGenerated(importPath string, out check.Output, scope fleet.Scope) {
	object := check.ObjectFor(out.Path, out.Name, scope)
	if declared := lists.Filter(scope.Targets, func(t gencode.Target) bool { return !t.Local }); len(declared) > 0 {
		object.Targets = declared
	}
	spec.Generated[importPath] = append(spec.Generated[importPath], object)
}

func (spec *linkSpec) loadFleet(ctx context.Context) (*fleet.Fleet, error) {
	return fleet.Load(ctx, fleet.Options{Search: fleet.Search{Explicit: spec.Config, Dir: spec.Dir}})
}

func (p *cgoPackage) addKernels(f *fleet.Fleet, pkg *kernelPackage, tasks []*task) {
	for _, set := range pkg.linked {
		p.Libs = append(p.Libs, set.Libs...)
		p.LibDirs = append(p.LibDirs, set.libraryDirs()...)
	}
	for _, t := range tasks {
		object := linkedObject{Object: check.ObjectFor(t.object.Path, t.name(), t.scope), Sum: t.object.Sum, Partial: isPartial(f, t.scope)}
		object.Required = true
		if t.source != "" {
			object.Source = t.set.abs(t.source)
		}
		p.Objects = append(p.Objects, object)
	}
	if slices.ContainsFunc(p.LDFlags, func(flag string) bool { return filepath.Ext(flag) == ".o" }) {
		p.supersede()
	}
}

// supersede takes out of the link each object that a //go:generate line compiles
// from one of the kernels. It is missing, or would define them a second time.
func (p *cgoPackage) supersede() {
	for _, file := range slices.Concat(p.GoFiles, p.CgoFiles) {
		for _, compile := range gosource.GenerateLines(filepath.Join(p.Dir, file)) {
			if !slices.ContainsFunc(p.Objects, func(o linkedObject) bool { return fsutil.Same(o.Source, compile.Source) }) {
				continue
			}
			stale := lists.Filter(p.LDFlags, func(flag string) bool { return fsutil.Resolve(p.Dir, flag) == compile.Object })
			p.LDFlags, p.Superseded = lists.Without(p.LDFlags, stale), append(p.Superseded, stale...)
		}
	}
}

// useToolkit gives the link the libraries of a toolkit, which may be nil.
func (spec *linkSpec) useToolkit(toolkit *toolchain.Toolkit) {
	if toolkit != nil {
		spec.IncludeDirs, spec.LibDirs, spec.StubsDir = toolkit.IncludeDirs, toolkit.LibDirs, toolkit.StubsDir
		spec.Toolkit = toolkit.Version.String()
	}
}

// addPlan records what the compiles have decided.
func (spec *linkSpec) addPlan(c *compiler) {
	spec.SharedRuntime = c.needsSharedRuntime()
	for _, target := range c.fleet.Local {
		if !c.servesLocal(target) {
			spec.Unserved = append(spec.Unserved, target.Arch.Capability)
		}
	}
	spec.BuiltFor = manifest.Describe(c.served(c.fleet.DefaultScope()))
}

// setDigest sums up what the go command does not see: the objects, the libraries, and the fleet that a link is judged for.
// It becomes part of the program's build ID, so for a portable program it depends on contents alone.
func (spec *linkSpec) setDigest(f *fleet.Fleet) {
	policy, _ := os.ReadFile(f.Config.Path)
	parts := []string{"link 2", objcache.TextSum(policy), fmt.Sprint(f.Targets(), spec.SharedRuntime, spec.Toolkit, spec.Portable)}
	dirs := append([]string{spec.StubsDir}, spec.LibDirs...)
	libs := []string{"cudart_static"}
	for _, path := range slices.Sorted(maps.Keys(spec.Packages)) {
		pkg := spec.Packages[path]
		for _, object := range pkg.Objects {
			parts = append(parts, path, object.Sum)
		}
		parts, libs, dirs = append(parts, pkg.Libs...), append(libs, pkg.Libs...), append(dirs, pkg.LibDirs...)
	}
	identity := cache.Identity
	if spec.Portable {
		identity, dirs = lastingDigest, nil
	}
	spec.Digest = cache.Key(slices.Concat(parts, dirs, spec.identifyArchives(libs, identity))...)
}

// identifyArchives notices a static library that was built again, which the go command does not.
func (spec *linkSpec) identifyArchives(libs []string, identity func(path string) string) []string {
	link := check.Link{Libraries: libs, LibDirs: slices.Clone(spec.LibDirs)}
	link.AddLinkerWords(spec.LDFlags)
	for _, pkg := range spec.Packages {
		link.LibDirs = append(link.LibDirs, pkg.LibDirs...)
		link.AddLinkerWords(pkg.LDFlags)
	}
	archives := link.Files
	for _, dir := range text.Distinct(link.LibDirs) {
		for _, lib := range text.Distinct(link.Libraries) {
			archives = append(archives, filepath.Join(dir, "lib"+lib+".a"))
		}
	}
	identities := lists.Map(lists.Filter(archives, fsutil.Exists), identity)
	slices.Sort(identities)
	return identities
}
