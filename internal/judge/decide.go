package judge

import (
	"cmp"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
)

// decide makes the verdict on one target. It is the only place that does so for device code.
func (t *trial) decide(s *selection, withDriver *verdict.Verdict) (v verdict.Verdict, err error) {
	v = verdict.Verdict{
		Target: s.target, Declared: s.declared, Status: statusOf(s.fits), Runs: s.runs(t.owner),
		Picks: s.picks(), Images: s.pickedImages(), OlderPass: s.olderPass(), NeedsCUDA: s.needsCUDA(),
		PTXBytes: s.pickedSize(t.compiledByDriver(s)), Lacks: t.lack(s),
		WithDriver: withDriver, BuiltWith: later(s.toolkit, s.runtimeVersion()), OlderThanGPU: s.isOlderThanGPU(),
		Warnings: t.risks(s), Omissions: s.omissions,
	}
	var holes []int
	if s.obstacles() > 0 {
		holes = t.ruleOnFailure(s, &v)
	} else {
		holes = t.ruleOnLoadingCode(s, &v)
	}
	v.Holes, err = t.holes(holes, func(i int) (gencode.Code, verdict.Cause) { return s.fits[i].code, *s.fits[i].cause })
	return v, err
}

// ruleOnFailure completes the verdict on a file with a fault of its own, or with a
// module that is in the way. It returns the indexes of the modules to name.
func (t *trial) ruleOnFailure(s *selection, v *verdict.Verdict) (holes []int) {
	blamed := s.blamed()
	telling := s.telling(v.Status)
	if len(s.fileFaults) == 0 && len(s.excused()) > 0 {
		// Speak only of the modules that are still in the way.
		telling = s.mostTelling(blamed)
		if !slices.ContainsFunc(blamed, func(i int) bool { return s.fits[i].status == verdict.Fails }) {
			v.Status = verdict.Unsure
		}
	}
	v.Status = s.withFileFaults(v.Status)
	if v.Runs.Loads() {
		v.Runs = v.Status
	}
	v.Code, v.Causes = s.explain(telling)

	choosesModules := t.owner == Library || t.allowsPartial()
	onlyDriverIsAtFault := !v.MendedBy().IsZero()
	switch {
	case v.Status == verdict.Partial && choosesModules && s.isDropped():
		v.Runs, v.Code, v.Causes = verdict.Fails, gencode.NoKernelImage, []verdict.Cause{s.causeOfDropping(len(blamed))}
	case len(s.fileFaults) > 0 && t.owner == Library && onlyDriverIsAtFault:
		// The modules for other GPUs have nothing to do with this failure.
		v.Causes = v.Causes[:1]
		return nil
	}
	return blamed
}

// explain gives the error and the causes of a failure: the faults of the whole file, and then that of one module.
func (s *selection) explain(module fit) (code gencode.Code, causes []verdict.Cause) {
	tellsOfModule := !module.status.Loads()
	code = module.code
	for _, fault := range slices.Backward(s.fileFaults) {
		code, causes = cmp.Or(fault.code, code), append(causes, *fault.cause)
		if fault.code == gencode.InsufficientDriver && s.imagesNeedOnly(fault.needs) {
			// The driver that the runtime needs would load the images too, so they need no advice of their own.
			tellsOfModule = false
		}
	}
	if tellsOfModule {
		causes = append(causes, *module.cause)
	}
	return code, causes
}

// imagesNeedOnly reports whether every module would load under the driver of a CUDA release.
func (s *selection) imagesNeedOnly(cuda gencode.Version) bool {
	newer := withDriverFor(s.target, cuda)
	return lists.All(s.modules, func(m *module) bool { return gencode.Select(m.images, newer).Fit.Loads() })
}

