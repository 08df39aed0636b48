package check

import (
	"cmp"
	"context"
	"slices"

	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/verdict"
	"github.com/gogpu/gogpu/internal/walk"
)

// An approval is the work on one output.
type approval struct {
	*Checker
	Output
	inputs *inputs

	subject judge.Subject

	// isOwn is false for a file that is all somebody else's. That is judged as gogpu verify
	// would, since it may hold gigabytes, and no fault of this build's.
	isOwn bool
}

// examine returns no result for a file with nothing to judge.
func (a *approval) examine(ctx context.Context, file *fatbin.File) (_ *verdict.Result, err error) {
	a.subject = a.describe(file)
	if a.isOwn = a.subject.OwnerOf(file, nil) == judge.Project; a.isOwn {
		file, err = file.WithData()
	} else {
		file, err = file.WithDataIfQuick()
	}
	if err != nil {
		return nil, err
	}
	a.inputs.hasEmbedded = slices.ContainsFunc(file.Modules, func(m *fatbin.Module) bool { return m.Embedded })
	if err := requireObjects(file, a.Objects); err != nil {
		return nil, err
	}
	if a.Kind != DeviceLinked || file.Format == fatbin.PTX {
		return a.judge(ctx, file)
	}
	// A device link's object is only used beside its inputs. A bare image must also load without them.
	if file.Format != fatbin.Object {
		alone, err := a.judge(ctx, file)
		if failsAlone := alone != nil && !alone.OK(); err != nil || failsAlone {
			return alone, err
		}
	}
	unread, err := a.inputs.openForDeviceLink()
	if err != nil {
		return nil, err
	}
	result, err := a.judge(ctx, fatbin.BesideInputs(file, a.inputs.opened...))
	for _, cause := range unread {
		result = cmp.Or(result, &verdict.Result{Path: a.Name})
		result.Warnings = append(result.Warnings,
			verdict.NewWarning(verdict.ThirdPartyCode, "a third-party input of the device link was not verified: %s", cause))
	}
	return result, err
}

func (a *approval) judge(ctx context.Context, file *fatbin.File) (*verdict.Result, error) {
	options := judge.Options{Targets: a.Targets, Policy: Policy(a.fleet), Load: a.LoadOptions()}
	options.Policy.BodiesOf = a.bodiesOf
	if a.isOwn {
		options.Depth, options.Assembler = judge.Trusted, a.ptxas
		if a.Kind == Current {
			options.Assembler = assembledBefore{a.ptxas}
		}
	}
	result, err := judge.File(ctx, file, a.subject, options)
	if err != nil {
		return nil, err
	}
	result.Origins = a.inputs.traced
	if archive := a.inputs.archiveWithHole(result); archive != "" {
		result.Advice.Archive = a.fleet.GlobFor(archive)
	}
	for _, omission := range a.Omissions {
		result.Omit(omission)
	}
	a.judgeLibraries(ctx, file, result)
	for _, v := range result.Unserved {
		if a.isGenerated() {
			result.Warn(verdict.LocalGPU, " does not load on a GPU of this machine; to serve it, declare it in gpu.toml and run gogpu generate")
		} else {
			result.Warn(verdict.LocalGPU, " is not built for %s: %s", v.Target, v.Reason())
		}
	}
	return a.explainUnchecked(file, result)
}

// describe tells the judge what this build knows about the output.
func (a *approval) describe(file *fatbin.File) judge.Subject {
	subject := judge.Subject{Name: a.Name, Route: judge.Built, OriginOf: a.inputs.originOf, ExpectsJIT: a.ExpectsJIT, Advice: a.Advice}
	if a.Kind == Linked || a.Kind == Found {
		subject.InputOf, subject.LibrariesMayAsk = a.inputs.inputOf, func() bool { return a.librariesMayAsk(file) }
	}
	if a.Kind == Found {
		subject.Route, subject.Installed = judge.Found, len(file.Modules) > 0 && walk.IsInstalled(a.Path)
	}
	rules := a.fleet.Config.Rules
	narrowsFiles := func(rule config.Rule) bool { return len(rule.Targets) > 0 && len(rule.Kernels) == 0 }
	if i := slices.IndexFunc(rules, narrowsFiles); i >= 0 {
		subject.Advice.RuleByFiles = rules[i].At.String()
	}
	return subject
}

// explainUnchecked gives a reason to every result that is neither a pass nor a failure.
func (a *approval) explainUnchecked(file *fatbin.File, result *verdict.Result) (*verdict.Result, error) {
	hasFindings := result.Modules+len(result.Targets)+len(result.Omissions)+len(result.Warnings)+len(result.Libraries) > 0
	switch unreadable := a.unreadablePTX(file, result); {
	case unreadable != nil:
		return &verdict.Result{Path: a.Name, Modules: result.Modules, Err: unreadable}, nil
	case a.OwnArchitecture && !result.OK():
		return &verdict.Result{Path: a.Name, Modules: result.Modules, Omissions: []verdict.Omission{{Reason: verdict.CallerArchitecture,
			Detail: "its one architecture is the caller's choice, and is not known to serve every target",
			Fix:    "use -fatbin, which holds several"}}}, nil
	case result.Modules > 0 && len(a.Targets) == 0:
		if err := a.fleet.RequireTargets(); err != nil && !a.MayLackTargets {
			return nil, err
		}
		result.Omit(verdict.Omission{Reason: verdict.NoTargets, Detail: "there is no target to judge it for", Fix: `declare one, as in "gogpu init T4"`})
	case hasFindings:
	case a.Kind == Compiled && len(file.Modules) == 0:
		result.Omit(verdict.Omission{Reason: verdict.NoDeviceCode, Detail: "no device code was found in it", Fix: "verify the linked file"})
	default:
		return nil, nil
	}
	return result, nil
}

// requireObjects makes sure that the linker has kept the code that it was given.
func requireObjects(output *fatbin.File, objects []Object) error {
	required := lists.Filter(objects, func(object Object) bool { return object.Required })
	if len(required) == 0 {
		return nil
	}
	linked := map[string]bool{}
	for _, module := range output.Modules {
		fingerprint, err := module.Fingerprint()
		if err != nil {
			return err
		}
		linked[fingerprint] = true
	}
	for _, object := range required {
		if err := requireObject(object, linked); err != nil {
			return err
		}
	}
	return nil
}

func requireObject(object Object, linked map[string]bool) error {
	file, err := fatbin.Open(object.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	for _, module := range file.Modules {
		fingerprint, err := module.Fingerprint()
		if err != nil {
			return err
		}
		if !module.Relocatable && !linked[fingerprint] {
			return problem.New("the device code of %s is not in the linked program", object.Name).
				Fix("remove the linker flag or -toolexec program that drops it")
		}
	}
	return nil
}
