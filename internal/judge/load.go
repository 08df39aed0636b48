package judge

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
)

// An attempt is the verdict of one GPU, before it is known whether a skipped check is a failure.
type attempt struct {
	verdict.LoadVerdict

	// isTarget is set when the file is meant for this GPU, and waived when
	// nothing in the file was expected to load there.
	isTarget, waived bool
}

func skipped(reason string) attempt {
	return attempt{LoadVerdict: verdict.LoadVerdict{Status: verdict.LoadSkipped, Passes: true, Reason: reason}}
}

// checkLoad hands the modules to the local driver. A build asks no more than it
// needs: only GPUs that are targets, only about a file that has not failed yet,
// and not about code that awaits its device link.
func (t *trial) checkLoad(ctx context.Context) ([]verdict.LoadVerdict, error) {
	inBuild := t.subject.inBuild()
	notAsked := func(reason string) ([]verdict.LoadVerdict, error) {
		return []verdict.LoadVerdict{skipped(reason).LoadVerdict}, nil
	}
	switch {
	case t.Load.Loader == nil:
		return notAsked("the load check is off")
	case inBuild && len(t.selections) == 0:
		return notAsked("there is no target")
	case inBuild && t.result.FailsATarget():
		return notAsked("the file has failed already")
	}
	gpus := t.Load.Loader.GPUs()
	loadable, err := t.loadable(gpus)
	if err != nil {
		return nil, err
	}
	const relocatable = "relocatable code cannot be loaded alone"
	switch sample := t.sampleToLoad(loadable, gpus); {
	case len(loadable) == 0 && inBuild && len(t.inputs) == 0:
		return notAsked(relocatable)
	case len(loadable) == 0:
		return t.requireLoad(skipped(relocatable)), nil
	case t.result.Omitted(verdict.DataNotLoaded).Count == len(loadable):
		return notAsked("it holds all its code as data")
	case len(sample) == 0:
		return notAsked("it has no SASS to load on this machine")
	case inBuild && len(gpus) > 0 && !slices.ContainsFunc(gpus, t.isTarget):
		return t.requireLoad(skipped("no GPU of this machine is a target")), nil
	default:
		attempts, err := t.loadModules(ctx, sample)
		return t.requireLoad(attempts...), err
	}
}

// loadable leaves out relocatable code, which is loaded as part of its link's
// output, and the alternatives that none of the GPUs would be given.
func (t *trial) loadable(gpus []gencode.Target) (indexes []int, err error) {
	if slices.ContainsFunc(t.modules, func(m *module) bool { return m.alternatives != nil }) {
		for _, gpu := range gpus {
			s, err := t.selectFor(gpu, gpu)
			if err != nil {
				return nil, err
			}
			t.localChoices = append(t.localChoices, s)
		}
	}
	for i, m := range t.modules {
		isChosen := func(s *selection) bool { return !s.fits[i].passedOver }
		isWanted := len(t.localChoices) == 0 || slices.ContainsFunc(t.localChoices, isChosen)
		if isWanted && !t.isRelocatable(m) {
			indexes = append(indexes, i)
		}
	}
	return indexes, nil
}

func (t *trial) loadModules(ctx context.Context, indexes []int) (attempts []attempt, err error) {
	modules := lists.Map(indexes, func(i int) *fatbin.Module { return t.modules[i].Module })
	for _, loaded := range t.Load.Loader.Load(ctx, modules) {
		if t.subject.inBuild() && loaded.GPU.Arch.Capability != 0 && !t.isTarget(loaded.GPU) {
			continue
		}
		v, err := t.decideLoad(loaded, indexes)
		if err != nil {
			return nil, err
		}
		awaitsDeviceLink := len(t.inputs) == 0 && slices.ContainsFunc(t.modules, t.isRelocatable)
		if v.Status == verdict.LoadPassed && awaitsDeviceLink && !t.subject.inBuild() {
			v.Status, v.Reason = verdict.LoadSkipped, "its relocatable code cannot be loaded alone; the rest loaded"
		}
		attempts = append(attempts, v)
	}
	return attempts, nil
}

