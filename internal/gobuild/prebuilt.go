package gobuild

import (
	"context"
	"os"
	"os/exec"
	"slices"

	"github.com/kballard/go-shellquote"

	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/origin"
)

// trace names modules that gogpu did not compile after the files that brought
// them, and returns those that are a third party's.
func (p *program) trace(ctx context.Context, f *fleet.Fleet, modules []*fatbin.Module) map[*fatbin.Module]bool {
	if len(modules) == 0 {
		return nil
	}
	project := origin.Project{Fleet: f, Folders: p.spec.OwnDirs, Borrowed: p.spec.BorrowedDirs}
	inputs := origin.Open(p.hostCommand(ctx), func(input *fatbin.File) bool { return project.IsThirdParty(input.Path) })
	defer inputs.Close()
	thirdParty := map[*fatbin.Module]bool{}
	for _, module := range modules {
		if from, found := inputs.Of(module); found {
			module.Member, thirdParty[module] = from.Name(relative(p.spec.Dir, from.Path)), from.ThirdParty
		}
	}
	return thirdParty
}

// hostCommand gathers what Go's linker hands the host linker, in its order.
func (p *program) hostCommand(ctx context.Context) origin.Command {
	dir, _ := os.Getwd()
	command := origin.Command{Dir: dir, Files: slices.Clone(p.spec.Sysos)}
	first, last := p.hostArguments()
	command.AddLinkerWords(slices.Concat(first, p.spec.LDFlags))
	for _, pkg := range p.packages {
		command.AddLinkerWords(slices.Concat(pkg.LDFlags, p.pkgConfigLibs(ctx, pkg)))
	}
	command.AddLinkerWords(slices.Concat(p.extldflags(), last))
	return command
}

// pkgConfigLibs asks again what the go command asked. Without an answer, the libraries count as the project's own.
func (p *program) pkgConfigLibs(ctx context.Context, pkg cgoPackage) []string {
	if len(pkg.PkgConfig) == 0 || len(p.spec.PkgConfig) == 0 {
		return nil
	}
	words := slices.Concat(p.spec.PkgConfig, []string{"--libs"}, pkg.PkgConfig)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir = pkg.Dir
	output, _ := cmd.Output()
	libs, _ := shellquote.Split(string(output))
	return libs
}
