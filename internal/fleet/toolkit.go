package fleet

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/toolchain"
)

// ToolkitSearch returns the search for this fleet's toolkit. Among gogpu's own installs it goes
// by the rule of "gogpu toolkit install", so that an install for one project breaks no other.
func (f *Fleet) ToolkitSearch() toolchain.Search {
	return toolchain.Search{Constraint: f.Config.Build.Toolkit.Value, Choose: f.chooseInstall}
}

func (f *Fleet) chooseInstall(installs []*toolchain.Toolkit) *toolchain.Toolkit {
	var releases []gencode.Release
	for _, install := range slices.Backward(installs) {
		release := gencode.FindRelease(install.Version)
		release.Version = install.Version // which may be newer than the tables
		releases = append(releases, release)
	}
	best, _ := f.BestRelease(releases, func(gencode.Release) bool { return true })
	return installs[max(0, slices.IndexFunc(installs, func(t *toolchain.Toolkit) bool { return t.Version == best.Version }))]
}

// BestRelease picks the toolkit for the fleet from releases, which are oldest first.
// It prefers one that suits this machine. It returns false if none serves the fleet.
func (f *Fleet) BestRelease(releases []gencode.Release, suits func(gencode.Release) bool) (gencode.Release, bool) {
	for _, kernel := range f.Config.Kernels {
		targets := f.PTXTargets(kernel)
		releases = prefer(releases, func(r gencode.Release) bool { return AllReadPTX(targets, r.Version) })
	}
	// The targets of gpu.toml count under an override too, so that one build tree keeps one toolkit.
	all := f.Targets()
	for _, declared := range f.Config.Targets {
		all = append(all, declared.Target)
	}
	// Local GPUs are best effort, where a fleet is declared.
	for _, targets := range [][]gencode.Target{all, f.Targets(), f.Declared} {
		ignoresEveryGPU := len(targets) == 0 && len(f.Local) > 0
		if choice, ok := choose(releases, targets, suits); ok && !ignoresEveryGPU {
			return choice, true
		}
	}
	return gencode.Release{}, false
}

// choose picks the newest release that serves every target, with its own SASS if any does. It
// takes an older one whose PTX the oldest driver reads only if that builds the same architectures.
func choose(releases []gencode.Release, targets []gencode.Target, suits func(gencode.Release) bool) (gencode.Release, bool) {
	serving := lists.Filter(releases, func(r gencode.Release) bool {
		toolkit := r.Toolkit()
		return !slices.ContainsFunc(targets, func(t gencode.Target) bool { return toolkit.Check(t) != nil })
	})
	if len(serving) == 0 {
		return gencode.Release{}, false
	}
	withSASS := gencode.ToolkitsFor(targets)
	serving = prefer(serving, func(r gencode.Release) bool { return slices.Contains(withSASS, r) || !r.HasToolkit })
	serving = prefer(serving, suits)
	archs := serving[len(serving)-1].Toolkit().Archs
	serving = prefer(serving, func(r gencode.Release) bool {
		return slices.Equal(r.Toolkit().Archs, archs) && AllReadPTX(targets, r.Version)
	})
	return serving[len(serving)-1], true
}

// prefer narrows the releases, unless none would be left.
func prefer(releases []gencode.Release, wanted func(gencode.Release) bool) []gencode.Release {
	if kept := lists.Filter(releases, wanted); len(kept) > 0 {
		return kept
	}
	return releases
}

// AllReadPTX reports whether no target's driver is known to be too old for a toolkit's PTX.
func AllReadPTX(targets []gencode.Target, toolkit gencode.Version) bool {
	if release := gencode.FindRelease(toolkit); !release.ISA.IsZero() {
		toolkit = gencode.ReleaseOfISA(release.ISA)
	}
	return !slices.ContainsFunc(targets, func(t gencode.Target) bool {
		return t.Via != gencode.GPGPUSim && !t.DriverCUDA().IsZero() && t.DriverCUDA().Before(toolkit)
	})
}

// PTXTargets returns the targets that must compile a [[kernel]] table's PTX, which are none for other outputs.
func (f *Fleet) PTXTargets(kernel config.Kernel) []gencode.Target {
	if kernel.Output != config.OutputPTX {
		return nil
	}
	var targets []gencode.Target
	for _, glob := range kernel.Sources {
		sources, _ := doublestar.Glob(os.DirFS(f.Config.Dir()), glob)
		for _, source := range sources {
			targets = append(targets, f.ForSource(filepath.Join(f.Config.Dir(), source)).Targets...)
		}
	}
	return slices.DeleteFunc(targets, func(t gencode.Target) bool { return t.Local })
}
