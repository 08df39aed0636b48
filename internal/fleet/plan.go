package fleet

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
)

// Plan chooses the code for a scope, beside the pairs that the caller builds
// anyway. A refusal ends with the lines of gpu.toml to change.
func (f *Fleet) Plan(scope Scope, toolkit gencode.Toolkit, existing []gencode.Pair) (gencode.Plan, error) {
	if err := f.RequireTargets(); err != nil {
		return gencode.Plan{}, err
	}
	request := gencode.Request{
		Targets:      scope.Targets,
		Toolkit:      toolkit,
		Optimize:     f.Config.Build.Optimize.Value,
		NoForwardPTX: !scope.PTX.Value,
		Existing:     existing,
		OwnPasses:    scope.CallerArchs.Value == config.Replace,
	}
	plan, err := gencode.NewPlan(request)
	refusal, refused := errors.AsType[*gencode.RefusalError](err)
	if !refused {
		return plan, err
	}
	if len(existing) == 0 {
		return plan, problem.New("%w", refusal).Fix("%s", f.fixRefusal(refusal, toolkit))
	}
	if _, err := f.Plan(scope, toolkit, nil); err != nil {
		return plan, err
	}
	callers := lists.Map(existing, func(pair gencode.Pair) string { return pair.Image(toolkit.Version).String() })
	first := refusal.Unserved[0]
	return gencode.Plan{}, problem.New("the architectures on the command line (%s) keep %s from being served", strings.Join(callers, ", "), first.Target).
		Because("%s", first.Reason).
		Fix("take that architecture out of the build's own list")
}

func (f *Fleet) fixRefusal(refusal *gencode.RefusalError, toolkit gencode.Toolkit) string {
	var edits, fixes []string
	anotherToolkitHelps := true
	for _, unserved := range refusal.Unserved {
		if edit := f.describeEdit(unserved.Target, toolkit); edit != "" && !slices.Contains(edits, edit) {
			edits = append(edits, edit)
		}
		anotherToolkitHelps = anotherToolkitHelps && len(gencode.ToolkitsFor([]gencode.Target{unserved.Target})) > 0
	}
	if len(refusal.Alternatives) > 0 {
		fixes = append(fixes, f.describeSwitch(refusal.Alternatives))
	} else if anotherToolkitHelps || len(edits) == 0 {
		fixes = append(fixes, "build parts of the fleet with different toolkits (GOGPU_TARGETS picks the part)")
	}
	if len(edits) > 0 {
		fixes = append(fixes, strings.Join(edits, " and "))
	}
	return strings.Join(fixes, ", or ")
}

// describeEdit says what to change about a target so that this toolkit will do.
func (f *Fleet) describeEdit(target gencode.Target, toolkit gencode.Toolkit) string {
	gpuAt, driverAt := f.Origin(target)
	anyDriver := target
	anyDriver.Driver, anyDriver.CUDA = gencode.Driver{}, gencode.Version{}
	switch driverIsTheCause := !target.Local && toolkit.Check(anyDriver) == nil; {
	case driverIsTheCause && target.CheckDriver() != nil:
		return fmt.Sprintf("declare the driver that %q really runs%s", target.Name, at(driverAt))
	case driverIsTheCause:
		return "raise the driver" + at(driverAt)
	case gpuAt.IsZero():
		return ""
	default:
		return fmt.Sprintf("remove %q%s", target.Name, at(gpuAt))
	}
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
