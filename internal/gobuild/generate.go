package gobuild

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/gobuild/glue"
	"github.com/gogpu/gogpu/internal/gocmd"
	"github.com/gogpu/gogpu/internal/gosource"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
)

// generate writes or checks the kernels' outputs, and then runs go generate.
func (s *session) generate(ctx context.Context, cfg *config.Config) error {
	files, err := s.findGlueFiles(cfg)
	if err != nil {
		return err
	}
	switch {
	case len(files) > 0:
		if err := s.regenerate(ctx, cfg, files); err != nil || s.line.Check {
			return err
		}
	case s.line.Check:
		return problem.New("nothing to check: %s", noGeneratedOutput).
			Fix("to check the outputs of //go:generate lines, run gogpu generate and then git diff --exit-code")
	default:
		s.explainIdle(cfg, false)
	}
	goFiles, _ := filepath.Glob("*.go")
	// go generate would fail in a folder without Go files, although the kernels below it are done.
	hasOnlyKernels := len(files) > 0 && len(s.line.Packages)+len(goFiles) == 0
	if isNestedGenerate() || hasOnlyKernels {
		return nil
	}
	return s.runGoGenerate(ctx, cfg)
}

// isNestedGenerate tells a call from a //go:generate line, which must not run those lines again.
func isNestedGenerate() bool { return os.Getenv("GOFILE") != "" && os.Getenv("GOLINE") != "" }

// findGlueFiles returns what the chosen packages have generated, or should have.
func (s *session) findGlueFiles(cfg *config.Config) ([]*glueFile, error) {
	sets, err := checkedSets(cfg)
	if err != nil || cfg.Path == "" {
		return nil, err
	}
	dirs := slices.Concat(slices.Collect(maps.Keys(sets)), s.generatedFolders(cfg))
	slices.Sort(dirs)
	var files []*glueFile
	for _, dir := range lists.Filter(slices.Compact(dirs), s.chosen) {
		embeds, err := embedGlue(dir, sets[dir])
		if err != nil {
			return nil, err
		}
		syso, err := sysoGlue(dir, sets[dir], s.env.Arch)
		if err != nil {
			return nil, err
		}
		files = append(files, embeds, syso)
	}
	files = slices.DeleteFunc(files, func(g *glueFile) bool { return len(g.artifacts)+len(g.leftovers) == 0 })
	// Refusing now leaves no package half written.
	for _, g := range files {
		paths := []string{g.path, filepath.Join(filepath.Dir(g.path), glue.TestFile)}
		for _, a := range g.artifacts {
			if a.isWrittenByHand() {
				return nil, problem.New("%s would be replaced by code from %s", display(a.path), a.sets[0].sources[0]).
					Because("neither gogpu nor nvcc has written that file").Fix("rename the file or the source, or remove the file")
			}
			paths = append(paths, a.path)
		}
		for _, path := range paths {
			if err := fsutil.Project(cfg.Dir()).Check(path); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

// generatedFolders finds earlier outputs of a gpu.toml, whose source sets may be gone.
func (s *session) generatedFolders(cfg *config.Config) []string {
	_, linkFile := glue.LinkFiles(s.env.Arch)
	var dirs []string
	_ = gosource.Walk(cfg.Dir(), func(path string) {
		dir, name := filepath.Dir(path), filepath.Base(path)
		isGenerated := name == glue.EmbedFile || name == linkFile
		if isGenerated && config.Nearest(dir, "") == cfg.Path {
			dirs = append(dirs, fsutil.RealPath(dir))
		}
	})
	return dirs
}

// chosen reports whether the command line names the package in dir. With no
// pattern all count, so that a --check at the top cannot pass by looking at nothing.
func (s *session) chosen(dir string) bool {
	// The go command does not list a folder that has no Go files yet.
	matches := func(pattern string) bool {
		top, recursive := strings.CutSuffix(pattern, "/...")
		top = fsutil.RealPath(top)
		isCovered := top == dir || recursive && fsutil.Within(top, dir)
		return isCovered && gocmd.IsFolderPattern(pattern)
	}
	return len(s.line.Packages) == 0 || slices.ContainsFunc(s.line.Packages, matches) ||
		slices.ContainsFunc(s.packages, func(pkg *gocmd.Package) bool { return fsutil.RealPath(pkg.Dir) == dir })
}

// portableFleet leaves out this machine's GPUs, since outputs are committed.
func portableFleet(ctx context.Context, cfg *config.Config) (*fleet.Fleet, error) {
	f, err := fleet.Load(ctx, fleet.Options{Search: fleet.Search{Explicit: cfg.Path}})
	if err != nil {
		return nil, err
	}
	if len(f.Declared) == 0 {
		return nil, problem.New("no target GPU: generated kernels are for declared targets, never this machine's GPUs, and %s gives none", display(cfg.Path)).
			Fix(`add a [[target]] with a line like gpu = "T4", or run "gogpu fleet add T4"`)
	}
	f.Local = nil
	return f, nil
}

// runGoGenerate runs the //go:generate lines with this program on PATH, as both nvcc and gogpu.
func (s *session) runGoGenerate(ctx context.Context, cfg *config.Config) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	shims, err := s.guard.ScratchPath("bin")
	if err != nil {
		return err
	}
	if err := cmp.Or(os.Mkdir(shims, 0o777), os.Symlink(self, filepath.Join(shims, "nvcc")), os.Symlink(self, filepath.Join(shims, "gogpu"))); err != nil {
		return err
	}
	env := []string{"PATH=" + shims + string(os.PathListSeparator) + os.Getenv("PATH")}
	if s.line.Config != "" || os.Getenv("GOGPU_CONFIG") != "" {
		// Each line runs in its own package's folder, where a relative path would not do.
		env = append(env, "GOGPU_CONFIG="+cfg.Path)
	}
	return s.runGo(ctx, "", env...)
}
