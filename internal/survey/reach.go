package survey

import (
	"cmp"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A Reach says how some files run on one generation of GPUs.
type Reach struct {
	Generation gencode.Generation

	// Status is the one that verify shows. Runs leaves out the modules that a library does not load on such a GPU.
	Status, Runs verdict.Status

	// CUDA and Driver name the oldest driver that gives this status. Both are
	// zero where little or nothing loads, and Driver is zero beyond gogpu's tables.
	CUDA   gencode.Version
	Driver gencode.Driver

	// Images names the images that the driver picks, and Loading counts the modules that load.
	// Both are set only for a single file.
	Images  []string
	Loading int

	// LimitedBy names the packages that do not run, or else the packages that need Driver.
	// It is set only for a whole collection.
	LimitedBy []string
}

// Arch returns the architecture of the generation's GPUs.
func (r Reach) Arch() gencode.Arch { return gencode.Arch{Capability: r.Generation.Capability} }

// Models returns the best known GPUs of the generation.
func (r Reach) Models() []string {
	const shown = 4
	gpus := gencode.KnownGPUs(r.Generation.Capability)
	return lists.Map(gpus[:min(len(gpus), shown)], func(gpu gencode.GPU) string { return gpu.Name })
}

// add counts one more file. As in verify, the status is partial at best if a module does not load, even an excused one.
func (r *Reach) add(v verdict.Verdict) {
	r.Runs, r.Status = worse(r.Runs, v.Runs), worse(r.Status, v.Runs)
	isPartlyLoaded := v.Passes && v.Status != "" && !v.Status.Loads()
	if isPartlyLoaded && v.Excuse != verdict.ByAlternative {
		r.Status = worse(r.Status, verdict.Partial)
	}
}

// isWorthListing leaves out the GPUs that are unheard of or long gone, unless the code is for them.
func (r Reach) isWorthListing() bool {
	const oldestListed = 35
	isLongGone := r.Generation.Capability < oldestListed && r.Status == verdict.Fails
	isKnown := len(r.Models()) > 0 && !isLongGone
	return isKnown || r.Runs == verdict.Native
}

// underFirstDriver returns a generation's GPU with the first driver that knew it.
// A verdict on that target carries the verdict under the oldest driver that does better.
func underFirstDriver(generation gencode.Generation) gencode.Target {
	return gencode.Target{Arch: gencode.Arch{Capability: generation.Capability}, CUDA: generation.FirstCUDA}
}

// reachOfFile returns how a file runs alone, for each generation that is worth listing.
func reachOfFile(result *verdict.Result, builtFor platform) (table []Reach) {
	for _, generation := range gencode.Generations() {
		v, _ := result.VerdictFor(underFirstDriver(generation))
		v = *cmp.Or(v.WithDriver, &v)
		if builtFor.hasOtherProcessor(platform{processor: v.Target.HostProcessor()}) {
			v = verdict.Verdict{Runs: verdict.Fails}
		}
		reach := Reach{Generation: generation}
		reach.add(v)
		if v.Runs.Loads() || v.Runs == verdict.Partial {
			reach.CUDA, reach.Driver, reach.Images = v.Target.CUDA, oldestDriver(v.Target, result.CUDARuntime), v.Images
			reach.Loading = lists.Count(v.Picks, func(pick verdict.Pick) bool { return pick.Loads })
		}
		if v.Runs == verdict.Partial && 2*reach.Loading < result.Modules {
			// Most of the file does not load, and naming a driver would suggest that it runs with that.
			reach.CUDA, reach.Driver = gencode.Version{}, gencode.Driver{}
		}
		if reach.isWorthListing() {
			table = append(table, reach)
		}
	}
	return table
}

// oldestDriver turns a target's CUDA release into a driver. A runtime may need a later one than the release's first.
func oldestDriver(target gencode.Target, runtime gencode.Version) gencode.Driver {
	target.Driver, target.CUDA = gencode.FirstDriver(target.CUDA, target.OS), gencode.Version{}
	if _, starts := gencode.CheckRuntime(runtime, target); !starts {
		return gencode.OldestDriver(runtime, target.OS)
	}
	return target.Driver
}

// reachOf returns how some members run together, under the oldest of some drivers that does best.
func (c *collection) reachOf(members []*member, generation gencode.Generation, drivers []gencode.Version) Reach {
	judged, best := underFirstDriver(generation), verdict.Fails
	for _, cuda := range drivers {
		h := host{judged, judged}
		if h.CUDA = cuda; h.CheckDriver() != nil {
			break
		}
		reach := Reach{Generation: generation, CUDA: cuda}
		for _, m := range members {
			v := c.verdictOn(m, h)
			reach.add(v)
			if v.Runs.Loads() || m.Modules == 0 {
				target := gencode.Target{Arch: h.Arch, OS: v.Target.OS, CUDA: cuda}
				reach.Driver = slices.MaxFunc([]gencode.Driver{reach.Driver, oldestDriver(target, m.CUDARuntime)}, gencode.Driver.Compare)
			}
		}
		if reach.Runs.Loads() || reach.Runs == "" {
			return reach
		}
		if reach.Runs.Compare(best) < 0 {
			best = reach.Runs
		}
	}
	return Reach{Generation: generation, Status: best, Runs: best}
}

// turningPoints returns, in order and from a floor on, the CUDA releases at which the verdict on any member changes.
func (c *collection) turningPoints(judged gencode.Target, floor gencode.Version) []gencode.Version {
	points := []gencode.Version{judged.CUDA, floor}
	for _, m := range c.members {
		points = append(points, m.compiler)
		v := m.aloneOn(judged)
		for _, newer := range []*verdict.Verdict{v.WithDriver, cmp.Or(v.IfOptional, &v).WithDriver} {
			if newer != nil {
				points = append(points, newer.Target.CUDA)
			}
		}
	}
	slices.SortFunc(points, gencode.Version.Compare)
	return lists.Filter(slices.Compact(points), func(cuda gencode.Version) bool { return !cuda.Before(floor) && !cuda.Before(judged.CUDA) })
}

func worse(a, b verdict.Status) verdict.Status {
	return slices.MaxFunc([]verdict.Status{a, b}, verdict.Status.Compare)
}
