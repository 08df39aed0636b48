package gobuild

import (
	"context"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/gobuild/objcache"
	"github.com/gogpu/gogpu/internal/gocmd"
	"github.com/gogpu/gogpu/internal/gosource"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// build carries out build, install, run, test and vet.
func (s *session) build(ctx context.Context, cfg *config.Config, kernels []*kernelPackage) error {
	spec, err := s.newSpec(cfg)
	if err != nil {
		return err
	}
	f, err := spec.loadFleet(ctx)
	if err != nil {
		return err
	}
	if len(kernels) > 0 && s.line.Verb != gocmd.Vet {
		if err := s.prepareKernels(ctx, f, kernels, spec); err != nil {
			return err
		}
	}
	// A CUDA project's cgo code may call the driver or the runtime, or may need no toolkit at all.
	isCUDAProject := cfg.Path != "" || len(kernels) > 0
	if s.toolkit == nil && isCUDAProject && len(spec.Packages) > 0 && s.env.OS == runtime.GOOS {
		s.noToolkit = s.findToolkit(ctx, f)
	}
	spec.useToolkit(s.toolkit)
	env, err := s.cgoEnvironment(kernels)
	if err != nil {
		return err
	}
	// Even a program without cgo may hold device code, in an embedded file or a string.
	systemHasCUDA := s.env.OS == "linux" || s.env.OS == "windows"
	mayNeedCheck := systemHasCUDA && len(f.Targets())+len(spec.Files) > 0
	if s.line.Verb == gocmd.Vet || !mayNeedCheck && len(spec.Packages) == 0 {
		return s.runGo(ctx, "", env...)
	}
	spec.Checked = mayNeedCheck || s.env.OS == "linux"
	if len(f.Targets()) > 0 {
		spec.setDigest(f)
	}
	path, err := s.guard.ScratchPath("link.json")
	if err != nil {
		return err
	}
	toolexec, err := spec.save(path)
	if err != nil {
		return err
	}
	return s.runGo(ctx, toolexec, env...)
}

// cgoEnvironment adds flags to the user's CGO_CPPFLAGS.
func (s *session) cgoEnvironment(kernels []*kernelPackage) ([]string, error) {
	cppFlags := s.cgoFlags()
	if headers := s.untrackedHeaders(withLinkedKernels(kernels)); len(headers) > 0 {
		cppFlags = append(cppFlags, "-DGOGPU_HEADERS_"+headers.Digest())
	}
	if len(cppFlags) == 0 {
		return nil, nil
	}
	flags, err := gocmd.Join(cppFlags...)
	return []string{"CGO_CPPFLAGS=" + strings.TrimSpace(s.env.CPPFlags+" "+flags)}, err
}

// prepareKernels compiles and verifies the kernels, and enters them in the spec.
func (s *session) prepareKernels(ctx context.Context, f *fleet.Fleet, kernels []*kernelPackage, spec *linkSpec) error {
	text.Warn(s.console, f.Warnings...)
	defer s.startChecker(f)()
	s.checker.WarmUp()
	for _, pkg := range kernels {
		if err := s.checkGenerated(ctx, f, pkg, spec); err != nil {
			return err
		}
	}
	linked := withLinkedKernels(kernels)
	if len(linked) == 0 {
		return nil
	}
	if s.line.Value("compiler") == "gccgo" {
		return problem.New("kernels cannot be linked with -compiler=gccgo").
			Fix("use the gc compiler, or set syso = true and run gogpu generate")
	}
	if s.line.Bool("trimpath") {
		s.warnOfUntrimmed(linked)
	}
	c, err := s.newCompiler(ctx, f)
	if err != nil {
		return err
	}
	if err := c.compilePackages(ctx, linked, spec); err != nil {
		return err
	}
	s.cache.Trim()
	spec.addPlan(c)
	return nil
}

func withLinkedKernels(packages []*kernelPackage) []*kernelPackage {
	return lists.Filter(packages, func(pkg *kernelPackage) bool { return len(pkg.linked) > 0 })
}

func (c *compiler) compilePackages(ctx context.Context, packages []*kernelPackage, spec *linkSpec) (err error) {
	tasks := make([][]*task, len(packages))
	for i, pkg := range packages {
		if tasks[i], err = c.linkTasks(ctx, pkg.linked, c.line.Bool("trimpath")); err != nil {
			return err
		}
	}
	if err := c.runAll(ctx, slices.Concat(tasks...)); err != nil || c.line.Bool("n") {
		return err
	}
	for i, pkg := range packages {
		if err := c.checkCached(ctx, pkg, tasks[i]); err != nil {
			return err
		}
		spec.Packages[pkg.ImportPath].addKernels(c.fleet, pkg, tasks[i])
	}
	return nil
}

// untrackedHeaders returns the headers of the module that cgo files include, but
// that the go command does not watch: all but the .h files in the package's
// own folder. After an edit, Go and CUDA would otherwise disagree on a struct.
func (s *session) untrackedHeaders(packages []*kernelPackage) objcache.Files {
	untracked := objcache.Files{}
	watchedExtensions := []string{".go", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx"}
	for _, pkg := range packages {
		cgo := objcache.Unit{Dir: pkg.Dir, Sources: slices.Concat(pkg.CgoFiles, pkg.CFiles, pkg.CXXFiles)}
		for _, flag := range slices.Concat(pkg.CgoCPPFLAGS, pkg.CgoCFLAGS) {
			if dir := strings.TrimPrefix(flag, "-I"); !strings.HasPrefix(dir, "-") && dir != "" {
				cgo.IncludeDirs = append(cgo.IncludeDirs, dir)
			}
		}
		for name, sum := range s.cache.Scan(cgo) {
			if filepath.IsAbs(name) {
				name = gosource.Relative(pkg.Dir, name)
			}
			watched := filepath.Dir(name) == "." && slices.Contains(watchedExtensions, filepath.Ext(name))
			if !watched && fsutil.Within(pkg.Root(), filepath.Join(pkg.Dir, name)) && !pkg.Downloaded() {
				untracked[pkg.ImportPath+"/"+name] = sum
			}
		}
	}
	return untracked
}
