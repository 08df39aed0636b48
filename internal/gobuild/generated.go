package gobuild

import (
	"context"
	"path/filepath"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/gobuild/glue"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// checkGenerated makes sure that the generated code in a build is current and
// serves its fleet. A build writes nothing into the source tree, so it cannot mend either.
func (s *session) checkGenerated(ctx context.Context, f *fleet.Fleet, pkg *kernelPackage, spec *linkSpec) error {
	if err := s.checkCurrent(f, pkg); err != nil {
		return err
	}
	fix, sourceDir := "declare that GPU in gpu.toml, and run gogpu generate", pkg.Root()
	if pkg.Dependency() {
		fix = "run gogpu generate for this fleet in a copy of " + pkg.Module.Path + ", and name the copy with replace in go.mod"
	} else if f.Override() == "" && len(f.Declared) > 0 {
		fix = "run gogpu generate"
	}
	if len(pkg.embedded) > 0 {
		sourceDir = pkg.embedded[0].from.Dir()
	}
	// The records serve even where the gpu.toml is gone, as after go mod vendor.
	for _, name := range generatedGoFiles(pkg.Package) {
		if name != glue.EmbedFile && len(pkg.linked) > 0 {
			continue // fresh objects take the place of the .syso
		}
		records, err := glue.Read(filepath.Join(pkg.Dir, name))
		if err != nil {
			return err
		}
		for _, record := range records {
			scope := f.ForSource(filepath.Join(sourceDir, record.Source))
			out := generatedOutput(filepath.Join(pkg.Dir, record.File), scope.Targets)
			// Someone who merely imports the package may know nothing of gpu.toml.
			out.MayLackTargets = f.Config.Path == "" && f.Override() == ""
			out.Advice.Instead = fix
			if err := s.checker.Approve(ctx, out); err != nil {
				return err
			}
			spec.addGenerated(pkg.ImportPath, out, scope)
		}
	}
	return nil
}

func (s *session) checkCurrent(f *fleet.Fleet, pkg *kernelPackage) error {
	// A downloaded module may lack its sources, and its users cannot generate.
	if len(pkg.embedded) == 0 || pkg.Downloaded() {
		return nil
	}
	g, err := embedGlue(pkg.Dir, pkg.embedded)
	if err != nil {
		return err
	}
	where := ""
	if from := pkg.embedded[0].from; from.Path != f.Config.Path {
		where = " in " + display(from.Dir())
	}
	for _, a := range g.artifacts {
		if reason := a.staleness(&s.cache.Scanner); reason != "" {
			s.reportStale(a.path, reason, where)
			err = check.ErrRefused
		}
	}
	return err
}

func (s *session) reportStale(path, reason, where string) {
	text.Say(s.console, problem.New("%s is out of date: %s", display(path), reason).Fix("run gogpu generate%s, and commit the result", where).Error())
}

// generatedOutput describes a generated file for the checker. It needs no warning of JIT,
// since either generate gave one with its plan, or the user asked for PTX.
func generatedOutput(path string, targets []gencode.Target) check.Output {
	return check.Output{Path: path, Name: display(path), Targets: targets, Kind: check.Generated, ExpectsJIT: true}
}
