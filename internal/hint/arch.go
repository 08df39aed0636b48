package hint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/nvcc"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// hintArchitecture explains a source that compiles for some of its architectures and not for others.
func (f failure) hintArchitecture() string {
	failed := f.describeFailedPieces()
	if failed == "" || !slices.ContainsFunc(f.Pieces, func(piece nvcc.Piece) bool { return !piece.Failed }) {
		return ""
	}
	hint := problem.New("%s compiles for its other architectures, but not for %s", f.subject(), failed)
	if len(f.targetNames(true)) == 0 {
		return hint.Fix(`set caller_archs = "replace" in gpu.toml, or %s=replace, to build only what the fleet needs`, fleet.CallerArchsVariable).Error()
	}
	var settings []string
	if f.callersCodeFailed() {
		settings = append(settings, `caller_archs = "replace"`)
	}
	remaining := f.targetNames(false)
	if len(remaining) == 0 {
		return f.orTrust(hint.Fix("guard that code with __CUDA_ARCH__, or declare the GPUs that it is meant for"))
	}
	edit := f.proposeRule(hint, remaining, settings)
	return f.orTrust(hint.Fix("guard that code with __CUDA_ARCH__, or, if %s can do without this file's kernels, %s", text.And(f.targetNames(true)), edit))
}

// describeFailedPieces says who asked for each architecture that failed.
func (f failure) describeFailedPieces() string {
	var parts []string
	for _, piece := range f.Pieces {
		var targets []string
		for _, target := range piece.Targets {
			declaredAt, _ := f.Job.Fleet.Origin(target)
			if where := cmp.Or(declaredAt.String(), f.Job.Fleet.Override()); where != "" {
				targets = append(targets, fmt.Sprintf("%q (%s)", target.Name, where))
			} else {
				targets = append(targets, target.String())
			}
		}
		switch {
		case !piece.Failed || piece.Added && len(targets) == 0:
		case piece.Added:
			parts = append(parts, fmt.Sprintf("%s, which gogpu added for %s", piece.Arch, text.And(targets)))
		case len(targets) > 0:
			parts = append(parts, fmt.Sprintf("%s, which %s needs", piece.Arch, text.And(targets)))
		default:
			parts = append(parts, piece.Arch.String()+", which the command line asks for and no target needs")
		}
	}
	return strings.Join(parts, ", and ")
}

// targetNames returns the declared targets whose piece has failed, or those whose piece has not.
func (f failure) targetNames(failed bool) (names []string) {
	for _, piece := range f.Pieces {
		for _, target := range piece.Targets {
			if piece.Failed != failed || slices.Contains(names, target.Name) {
				continue
			}
			if !target.Local || len(f.Job.Fleet.Declared) == 0 {
				names = append(names, target.Name)
			}
		}
	}
	return names
}

func (f failure) subject() string { return cmp.Or(strings.Join(f.sources(), " or "), "this file") }

// proposeRule adds to a hint the rule that gives the call's sources these targets, and returns what to do with it.
func (f failure) proposeRule(hint *problem.Problem, targets, settings []string) string {
	rule := f.Job.Fleet.ProposeRule(f.Rule, targets)
	for _, source := range f.sources() {
		rule.Files = append(rule.Files, f.Job.Fleet.GlobFor(f.resolve(source)))
	}
	if len(rule.Files) == 0 {
		rule.Files = []string{"kernels/**"}
	}
	for _, line := range append(rule.Lines(), settings...) {
		hint.Because("  %s", line)
	}
	return "add the rule above to gpu.toml" + rule.Place()
}

// orTrust ends a hint with the setting for projects that know better, if only code
// has failed that gogpu added to the caller's.
func (f failure) orTrust(hint *problem.Problem) string {
	namesArchs := slices.ContainsFunc(f.Pieces, func(piece nvcc.Piece) bool { return !piece.Added })
	if namesArchs && !f.callersCodeFailed() {
		hint.Fix(`or, if the project chooses architectures for each file, set caller_archs = "trust" under [build] in gpu.toml`)
	}
	return hint.Error()
}

func (f failure) callersCodeFailed() bool {
	return slices.ContainsFunc(f.Pieces, func(piece nvcc.Piece) bool { return piece.Failed && !piece.Added })
}
