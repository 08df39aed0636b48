package verifier

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
)

// checkLoad hands the modules to the local driver.
func (j *verification) checkLoad(ctx context.Context) error {
	if j.Load.Loader == nil {
		j.skipLoad("the load check is off")
		return nil
	}
	if j.Load.TargetsOnly && j.result.Outcome() == Failed {
		j.skipLoad("the file has failed already")
		return nil
	}
	gpus := j.Load.Loader.GPUs()
	loadable, err := j.loadable(gpus)
	if err != nil {
		return err
	}
	sample := j.sampleToLoad(loadable, gpus)
	switch {
	case len(sample) == 0 && len(loadable) > 0:
		reason := "it has no SASS to load on this machine"
		if j.result.Omitted(DataNotLoaded).Count == len(loadable) {
			reason = "it holds all its code as data"
		}
		j.skipLoad(reason)
		j.result.Load[0].waived = true
	case len(loadable) == 0:
		j.skipLoad("relocatable code cannot be loaded alone")
		if j.Load.TargetsOnly && len(j.inputs) == 0 {
			return nil
		}
	case j.Load.TargetsOnly && len(gpus) > 0 && !slices.ContainsFunc(gpus, j.isTarget):
		j.skipLoad("no GPU of this machine is a target")
	default:
		if err := j.loadModules(ctx, sample); err != nil {
			return err
		}
	}
	j.requireLoad()
	return nil
}

// loadable leaves out relocatable code, which is loaded as part of its link's
// output, and the alternatives that none of the GPUs would be given.
func (j *verification) loadable(gpus []gencode.Target) (indexes []int, err error) {
	if slices.ContainsFunc(j.modules, func(m *module) bool { return m.alternatives != nil }) {
		for _, gpu := range gpus {
			t, err := j.selectFor(gpu)
			if err != nil {
				return nil, err
			}
			j.localChoices = append(j.localChoices, t)
		}
	}
	for i, m := range j.modules {
		isChosen := func(t *selection) bool { return !t.fits[i].passedOver }
		if !j.isRelocatable(m) && (len(j.localChoices) == 0 || slices.ContainsFunc(j.localChoices, isChosen)) {
			indexes = append(indexes, i)
		}
	}
	return indexes, nil
}

func (j *verification) skipLoad(reason string) {
	j.result.Load = []LoadVerdict{{Status: LoadSkipped, Passes: true, Reason: reason}}
}

func (j *verification) loadModules(ctx context.Context, indexes []int) error {
	modules := make([]*fatbin.Module, len(indexes))
	for n, i := range indexes {
		modules[n] = j.modules[i].Module
	}
	for _, loaded := range j.Load.Loader.Load(ctx, modules) {
		if j.Load.TargetsOnly && loaded.GPU.Arch.Capability != 0 && !j.isTarget(loaded.GPU) {
			continue
		}
		verdict, err := j.decideLoad(loaded, indexes)
		if err != nil {
			return err
		}
		if verdict.Status == LoadPassed && slices.ContainsFunc(j.modules, j.isRelocatable) && len(j.inputs) == 0 && !j.Load.TargetsOnly {
			verdict.Status, verdict.Reason = LoadSkipped, "its relocatable code cannot be loaded alone; the rest loaded"
		}
		j.result.Load = append(j.result.Load, verdict)
	}
	return nil
}

// selectionsOn returns the selections whose targets stand for a local GPU.
func (j *verification) selectionsOn(gpu gencode.Target) []*selection {
	var found []*selection
	for _, t := range j.selections {
		if t.target.Arch.Capability == gpu.Arch.Capability && (t.target.Local || meetsFloor(gpu, t.target)) {
			found = append(found, t)
		}
	}
	return found
}

func (j *verification) isTarget(gpu gencode.Target) bool { return len(j.selectionsOn(gpu)) > 0 }

func meetsFloor(gpu, target gencode.Target) bool {
	if target.Via == gencode.GPGPUSim || gpu.DriverCUDA().Before(target.DriverCUDA()) {
		return false
	}
	// Driver numbers compare only within one system.
	return cmp.Or(gpu.OS, gencode.Linux) != cmp.Or(target.OS, gencode.Linux) || gpu.Driver.Compare(target.Driver) >= 0
}

