package nvcc

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/lists"
)

// chooseArchs combines the caller's architectures with the plan.
func (d decider) chooseArchs(r run) (run, error) {
	if d.leavesArchsAlone(r.line, r.scope) {
		d.explain(fmt.Sprintf("keeping the caller's architectures (%s)", r.scope.CallerArchs.At))
		return d.keepArchs(r)
	}
	asked, readErr := r.line.Archs(d.Toolkit.Toolkit)
	if readErr != nil {
		// Left in place for nvcc to refuse. Should it not, verification still holds.
		d.explain("cannot read the caller's architectures: " + readErr.Error())
	}
	form := formOf(r, asked.Pairs)
	kept, notes := d.keptPairs(r, asked)
	callers := form.plain(kept)
	plan, err := d.Fleet.Plan(r.scope, d.Toolkit.Toolkit, callers)
	if err != nil {
		return r, err
	}
	replaces := r.scope.CallerArchs.Value == config.Replace
	follows := len(callers) > 0 && !replaces
	// An added pass is checked in its SASS. A GPU that runs an older pass may need a link without LTO: see withoutLTO.
	runsAddedOrOlderPass := func(service gencode.Service) bool {
		return !slices.Contains(virtualArchs(callers), service.Pass) || service.Pass.Capability < service.Target.Arch.Capability
	}
	if follows && slices.ContainsFunc(plan.Served, runsAddedOrOlderPass) {
		form.needsSASS = true
	}
	r.pairs, r.pieces = form.apply(plan.Pairs, kept), piecesOf(plan, callers, follows)
	r.surplus = surplus(callers, plan.Pairs, r.scope.Targets)
	if len(r.line.DeviceSources()) > 0 {
		wanted := d.callersHost(r.line, asked)
		// Without a choice, plain nvcc builds for its oldest architectures.
		r.host, r.plainHost = nearestHost(r.pairs, wanted), nearestHost(r.pairs, cmp.Or(wanted, gencode.Arch{Capability: 1}))
	}
	dropsCallersFlags := replaces && readErr == nil
	r.line = withPairs(form.spelt(r.line), asked, r.pairs, r.host, form.shorthand || dropsCallersFlags)
	for _, service := range plan.Served {
		d.explain(fmt.Sprintf("%s gets %s (%s), from compute_%s", service.Target, service.Image, service.Selection.Fit, service.Pass.Number()))
		r.targets = append(r.targets, service.Target)
		r.expectsJIT = r.expectsJIT || service.Selection.Fit == gencode.JIT
	}
	r.notes = slices.Concat(notes, warnings(plan.Warnings))
	return d.withPlanFlags(r, plan), nil
}

// namesArchs reports whether the caller has chosen architectures. -arch=native
// leaves the choice to the machine, and CMake's default is nobody's choice.
func (d decider) namesArchs(line cmdline.Line) bool {
	asked, _ := line.Archs(d.Toolkit.Toolkit)
	isOnlyNative := asked.Native && len(asked.Pairs) == 0
	return line.HasArchs() && !isOnlyNative && !d.isCMakeDefault(line, asked.Pairs)
}

func (d decider) leavesArchsAlone(line cmdline.Line, scope fleet.Scope) bool {
	switch scope.CallerArchs.Value {
	case config.Keep:
		return d.namesArchs(line) || line.Value(cmdline.Arch) == "native"
	case config.Trust:
		return d.namesArchs(line)
	default:
		return false
	}
}

// spelledOut returns the caller's pairs, with those that -arch=native stands for first.
func (d decider) spelledOut(asked cmdline.Archs) []gencode.Pair {
	var pairs []gencode.Pair
	if asked.Native {
		for _, gpu := range d.Fleet.Machine().Targets() {
			pairs = append(pairs, gencode.NewPair(gencode.SASS, gpu.Arch))
		}
		slices.SortFunc(pairs, func(a, b gencode.Pair) int { return a.Arch.Compare(b.Arch) })
	}
	return append(pairs, asked.Pairs...)
}

// callersHost returns the host architecture that the caller has chosen, or zero.
func (d decider) callersHost(line cmdline.Line, asked cmdline.Archs) gencode.Arch {
	if d.isCMakeDefault(line, asked.Pairs) {
		return gencode.Arch{}
	}
	buildable, _ := d.partitionBuildable(d.spelledOut(asked))
	return hostArch(buildable)
}

