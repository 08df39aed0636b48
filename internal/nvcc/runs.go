package nvcc

import (
	"path/filepath"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/lists"
)

// A run is one run of nvcc. Most calls have one.
type run struct {
	line  cmdline.Line
	scope fleet.Scope

	// pairs is the code that the line asks for, where gogpu has planned it, and
	// pieces divides it into what can fail by itself.
	pairs  []gencode.Pair
	pieces []Piece

	// surplus are the architectures that the caller named and no target runs.
	surplus []gencode.Arch

	// isTrusted tells that caller_archs = "trust" has left the code as the caller
	// named it. lacks are then the targets that none of it is meant for.
	isTrusted bool
	lacks     []gencode.Target

	// notes are for the user, and are printed before the run starts.
	notes []string

	// host is the host architecture, and plainHost the one that stands for plain
	// nvcc's. Both are zero unless gogpu has ordered the architectures.
	host, plainHost gencode.Arch

	// hostIsSettled tells that a repair has chosen the host architecture, which none may do again.
	hostIsSettled bool

	// listIsSettled tells the same of __CUDA_ARCH_LIST__.
	listIsSettled bool

	// targets are what the outputs are judged against; none means that they are not.
	targets []gencode.Target

	// expectsJIT tells that the plan has warned of JIT already, or that PTX is what was asked for.
	expectsJIT bool

	// hasOwnArch tells that the caller chose the one architecture of a cubin or PTX file.
	hasOwnArch bool

	// label names the output in messages, if its path would mean nothing to the user.
	label string

	// parts are the compiles that were split off this link.
	parts []run
}

func (r run) isVerified() bool {
	hasCheck := len(r.targets) > 0 || r.isTrusted || r.hasOwnArch || r.line.Phase() == cmdline.Intermediate
	return hasCheck && !r.line.WritesNoCode()
}

// A decider turns a command line into runs. It runs nothing.
type decider struct {
	Job
	tree        func() buildtree.Tree
	scratchPath func(name string) (string, error)
	explain     func(message string)
}

// runs decides every run of nvcc before the first one starts.
func (d decider) runs(line cmdline.Line) ([]run, error) {
	if line.Has(cmdline.Run) && !line.WritesNoCode() {
		// The program runs once it is verified.
		line = line.Without(cmdline.Run, cmdline.RunArgs)
	}
	if probe, isAnswered := d.probe(line); isAnswered {
		return []run{{line: probe}}, nil
	}
	drafts, err := d.split(line)
	if err != nil {
		return nil, err
	}
	for i, draft := range drafts {
		if drafts[i], err = d.decide(draft); err != nil {
			return nil, err
		}
	}
	return drafts, nil
}

// split gives sources their own runs where one run cannot serve them: when
// rules treat them differently, and when -dlto both compiles and links, since
// nvcc then takes only one architecture.
func (d decider) split(line cmdline.Line) ([]run, error) {
	sources, phase := line.DeviceSources(), line.Phase()
	links := phase >= cmdline.DeviceLink
	if len(sources) == 0 {
		return []run{{line: line, scope: d.linkScope()}}, nil
	}
	scopes := make([]fleet.Scope, len(sources))
	for i, source := range sources {
		scopes[i] = d.Fleet.ForSource(filepath.Clean(line.Resolve(source)))
	}
	rulesDiffer := slices.ContainsFunc(scopes, func(scope fleet.Scope) bool { return scope.Rule != scopes[0].Rule })
	if links && scopes[0].Rule != nil && slices.ContainsFunc(line.Values(cmdline.Input), check.IsInput) {
		// The objects and libraries beside the sources are not under their rule.
		rulesDiffer = true
	}
	plansLTO := line.Has(cmdline.LTO) && !d.leavesArchsAlone(line, scopes[0])
	switch {
	case links && (rulesDiffer || plansLTO):
		return d.splitLink(line, sources, scopes, rulesDiffer)
	case rulesDiffer && !line.Has(cmdline.OutputFile):
		return splitCompile(line, sources, scopes), nil
	default:
		return []run{{line: line, scope: scopes[0]}}, nil
	}
}

func splitCompile(line cmdline.Line, sources []string, scopes []fleet.Scope) []run {
	runs, hostSources := make([]run, len(sources)), lists.Without(line.Values(cmdline.Input), sources)
	for i, source := range sources {
		runs[i] = run{scope: scopes[i], line: line.WithOnlyInputs(append(hostSources, source)...)}
		hostSources = nil // They go with the first.
	}
	return runs
}

func (d decider) splitLink(line cmdline.Line, sources []string, scopes []fleet.Scope, rulesDiffer bool) ([]run, error) {
	var runs []run
	link := run{line: line, scope: scopes[0]}
	if rulesDiffer {
		link.scope = d.linkScope()
	}
	if line.Value(cmdline.Language) == "cu" {
		link.line = link.line.Without(cmdline.Language)
	}
	for i, source := range sources {
		object, err := d.scratchPath(fsutil.Stem(source) + ".o")
		if err != nil {
			return nil, err
		}
		compile := line.WithoutPhase().WithOnlyInputs(source).Without(cmdline.OutputFile).With("-c", "-o", object)
		if file, target := line.DependencyRule(source); file != "" {
			compile = compile.Without(cmdline.DepFile, cmdline.DepTarget).With("-MF", file, "-MT", target)
		}
		runs = append(runs, run{line: compile, scope: scopes[i], label: source})
		link.line = link.line.WithInputReplaced(source, object)
	}
	// Host sources stay in the link, and each may have a dependency file of its own.
	if len(link.line.Sources()) == 0 || line.Has(cmdline.OutputFile, cmdline.DepFile) {
		link.line = link.line.WithoutDependencies()
	}
	link.parts = slices.Clone(runs)
	return append(runs, link), nil
}

// linkScope is the whole fleet, with the variants that rules ask for: a device
// link for sm_90 leaves sm_90a code out.
func (d decider) linkScope() fleet.Scope {
	scope := d.Fleet.DefaultScope()
	if d.LinkTargets != nil {
		scope.Targets = d.LinkTargets
		return scope
	}
	for _, rule := range d.Fleet.Config.Rules {
		for _, wanted := range rule.Targets {
			i := slices.IndexFunc(scope.Targets, func(t gencode.Target) bool { return t.Arch.Capability == wanted.Arch.Capability })
			known := slices.ContainsFunc(scope.Targets, func(t gencode.Target) bool { return t.Arch == wanted.Arch })
			if i >= 0 && !known && wanted.Arch.Variant != gencode.Plain {
				variant := scope.Targets[i]
				variant.Arch = wanted.Arch
				scope.Targets = append(slices.Clip(scope.Targets), variant)
			}
		}
	}
	return scope
}