// selectionsOn returns the selections whose targets stand for a local GPU.
func (t *trial) selectionsOn(gpu gencode.Target) []*selection {
	return lists.Filter(t.selections, func(s *selection) bool {
		driverSuits := s.target.Local || meetsFloor(gpu, s.target)
		return driverSuits && s.target.Arch.Capability == gpu.Arch.Capability
	})
}

func (t *trial) isTarget(gpu gencode.Target) bool { return len(t.selectionsOn(gpu)) > 0 }

func meetsFloor(gpu, target gencode.Target) bool {
	if target.Via == gencode.GPGPUSim || gpu.DriverCUDA().Before(target.DriverCUDA()) {
		return false
	}
	// Driver numbers compare only within one system.
	return cmp.Or(gpu.OS, gencode.Linux) != cmp.Or(target.OS, gencode.Linux) || gpu.Driver.Compare(target.Driver) >= 0
}

// decideLoad applies the policy to what one GPU did with the modules at the given indexes.
func (t *trial) decideLoad(loaded verdict.GPULoad, indexes []int) (v attempt, err error) {
	selections := t.selectionsOn(loaded.GPU)
	v = attempt{isTarget: len(selections) > 0, LoadVerdict: verdict.LoadVerdict{
		GPU: loaded.GPU.Name, Capability: loaded.GPU.Arch.Capability, Status: loaded.Status, Passes: true, Code: loaded.Code, Reason: loaded.Reason}}
	if loaded.Status != verdict.LoadFailed {
		return v, nil
	}
	loads := make([]verdict.ModuleLoad, len(t.modules))
	for n, load := range loaded.Modules {
		loads[indexes[n]] = load
	}
	refused := lists.Filter(indexes, func(i int) bool { return loads[i].Status == verdict.LoadFailed })
	blamed := lists.Filter(refused, func(i int) bool {
		isForAnother := func(s *selection) bool { return s.target.Arch == loaded.GPU.Arch && s.fits[i].passedOver }
		return !slices.ContainsFunc(t.localChoices, isForAnother) && !t.excusesLoad(i, selections, loaded.GPU)
	})
	counted := lists.Filter(blamed, func(i int) bool { return t.countsAgainstFile(loads[i].Cause, selections) })
	switch {
	case len(blamed) == 0:
		v = withoutExcused(v, loaded.Modules, len(refused))
	case len(counted) == 0:
		first := loads[blamed[0]]
		t.result.Warn(verdict.LocalGPU, " does not load on this machine's %s as it is set up: %s (%s)", v.GPU, first.Reason, first.Fix)
		v.Status, v.Code, v.Reason = verdict.LoadSkipped, 0, first.Reason
		return v, nil
	default:
		refused = counted
		v.Passes, v.Code, v.Reason = !v.isTarget, loads[counted[0]].Code, loads[counted[0]].Reason
		v.Fix = cmp.Or(loads[counted[0]].Fix, "run gogpu doctor to check this machine's driver, or set load = \"off\" under [verify]")
		if v.Passes {
			t.result.Warn(verdict.LocalGPU, " does not load on this machine's %s, whose GPU or driver is not a target: %s", v.GPU, v.Reason)
		}
	}
	v.Holes, err = t.holes(refused, func(i int) (gencode.Code, verdict.Cause) {
		return loads[i].Code, verdict.Cause{Text: loads[i].Reason}
	})
	return v, err
}

// countsAgainstFile reports whether a failure with this cause fails the file. A
// build's output is sound however its machine is set up, so a build only warns.
// Otherwise a variable counts, since people set it to test a file, and a libcuda
// that does not start counts when the question is about this very machine.
func (t *trial) countsAgainstFile(cause verdict.LoadCause, selections []*selection) bool {
	switch cause {
	case verdict.JITVariable:
		return !t.subject.inBuild()
	case verdict.UnusableLibcuda:
		return !t.subject.inBuild() && slices.ContainsFunc(selections, func(s *selection) bool { return s.target.Local })
	default:
		return true
	}
}

