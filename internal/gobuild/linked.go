package gobuild

import (
	"context"
	"os"
	"os/exec"
	"slices"

	"github.com/kballard/go-shellquote"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/check"
)

// check has the linker's output approved, with all the device code that went in.
func (p *program) check(ctx context.Context) error {
	f, err := p.spec.loadFleet(ctx)
	if err != nil {
		return err
	}
	checker := check.New(f, nil, check.PrintTo(os.Stderr))
	defer checker.Close()
	isUnserved := func(t gencode.Target) bool { return t.Local && slices.Contains(p.spec.Unserved, t.Arch.Capability) }
	out := check.Output{
		Path: p.call.Value("o"), Name: p.importPaths[0], Link: p.hostLink(ctx),
		Targets: slices.DeleteFunc(f.Targets(), isUnserved), ExpectsJIT: true, MayLackTargets: true,
	}
	for _, path := range p.importPaths {
		out.Objects = append(out.Objects, p.spec.Generated[path]...)
	}
	for _, object := range p.objects() {
		out.Objects = append(out.Objects, object.Object)
	}
	return checker.Approve(ctx, out)
}

// hostLink gathers what Go's linker hands the host linker, in its order, and the files that it takes in itself.
func (p *program) hostLink(ctx context.Context) check.Link {
	dir, _ := os.Getwd()
	link := check.Link{Dir: dir, ShownFrom: p.spec.Dir, ProjectDirs: p.spec.OwnDirs, Dependencies: p.spec.DependencyDirs}
	for _, path := range p.importPaths {
		link.Files = append(link.Files, p.spec.Files[path]...)
	}
	first, last := p.hostArguments()
	link.AddLinkerWords(slices.Concat(first, p.spec.LDFlags))
	for _, pkg := range p.packages {
		link.AddLinkerWords(slices.Concat(pkg.LDFlags, p.pkgConfigLibs(ctx, pkg)))
	}
	link.AddLinkerWords(slices.Concat(p.extldflags(), last))
	return link
}

// pkgConfigLibs asks again what the go command asked. Without an answer, the libraries count as the project's own.
func (p *program) pkgConfigLibs(ctx context.Context, pkg cgoPackage) []string {
	if len(pkg.CgoPkgConfig) == 0 || len(p.spec.PkgConfig) == 0 {
		return nil
	}
	words := slices.Concat(p.spec.PkgConfig, []string{"--libs"}, pkg.CgoPkgConfig)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir = pkg.Dir
	output, _ := cmd.Output()
	libs, _ := shellquote.Split(string(output))
	return libs
}
