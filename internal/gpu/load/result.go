package load

import (
	"fmt"
	"slices"

	"github.com/gogpu/gogpu/detect"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A Result is the load check of some modules on one GPU. It has failed if any
// module failed, and passed only if there are modules and each was loaded.
type Result struct {
	verdict.ModuleLoad
	GPU     detect.GPU           // zero on a machine without a usable GPU
	Modules []verdict.ModuleLoad // parallel to the modules that were checked
}

func skip(format string, args ...any) verdict.ModuleLoad {
	return verdict.ModuleLoad{Status: verdict.LoadSkipped, Reason: fmt.Sprintf(format, args...)}
}

func summarize(gpu detect.GPU, outcomes []verdict.ModuleLoad) Result {
	worst := verdict.ModuleLoad{Status: verdict.LoadPassed}
	if len(outcomes) == 0 {
		worst = skip("there is no module to load")
	}
	for _, status := range []verdict.LoadStatus{verdict.LoadSkipped, verdict.LoadFailed} {
		if i := slices.IndexFunc(outcomes, func(o verdict.ModuleLoad) bool { return o.Status == status }); i >= 0 {
			worst = outcomes[i]
		}
	}
	return Result{GPU: gpu, ModuleLoad: worst, Modules: outcomes}
}
