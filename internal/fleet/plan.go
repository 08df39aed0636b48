package fleet

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
)

// Plan chooses the code for a scope, beside the pairs that the caller builds
// anyway. A refusal ends with the lines of gpu.toml to change.
func (f *Fleet) Plan(scope Scope, toolkit gencode.Toolkit, existing []gencode.Pair) (gencode.Plan, error) {
	if err := f.RequireTargets(); err != nil {
		return gencode.Plan{}, err
	}
	plan, err := gencode.NewPlan(gencode.Request{
		Targets:      scope.Targets,
		Toolkit:      toolkit,
		Optimize:     f.Config.Build.Optimize.Value,
		NoForwardPTX: !scope.PTX.Value,
		Existing:     existing,
	})
	if refusal, ok := errors.AsType[*gencode.RefusalError](err); ok {
		return plan, fmt.Errorf("%w\n  fix: %s", refusal, f.fixRefusal(refusal))
	}
	return plan, err
}

func (f *Fleet) fixRefusal(refusal *gencode.RefusalError) string {
	fix := "build parts of the fleet with different toolkits (GOGPU_TARGETS picks the part)"
	if len(refusal.Alternatives) > 0 {
		fix = f.describeSwitch(refusal.Alternatives)
	}
	var lines []string
	for _, unserved := range refusal.Unserved {
		gpuAt, driverAt := f.Origin(unserved.Target)
		if _, runs := gencode.CheckRuntime(refusal.Toolkit, unserved.Target); !runs && !driverAt.IsZero() {
			lines = append(lines, "raise the driver"+at(driverAt))
		} else if !gpuAt.IsZero() {
			lines = append(lines, fmt.Sprintf("remove %q%s", unserved.Target.Name, at(gpuAt)))
		}
	}
	if len(lines) > 0 {
		fix += ", or " + strings.Join(slices.Compact(lines), " and ")
	}
	return fix
}

func (f *Fleet) describeSwitch(alternatives []gencode.Release) string {
	choice := alternatives[len(alternatives)-1]
	for _, release := range alternatives {
		if release.OnCondaForge {
			choice = release
		}
	}
	fix := fmt.Sprintf("set toolkit = %q under [build]%s", choice.Version, at(f.Config.Build.Toolkit.At))
	if choice.OnCondaForge {
		return fmt.Sprintf("%s (\"gogpu toolkit install %s\" gets it)", fix, choice.Version)
	}
	return fmt.Sprintf("install CUDA %s and %s", choice.Version, fix)
}

func at(position config.Position) string {
	if position.IsZero() {
		return ""
	}
	return " (" + position.String() + ")"
}
