package nvcc

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/kernels"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// A pass that gogpu adds is one that the source's author never tried. Take a file for
// sm_90a alone, whose kernel has a body only under "__CUDA_ARCH__ == 900". With plain
// nvcc, a B200 gets error 209. With an added compute_100, the launch would succeed
// and do nothing. So the kernels of such a pass are compared with the caller's, and
// the differences that can be seen stop the build.

// A flaw is a kernel or variable that works in the caller's passes, and not in a piece that gogpu added.
type flaw struct {
	piece int // an index into the run's pieces
	name  string

	// fault is empty for a kernel that takes parameters of other sizes, which are then given.
	fault         kernels.Fault
	sizes, wanted kernels.Sizes

	// sparesOthers tells that the piece has other kernels, which work.
	sparesOthers bool
}

// flawsOf compares the images of a module, given the pair of each. What cannot be read is left for the checker to report.
func flawsOf(r run, module *fatbin.Module, pairs []gencode.Pair) []flaw {
	var suspects, callers []int
	for entry, pair := range pairs {
		switch piece := r.pieces[r.pieceOf(pair)]; {
		case pair.Kind == gencode.LTO:
		case piece.isUnproven:
			suspects = append(suspects, entry)
		case !piece.Added:
			callers = append(callers, entry)
		}
	}
	if len(suspects) == 0 || len(callers) == 0 {
		return nil
	}
	comparison, err := kernels.Compare(module)
	if err == nil && module.Host != nil {
		_, err = kernels.ReadHost(module.Host, []*kernels.Comparison{comparison}, false)
	}
	if err != nil {
		return nil
	}
	worksForCaller := func(finding kernels.Finding) bool {
		return slices.ContainsFunc(callers, func(entry int) bool { return slices.Contains(finding.WorksIn, module.Entries[entry].Arch) })
	}
	var callersSizes []map[string][]int
	for _, entry := range callers {
		sizes, _ := module.Parameters(entry)
		callersSizes = append(callersSizes, sizes)
	}
	var flaws []flaw
	for _, entry := range suspects {
		var own []flaw
		for _, finding := range comparison.In(module, entry) {
			if worksForCaller(finding) {
				own = append(own, flaw{name: finding.Name, fault: finding.Fault})
			}
		}
		sizes, _ := module.Parameters(entry)
		for _, kernel := range slices.Sorted(maps.Keys(sizes)) {
			if wanted, differs := otherSizes(callersSizes, kernel, sizes[kernel]); differs {
				own = append(own, flaw{name: kernels.Demangle(kernel), sizes: sizes[kernel], wanted: wanted})
			}
		}
		sparesOthers := len(own) > 0 && hasSoundKernel(module, entry, own)
		for _, found := range own {
			found.piece, found.sparesOthers = r.pieceOf(pairs[entry]), sparesOthers
			flaws = append(flaws, found)
		}
	}
	return flaws
}

func hasSoundKernel(module *fatbin.Module, entry int, flaws []flaw) bool {
	isFlawed := map[string]bool{}
	for _, flaw := range flaws {
		isFlawed[flaw.name] = true
	}
	contents, _ := module.Contents(entry)
	return slices.ContainsFunc(contents.Kernels, func(kernel fatbin.Kernel) bool {
		return kernel.Body != 0 && !isFlawed[kernels.Demangle(kernel.Name)]
	})
}

// otherSizes returns a kernel's parameters in the caller's images, if none of those agrees with sizes.
func otherSizes(images []map[string][]int, kernel string, sizes []int) (wanted []int, differs bool) {
	for _, image := range images {
		if own, has := image[kernel]; has && slices.Equal(own, sizes) {
			return nil, false
		} else if has {
			wanted, differs = own, true
		}
	}
	return wanted, differs
}

// unexcused leaves out the flaws that gpu.toml accepts.
func unexcused(f *fleet.Fleet, r run, output string, flaws []flaw) []flaw {
	return slices.DeleteFunc(flaws, func(flaw flaw) bool {
		isMeantFor := func(target gencode.Target) bool { return !f.Excuses(target, []string{flaw.name}) }
		isAllowed := flaw.fault.Hollow() && f.Config.Verify.EmptyKernels.Value == config.Allow
		return isAllowed || f.AllowsPartial(output) || !slices.ContainsFunc(r.pieces[flaw.piece].Targets, isMeantFor)
	})
}

func (f flaw) String() string {
	switch {
	case f.fault == "":
		return fmt.Sprintf("%s takes parameters of %s bytes, and of %s in your architectures", f.name, f.sizes, f.wanted)
	case f.fault.Hollow():
		return f.name + " is hollow: it would launch, and do none of its work"
	default:
		return f.name + " is missing"
	}
}

// describeFlaws says why an attempt may not leave the build.
func describeFlaws(f *fleet.Fleet, r run, a attempt) *problem.Problem {
	const shown = 5
	var broken, working, names, lines []string
	for _, piece := range a.pieces {
		for _, target := range piece.Targets {
			if piece.Failed {
				broken = append(broken, target.Name)
			} else if !target.Local {
				working = append(working, target.Name)
			}
		}
	}
	for _, flaw := range a.flaws {
		names = append(names, kernels.BareName(flaw.name))
		lines = append(lines, fmt.Sprintf("in compute_%s, %s", a.pieces[flaw.piece].pass.Number(), flaw))
	}
	broken, lines = text.Distinct(broken), text.Distinct(lines)
	refusal := problem.New("%s would not work on %s, for which its command line names no architecture",
		strings.Join(r.line.DeviceSources(), ", "), text.And(broken))
	refusal.Why = lines[:min(len(lines), shown)]
	if len(lines) > shown {
		refusal.Because("and %d more", len(lines)-shown)
	}
	refusal.Fix(`if the project chooses architectures for each file, set caller_archs = "trust" under [build] in gpu.toml`)
	if len(working) == 0 {
		return refusal.Fix("or port that code to %s", text.And(broken))
	}
	rule := f.ProposeRule(r.scope.Rule, text.Distinct(working))
	rule.Kernels = text.Distinct(names)
	if !slices.ContainsFunc(a.flaws, func(flaw flaw) bool { return flaw.sparesOthers }) {
		// Without any code for the GPU, a launch there gives an error, as it does with plain nvcc.
		for _, source := range r.line.DeviceSources() {
			rule.Files = append(rule.Files, f.GlobFor(filepath.Clean(r.line.Resolve(source))))
		}
	}
	refusal.Paste = rule.Lines()
	return refusal.Fix("or port that code, or, if %s never uses it, add this rule to gpu.toml%s:", text.And(broken), rule.Place())
}