func (d decider) isCMakeDefault(line cmdline.Line, pairs []gencode.Pair) bool {
	return d.tree().IsDefaultArch(line, pairs, d.Toolkit.Toolkit)
}

// withPairs gives a line exactly these pairs, with host as its host architecture
// unless that is zero. The caller's own flags stay in place where that is possible.
func withPairs(line cmdline.Line, asked cmdline.Archs, pairs []gencode.Pair, host gencode.Arch, rewrite bool) cmdline.Line {
	if host != (gencode.Arch{}) {
		pairs = withHostLast(pairs, host)
	}
	added, dropsOne := lists.Without(pairs, asked.Pairs), len(lists.Without(asked.Pairs, pairs)) > 0
	// Flags in NVCC_APPEND_FLAGS come after the added ones, and so decide with them.
	movesHost := host != (gencode.Arch{}) && len(asked.Pairs) > 0 &&
		hostArch(slices.Concat(asked.Pairs[:len(asked.Pairs)-asked.Appended], added, asked.Pairs)) != host
	if rewrite || dropsOne || asked.Native || movesHost {
		return line.WithoutArchs().WithPairs(pairs)
	}
	return line.WithPairs(added)
}

// keepArchs leaves the architectures alone, and verification tells whether they serve.
func (d decider) keepArchs(r run) (run, error) {
	// No choice of architectures gets round a toolkit that cannot serve the fleet.
	plan, err := d.Fleet.Plan(r.scope, d.Toolkit.Toolkit, nil)
	if err != nil {
		return r, err
	}
	asked, readErr := r.line.Archs(d.Toolkit.Toolkit)
	pairs := formOf(r, asked.Pairs).plain(d.spelledOut(asked))
	r.targets, r.surplus = r.scope.Targets, surplus(pairs, pairs, r.scope.Targets)
	if r.scope.CallerArchs.Value == config.Trust && readErr == nil {
		// Code is meant for each GPU that would pick it, even if the driver then refuses it.
		r.targets = lists.Filter(r.targets, func(target gencode.Target) bool { return picksOneOf(pairs, target) })
		r.isTrusted, r.lacks = true, lists.Without(r.scope.Targets, r.targets)
	}
	return d.withPlanFlags(r, plan), nil
}

// pickedPair returns the pair whose image a target's GPU picks, by architecture alone.
func pickedPair(pairs []gencode.Pair, target gencode.Target) (gencode.Pair, bool) {
	picked := gencode.Select(imagesOf(pairs, gencode.Version{}), target).Picked
	if picked < 0 {
		return gencode.Pair{}, false
	}
	return pairs[picked], true
}

func picksOneOf(pairs []gencode.Pair, target gencode.Target) bool {
	return gencode.Select(imagesOf(pairs, gencode.Version{}), target).Picked >= 0
}

func imagesOf(pairs []gencode.Pair, toolkit gencode.Version) []gencode.Image {
	return lists.Map(pairs, func(pair gencode.Pair) gencode.Image { return pair.Image(toolkit) })
}

// surplus returns the caller's architectures that no target gets its code from.
func surplus(callers, built []gencode.Pair, targets []gencode.Target) []gencode.Arch {
	var used []gencode.Arch
	for _, target := range targets {
		if pair, picks := pickedPair(built, target); picks {
			used = append(used, pair.Arch, pair.Virtual)
		}
	}
	named := lists.Map(callers, func(pair gencode.Pair) gencode.Arch { return pair.Arch })
	slices.SortFunc(named, gencode.Arch.Compare)
	return lists.Without(slices.Compact(named), used)
}

// keptPairs returns those of the caller's pairs that stay.
func (d decider) keptPairs(r run, asked cmdline.Archs) (kept []gencode.Pair, notes []string) {
	if asked.Native && len(asked.Pairs) == 0 {
		d.explain("dropping -arch=native: the fleet decides")
	}
	switch {
	case len(asked.Pairs) == 0:
		return nil, nil
	case r.scope.CallerArchs.Value == config.Replace:
		d.explain(fmt.Sprintf("replacing the caller's architectures (%s)", r.scope.CallerArchs.At))
		kept, _ = d.partitionBuildable(variantsFor(r.scope.Targets, asked.Pairs))
		return kept, nil
	case d.isCMakeDefault(r.line, asked.Pairs):
		d.explain("dropping CMake's default architecture, " + asked.Pairs[0].Arch.String())
		return nil, nil
	}
	kept, dropped := d.partitionBuildable(d.spelledOut(asked))
	if len(dropped) > 0 {
		notes = append(notes, fmt.Sprintf("note: leaving out %s, which CUDA %s cannot build; no target needs that",
			strings.Join(dropped, ", "), d.Toolkit.Version))
	}
	return kept, notes
}