// ruleOnLoadingCode completes the verdict on a file whose modules all load or are excused.
// JIT or single kernels can still fail it. It returns the indexes of the modules to name.
func (t *trial) ruleOnLoadingCode(s *selection, v *verdict.Verdict) (holes []int) {
	excused, compiled := s.excused(), t.compiledByDriver(s)
	v.Warnings = slices.Concat(v.Warnings, s.thirdPartyWarnings(), s.stringWarnings(), t.jitWarnings(s, compiled))
	if len(compiled) > 0 && t.Policy.JIT.Severity == Error && !t.isBestEffort(s.target) {
		v.Causes, v.RefusedJIT, v.RefusedAt = s.neediest(compiled).causes(), true, t.Policy.JIT.At
		return excused
	}

	v.Kernels = t.kernelFaults(s)
	absent := lists.Filter(v.Kernels, func(f verdict.KernelFault) bool { return !f.IsHollow() })
	hollow := lists.Filter(v.Kernels, verdict.KernelFault.IsHollow)
	lacksKernels := len(absent) > 0 && v.Status.Loads()
	if lacksKernels {
		v.Status = verdict.Partial
	}
	if fatal := lists.Filter(slices.Concat(absent, hollow), func(f verdict.KernelFault) bool { return t.isFatal(s, f) }); len(fatal) > 0 {
		v.Runs, v.Code, v.Causes = verdict.Partial, fatal[0].Code(), []verdict.Cause{{Kernels: fatal}}
		v.Refused, v.RefusedAt = fatal, t.Policy.EmptyKernels.At
		return nil
	}

	v.Passes, v.Warnings = true, append(v.Warnings, t.ageWarnings(s)...)
	switch telling := s.telling(v.Status); {
	case lacksKernels:
		v.Code, v.Causes, v.Excuse = absent[0].Code(), []verdict.Cause{{Kernels: absent}}, absent[0].Excuse
	case len(excused) > 0:
		v.Code, v.Causes, v.Excuse = telling.code, telling.causes(), s.fits[excused[0]].excuse
	case v.Status == verdict.JIT && len(compiled) > 0:
		v.Causes = s.neediest(compiled).causes()
	default:
		v.Causes = telling.causes()
	}
	return excused
}

// compiledByDriver returns the indexes of the modules that make the file depend on JIT.
func (t *trial) compiledByDriver(s *selection) []int {
	if s.target.Via == gencode.GPGPUSim {
		return nil
	}
	compiled := s.indexes(func(m *module, f fit) bool { return f.status == verdict.JIT && t.isPromised(m, s) })
	if t.owner == Library {
		compiled = slices.DeleteFunc(compiled, s.isIncidental)
	}
	return compiled
}

// neediest returns the fit, among some, that needs the newest driver.
func (s *selection) neediest(indexes []int) fit {
	return s.fits[slices.MaxFunc(indexes, func(a, b int) int { return s.fits[a].needs.Compare(s.fits[b].needs) })]
}

func (t *trial) jitWarnings(s *selection, compiled []int) (warnings []verdict.Warning) {
	for _, i := range compiled {
		if bug := s.fits[i].warning; bug != "" {
			warnings = append(warnings, verdict.NewWarning(verdict.JITBug, " on %s: %s", s.target, bug))
		}
	}
	isNews := func(i int) bool {
		origin := t.originOf(s.modules[i])
		isPrebuilt := origin.Name != "" && !origin.Planned
		return !t.subject.ExpectsJIT || isPrebuilt
	}
	warns := t.Policy.JIT.Severity != Allow && t.Policy.JIT.Severity != Error && !t.isBestEffort(s.target)
	if warns && slices.ContainsFunc(compiled, isNews) {
		warnings = append(warnings, verdict.NewWarning(verdict.DependsOnJIT, " depends on JIT on %s: %s", s.target, s.neediest(compiled).cause))
	}
	return slices.Compact(warnings)
}

func (s *selection) thirdPartyWarnings() []verdict.Warning {
	foreign := s.indexes(func(_ *module, f fit) bool { return f.excuse == verdict.ByOrigin })
	if len(foreign) == 0 {
		return nil
	}
	return []verdict.Warning{verdict.NewWarning(verdict.ThirdPartyCode, ": third-party code (%d of its %d modules) may not load on %s: %s",
		len(foreign), len(s.modules), s.target, s.fits[foreign[0]].cause)}
}
