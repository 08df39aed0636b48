package verifier

import (
	"cmp"
	"slices"

	"github.com/gogpu/gogpu/gencode"
)

// sampleToLoad keeps the load check of an environment to seconds, where all its
// modules would take minutes. Of an installed library it takes the smallest few
// that have SASS for this machine. What the library holds as data is never
// loaded: much of that is pieces, which it completes at run time.
func (j *verification) sampleToLoad(loadable []int, gpus []gencode.Target) []int {
	const mostModules = 3
	if !j.isInstalled() || len(gpus) == 0 {
		return loadable
	}
	sample := filter(loadable, func(i int) bool { return !j.modules[i].Embedded })
	if held := len(loadable) - len(sample); held > 0 {
		j.result.Omit(Omission{Reason: DataNotLoaded, Count: held, Detail: "the code that it holds as data was not loaded on this machine's GPUs"})
	}
	if j.Depth == Deep || j.Load.RequiredAt != "" {
		return sample
	}
	all := len(sample)
	slices.SortStableFunc(sample, func(a, b int) int { return cmp.Compare(j.modules[a].Size(), j.modules[b].Size()) })
	var chosen []int
	for _, i := range sample {
		hasSASS := func(gpu gencode.Target) bool {
			fit := gencode.Select(j.modules[i].images, gpu).Fit
			return fit == gencode.Native || fit == gencode.Compatible
		}
		if len(chosen) < mostModules && (len(chosen) == 0 || j.modules[i].Size() <= sampleLimit) && slices.ContainsFunc(gpus, hasSASS) {
			chosen = append(chosen, i)
		}
	}
	if len(chosen) < all {
		j.result.Omit(Omission{Reason: ModulesNotLoaded, Count: all - len(chosen), Detail: "only a sample of its modules was loaded on this machine's GPUs", Fix: "add --deep"})
	}
	slices.Sort(chosen)
	return chosen
}