// excusesLoad reports whether a module was expected to fail on a GPU, or is not ours.
func (t *trial) excusesLoad(i int, selections []*selection, gpu gencode.Target) bool {
	if len(selections) == 0 {
		return false
	}
	if lists.All(selections, func(s *selection) bool { return s.fits[i].excuse != "" }) {
		return true
	}
	if !t.isThirdParty(t.modules[i]) {
		return false
	}
	t.result.Warn(verdict.ThirdPartyCode, ": third-party code does not load on this machine's %s", gpu.Name)
	return true
}

// withoutExcused restates a failure all of whose modules are excused.
func withoutExcused(v attempt, loads []verdict.ModuleLoad, excused int) attempt {
	v.Code, v.Status = 0, verdict.LoadPassed
	v.Reason = fmt.Sprintf("%d of %d modules are excused, and did not load", excused, len(loads))
	if i := slices.IndexFunc(loads, func(load verdict.ModuleLoad) bool { return load.Status == verdict.LoadSkipped }); i >= 0 {
		v.Status, v.Reason = verdict.LoadSkipped, loads[i].Reason
	} else if excused == len(loads) {
		v.Status = verdict.LoadSkipped
		v.waived = true
	}
	return v
}

// requireLoad makes the verdicts. Where the check is required, whatever kept the file from being loaded is a failure.
func (t *trial) requireLoad(attempts ...attempt) (verdicts []verdict.LoadVerdict) {
	loadedSomewhere := slices.ContainsFunc(attempts, func(a attempt) bool { return a.Status == verdict.LoadPassed })
	for _, a := range attempts {
		skippedTarget := a.Status == verdict.LoadSkipped && a.isTarget
		isLacking := skippedTarget || !loadedSomewhere
		if t.Load.RequiredAt != "" && a.Passes && !a.waived && isLacking {
			a.Passes = false
			a.Fix = fmt.Sprintf("run this where a target's GPU is free, or remove load = \"require\" (%s)", t.Load.RequiredAt)
		}
		verdicts = append(verdicts, a.LoadVerdict)
	}
	return verdicts
}

// sampleToLoad keeps the load check of an environment to seconds, where all its
// modules would take minutes. Of an installed library it takes the smallest few
// that have SASS for this machine. What the library holds as data is never
// loaded: much of that is pieces, which it completes at run time.
func (t *trial) sampleToLoad(loadable []int, gpus []gencode.Target) []int {
	const mostModules = 3
	if !t.isSupplied() || len(gpus) == 0 {
		return loadable
	}
	sample := lists.Filter(loadable, func(i int) bool { return !t.modules[i].Embedded })
	if held := len(loadable) - len(sample); held > 0 {
		t.result.Omit(verdict.Omission{Reason: verdict.DataNotLoaded, Count: held, Detail: "the code that it holds as data was not loaded on this machine's GPUs"})
	}
	if t.Depth == Deep || t.Load.RequiredAt != "" {
		return sample
	}
	slices.SortStableFunc(sample, func(a, b int) int { return cmp.Compare(t.modules[a].Size(), t.modules[b].Size()) })
	var chosen []int
	for _, i := range sample {
		hasSASS := func(gpu gencode.Target) bool {
			fit := gencode.Select(t.modules[i].images, gpu).Fit
			return fit == gencode.Native || fit == gencode.Compatible
		}
		isAffordable := len(chosen) == 0 || t.modules[i].Size() <= sampleLimit
		if len(chosen) < mostModules && isAffordable && slices.ContainsFunc(gpus, hasSASS) {
			chosen = append(chosen, i)
		}
	}
	if left := len(sample) - len(chosen); left > 0 {
		t.result.Omit(verdict.Omission{Reason: verdict.ModulesNotLoaded, Count: left, Detail: "only a sample of its modules was loaded on this machine's GPUs", Fix: "add --deep"})
	}
	slices.Sort(chosen)
	return chosen
}