// decideLoad applies the policy to what one GPU did with the modules at the given indexes.
func (j *verification) decideLoad(loaded GPULoad, indexes []int) (verdict LoadVerdict, err error) {
	selections := j.selectionsOn(loaded.GPU)
	verdict = LoadVerdict{GPU: loaded.GPU.Name, Status: loaded.Status, Passes: true, Code: loaded.Code, Reason: loaded.Reason, isTarget: len(selections) > 0}
	verdict.capability = loaded.GPU.Arch.Capability
	if loaded.Status != LoadFailed {
		return verdict, nil
	}
	loads := make([]ModuleLoad, len(j.modules))
	for n, load := range loaded.Modules {
		loads[indexes[n]] = load
	}
	refused := filter(indexes, func(i int) bool { return loads[i].Status == LoadFailed })
	blamed := filter(refused, func(i int) bool {
		isForAnother := func(t *selection) bool { return t.target.Arch == loaded.GPU.Arch && t.fits[i].passedOver }
		return !slices.ContainsFunc(j.localChoices, isForAnother) && !j.excusesLoad(j.modules[i], selections, loaded.GPU)
	})
	counted := filter(blamed, func(i int) bool { return j.countsAgainstFile(loads[i].Cause, selections) })
	switch {
	case len(blamed) == 0:
		verdict = withoutExcused(verdict, loaded.Modules, len(refused))
	case len(counted) == 0:
		first := loads[blamed[0]]
		j.result.Warn(LocalGPU, " does not load on this machine's %s as it is set up: %s (%s)", verdict.GPU, first.Reason, first.Fix)
		verdict.Status, verdict.Code, verdict.Reason = LoadSkipped, 0, first.Reason
		return verdict, nil
	default:
		refused = counted
		verdict.Passes, verdict.Code, verdict.Reason = !verdict.isTarget, loads[counted[0]].Code, loads[counted[0]].Reason
		verdict.Fix = cmp.Or(loads[counted[0]].Fix, "run gogpu doctor to check this machine's driver, or set load = \"off\" under [verify]")
		if verdict.Passes {
			j.result.Warn(LocalGPU, " does not load on this machine's %s, whose GPU or driver is not a target: %s", verdict.GPU, verdict.Reason)
		}
	}
	verdict.Holes, err = j.holes(refused, func(i int) (gencode.Code, string) { return loads[i].Code, loads[i].Reason })
	return verdict, err
}

// countsAgainstFile reports whether a failure with this cause fails the file. A
// build's output is sound however its machine is set up, so a build only warns.
// Otherwise a variable counts, since people set it to test a file, and a libcuda
// that does not start counts when the question is about this very machine.
func (j *verification) countsAgainstFile(cause LoadCause, selections []*selection) bool {
	switch cause {
	case JITVariable:
		return !j.Load.TargetsOnly
	case UnusableLibcuda:
		return !j.Load.TargetsOnly && slices.ContainsFunc(selections, func(t *selection) bool { return t.target.Local })
	default:
		return true
	}
}

// excusesLoad reports whether a module was expected to fail on a GPU, or is not ours.
func (j *verification) excusesLoad(m *module, selections []*selection, gpu gencode.Target) bool {
	if len(selections) == 0 {
		return false
	}
	if !slices.ContainsFunc(selections, func(t *selection) bool { return t.excuses[m] == "" }) {
		return true
	}
	if !j.isThirdParty(m) {
		return false
	}
	j.result.Warn(ThirdPartyCode, ": third-party code does not load on this machine's %s", gpu.Name)
	return true
}

// withoutExcused restates a failure all of whose modules are excused.
func withoutExcused(verdict LoadVerdict, loads []ModuleLoad, excused int) LoadVerdict {
	verdict.Code, verdict.Status = 0, LoadPassed
	verdict.Reason = fmt.Sprintf("%d of %d modules are excused, and did not load", excused, len(loads))
	if skipped := slices.IndexFunc(loads, func(o ModuleLoad) bool { return o.Status == LoadSkipped }); skipped >= 0 {
		verdict.Status, verdict.Reason = LoadSkipped, loads[skipped].Reason
	} else if excused == len(loads) {
		verdict.Status = LoadSkipped
		verdict.waived = true
	}
	return verdict
}

// requireLoad makes a failure of whatever kept the file from being loaded.
func (j *verification) requireLoad() {
	if j.Load.RequiredAt == "" {
		return
	}
	loadedSomewhere := slices.ContainsFunc(j.result.Load, func(v LoadVerdict) bool { return v.Status == LoadPassed })
	for i := range j.result.Load {
		verdict := &j.result.Load[i]
		if verdict.Passes && !verdict.waived && (verdict.Status == LoadSkipped && verdict.isTarget || !loadedSomewhere) {
			verdict.Passes = false
			verdict.Fix = fmt.Sprintf("run this where a target's GPU is free, or remove load = \"require\" (%s)", j.Load.RequiredAt)
		}
	}
}