// variantsFor returns the caller's "a" and "f" code for the targets that ask for
// no variant themselves. Even "replace" keeps it: plain code in its place would
// lose the kernels that need those instructions, or not compile.
func variantsFor(targets []gencode.Target, pairs []gencode.Pair) []gencode.Pair {
	return lists.Filter(pairs, func(pair gencode.Pair) bool {
		plain := gencode.Arch{Capability: pair.Arch.Capability}
		isForTarget := slices.ContainsFunc(targets, func(t gencode.Target) bool { return t.Arch == plain })
		return pair.Virtual.Variant != gencode.Plain && pair.Kind != gencode.PTX && isForTarget
	})
}

// partitionBuildable separates the pairs that would only make nvcc fail: those
// that are too old or too new for the toolkit. An architecture that no toolkit
// has is a typing error, and stays for nvcc to report.
func (d decider) partitionBuildable(pairs []gencode.Pair) (kept []gencode.Pair, dropped []string) {
	for _, pair := range pairs {
		isTarget := slices.ContainsFunc(d.Fleet.Targets(), func(t gencode.Target) bool { return t.Arch.Capability == pair.Arch.Capability })
		switch {
		case d.Toolkit.Dropped(pair.Virtual.Capability) || d.Toolkit.Dropped(pair.Arch.Capability):
			dropped = append(dropped, pair.Virtual.String())
		case d.Toolkit.Builds(pair.Arch) && d.Toolkit.Builds(pair.Virtual):
			kept = append(kept, pair)
		case isTarget && !d.Toolkit.Builds(gencode.Arch{Capability: pair.Arch.Capability}):
			// The plan warns about this one.
		case !isTarget && anyToolkitBuilds(pair.Arch):
			dropped = append(dropped, pair.Arch.String())
		default:
			kept = append(kept, pair)
		}
	}
	return kept, slices.Compact(dropped)
}

func anyToolkitBuilds(arch gencode.Arch) bool {
	return slices.ContainsFunc(gencode.Releases(), func(release gencode.Release) bool { return release.Toolkit().Builds(arch) })
}

// withoutUnbuildable is the least change that lets a build system's test of the compiler succeed
// where the real compiles would. The pairs that the test asks about stay in any case.
func (d decider) withoutUnbuildable(line cmdline.Line, inQuestion []gencode.Pair) cmdline.Line {
	asked, err := line.Archs(d.Toolkit.Toolkit)
	if err != nil || d.leavesArchsAlone(line, d.Fleet.DefaultScope()) {
		return line
	}
	buildable, _ := d.partitionBuildable(asked.Pairs)
	dropped := lists.Without(lists.Without(asked.Pairs, buildable), inQuestion)
	if len(dropped) == 0 {
		return line
	}
	return line.WithoutArchs().WithPairs(lists.Without(asked.Pairs, dropped))
}

// withPlanFlags adds the plan's other flags where the caller has made no choice,
// and overrides a compression that a target cannot read.
func (d decider) withPlanFlags(r run, plan gencode.Plan) run {
	mode := r.line.Value(cmdline.CompressMode)
	isZstdByDefault := mode == "default" && d.Toolkit.Version.Major >= 13
	usesZstd := mode == "size" || mode == "balance" || isZstdByDefault
	if i := slices.IndexFunc(r.targets, gencode.Target.RejectsZstd); i >= 0 && usesZstd && r.scope.CallerArchs.Value != config.Keep {
		r.line = r.line.Without(cmdline.CompressMode).With("--compress-mode=speed")
		r.notes = append(r.notes, fmt.Sprintf("warning: using --compress-mode=speed instead of %s: %s cannot read zstd, "+
			"which needs driver 550 or later and no Cricket", mode, r.targets[i]))
	}
	if !r.line.Has(cmdline.CompressMode, cmdline.NoCompress) {
		r.line = r.line.With(plan.CompressionFlags...)
	}
	if plan.SharedRuntime && r.line.Phase() == cmdline.Link && !r.line.Has(cmdline.Cudart) {
		r.line = r.line.With("--cudart=shared")
	}
	return r
}
