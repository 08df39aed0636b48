package nvcc

import (
	"fmt"
	"slices"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/lists"
)

// decide gives a run its architectures, and the targets that its outputs must serve.
func (d decider) decide(draft run) (run, error) {
	if draft.scope.Rule != nil {
		d.explain(fmt.Sprintf("the rule at %s applies", draft.scope.Rule.At))
	}
	decided, err := d.applyArchs(draft)
	ships := hasDeviceCode(draft.line) && !buildtree.ProbesCompiler(draft.line)
	switch {
	case !ships && err != nil:
		return run{line: d.withoutUnbuildable(draft.line, nil)}, nil
	case !ships:
		return run{line: decided.line}, nil
	case decided.hasOwnArch || len(draft.line.DeviceSources()) == 0:
		// A link would only repeat what its compiles have said.
		decided.notes = nil
	default:
		decided.notes = append(warnings(d.Fleet.BuildWarnings()), decided.notes...)
	}
	return decided, err
}

// applyArchs follows the table of calls in docs/wrapper.md.
func (d decider) applyArchs(r run) (run, error) {
	holdsOneArch := slices.Contains([]cmdline.Phase{cmdline.Intermediate, cmdline.PTX, cmdline.Cubin}, r.line.Phase())
	packsCubins := !holdsOneArch && len(r.line.Cubins()) > 0 && hasDeviceCode(r.line)
	switch {
	case holdsOneArch && d.choosesOwnArch(r.line):
		d.explain("the caller chose the one architecture of this output")
		r.targets, r.hasOwnArch, r.expectsJIT = r.scope.Targets, true, true
		return r, nil
	case packsCubins && r.line.HasArchs():
		return d.keepArchs(r)
	case holdsOneArch || packsCubins:
		return d.chooseSingleArch(r)
	default:
		// A line without device code gets the plan too, since that shows in __CUDA_ARCH_LIST__.
		return d.chooseArchs(r)
	}
}

// hasDeviceCode is false for -E, -M, -cuda and a compile of host sources.
func hasDeviceCode(line cmdline.Line) bool {
	if line.Phase() == cmdline.Compile || line.Phase() == cmdline.Fatbin {
		return len(line.DeviceSources())+len(line.Cubins()) > 0
	}
	return line.Phase() != cmdline.Dependencies && line.Phase() != cmdline.Preprocess
}

// probe returns the line of a build system's test that gets nvcc's own answer. A
// project learns from such tests what to build, so the fleet must not change them.
//
// Only the architectures that the project builds with and the toolkit lacks are left
// out, as they will be from its compiles. With them, every answer would be no.
func (d decider) probe(line cmdline.Line) (cmdline.Line, bool) {
	switch {
	case buildtree.IdentifiesCompiler(line):
		return d.withoutUnbuildable(line, nil), true
	case !buildtree.ProbesCompiler(line) || !d.namesArchs(line):
		return line, false
	}
	asked, _ := line.Archs(d.Toolkit.Toolkit)
	return d.withoutUnbuildable(line, lists.Without(asked.Pairs, buildtree.ProjectPairs(line, asked.Pairs))), true
}

func warnings(texts []string) []string {
	return lists.Map(texts, func(text string) string { return "warning: " + text })
}
