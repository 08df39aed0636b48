package fit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/rewrite"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/verdict"
)

// The gate reads a candidate as gogpu verify would, and trusts nothing that the plan
// or the writer meant to do. It asks two things. No target may fare worse than with
// the input. And dropping must not change the answer for a package. Verdicts rest on the images
// for other GPUs too: those show a kernel that is missing here, or a module that is optional.

// admit returns the verdict on a candidate, or else says why it may not take the input's place.
func (f *fitting) admit(ctx context.Context, c candidate) (after *verdict.Result, why string, err error) {
	if c.obstacle != nil {
		return nil, c.obstacle.Error(), nil
	}
	options := f.Options
	hasNewBytes := slices.ContainsFunc(c.choices, func(c choice) bool { return len(c.added())+len(c.repacked) > 0 })
	if hasNewBytes {
		// Otherwise only a sample of a large library is unpacked and loaded.
		options.Depth = judge.Deep
	}
	if after, err = f.judge(ctx, c.content, options); err != nil {
		return nil, "", err
	}
	isWithheld := func(load verdict.LoadVerdict) bool { return load.Status == verdict.LoadSkipped && !load.Passes }
	if i := slices.IndexFunc(after.Load, isWithheld); i >= 0 {
		return nil, "the load check is required, and was skipped: " + after.Load[i].Reason, nil
	}
	if why = decline(f.before, after); why != "" {
		// The input has not been loaded, since that can mean minutes of JIT, and it was
		// sampled more thinly than a smaller file is. The fault may have been there all along.
		options.Depth = judge.Deep
		before, err := f.judge(ctx, f.input, options)
		if err != nil {
			return nil, "", err
		}
		if after, err = f.judge(ctx, c.content, options); err != nil {
			return nil, "", err
		}
		f.before, why = before, decline(before, after)
	}
	return after, why, nil
}

func (f *fitting) judge(ctx context.Context, content rewrite.Content, options judge.Options) (*verdict.Result, error) {
	file, err := fatbin.Read(content, f.at)
	if err != nil {
		return nil, err
	}
	return judge.File(ctx, file, f.subject, options)
}

// unloaded returns the options for a verdict that compiles no PTX, neither in a driver nor in ptxas.
func (r *run) unloaded(depth judge.Depth) judge.Options {
	options := r.Options
	options.Depth, options.Load, options.Assembler = depth, judge.LoadOptions{}, nil
	return options
}

// decline says on which target a file has become worse, or returns "".
func decline(before, after *verdict.Result) string {
	for _, old := range before.Targets {
		now, found := after.VerdictFor(old.Declared)
		isSlower := old.Runs.Loads() && now.Runs.Compare(old.Runs) > 0
		losesModules := old.Status != verdict.Fails && failures(now) > failures(old)
		stopsPassing := old.Passes && !now.Passes
		if !found || stopsPassing || isSlower || losesModules {
			return fmt.Sprintf("the result would be worse on %s", old.Declared)
		}
	}
	for _, now := range after.Load {
		failedToo := func(old verdict.LoadVerdict) bool {
			return old.GPU == now.GPU && old.Status == verdict.LoadFailed && old.Holes.Count >= now.Holes.Count
		}
		if now.Status == verdict.LoadFailed && !slices.ContainsFunc(before.Load, failedToo) {
			return fmt.Sprintf("the result would not load on this machine's %s: %s", now.GPU, now.Reason)
		}
	}
	return ""
}

func failures(v verdict.Verdict) int {
	return lists.Count(v.Picks, func(pick verdict.Pick) bool { return !pick.Loads })
}

// undropped returns the verdict on the file with its additions alone.
func (f *fitting) undropped(ctx context.Context) (*verdict.Result, error) {
	if len(f.Added)+len(f.Repacked) == 0 {
		return f.before, nil
	}
	c, err := f.build(ctx, false)
	if err != nil || c.obstacle != nil {
		return f.before, err
	}
	return f.judge(ctx, c.content, f.unloaded(judge.Deep))
}

// conclude returns the answer that gogpu verify will give for the output. First it takes
// back the drops of each package for which that answer would be another without them.
func (r *run) conclude(ctx context.Context, fittings []*fitting) (*survey.Report, error) {
	after, err := r.survey(ctx, fittings, nil)
	dropping := lists.Filter(fittings, func(f *fitting) bool { return len(f.Dropped) > 0 })
	fails := func(result *verdict.Result) bool { return result != nil && result.FailsATarget() }
	failsAlone := func(f *fitting) bool { return fails(f.before) || fails(f.result) }
	if err != nil || len(dropping) == 0 || !slices.ContainsFunc(fittings, failsAlone) {
		return after, err
	}
	undropped := map[*fitting]*verdict.Result{}
	for _, f := range dropping {
		if undropped[f], err = f.undropped(ctx); err != nil {
			return nil, err
		}
	}
	whole, err := r.survey(ctx, fittings, undropped)
	if err != nil {
		return nil, err
	}
	reasons := map[string]string{} // by owner
	for _, f := range fittings {
		reasons[f.owner()] = cmp.Or(reasons[f.owner()], differs(f.resultIn(whole), f.resultIn(after)))
	}
	misleading := lists.Filter(dropping, func(f *fitting) bool { return reasons[f.owner()] != "" })
	if len(misleading) == 0 {
		return after, nil
	}
	for _, f := range misleading {
		f.note(Note{Kind: NotDropped, Why: reasons[f.owner()]})
		if err := f.settle(ctx, false); err != nil {
			return nil, err
		}
	}
	return r.survey(ctx, fittings, nil)
}

// owner is the same for the files whose verdicts bear on one another.
func (b *binary) owner() string { return cmp.Or(b.Package, "/"+b.Name) }

func (b *binary) resultIn(report *survey.Report) *verdict.Result {
	own, _ := lists.Find(report.Files, func(result *verdict.Result) bool { return result.Member == b.at.Member })
	return cmp.Or(own, &verdict.Result{})
}

// differs says how dropping has changed the answer for a file, or returns "".
func differs(whole, after *verdict.Result) string {
	for _, old := range whole.Targets {
		switch now, found := after.VerdictFor(old.Declared); {
		case !found:
		case old.Passes && !now.Passes:
			return fmt.Sprintf("the other images are what shows that some code is not needed on %s", old.Declared)
		case !old.Passes && now.Passes && old.Status != verdict.Unsure: // a doubt is rightly gone when the doubtful image is
			return fmt.Sprintf("the other images are what shows a fault on %s", old.Declared)
		}
	}
	return ""
}

// survey judges the whole output. The results in instead, which may be nil, take the place of those files' own.
func (r *run) survey(ctx context.Context, fittings []*fitting, instead map[*fitting]*verdict.Result) (*survey.Report, error) {
	request := r.Request.Request
	request.Paths, request.Judged = []string{r.Path}, map[string]*verdict.Result{}
	for _, f := range fittings {
		for _, name := range f.names {
			request.Judged[name] = cmp.Or(instead[f], f.result)
		}
	}
	if instead != nil {
		request.Load = judge.LoadOptions{}
	}
	// No other file or package bears on the verdict for a single file of the user's own, so it need not be read again.
	if own := request.Judged[""]; own != nil && own.OK() && own.Supplier == "" && !slices.ContainsFunc(r.Targets, gencode.Target.NeedsArm) {
		return &survey.Report{Files: []*verdict.Result{own}}, context.Cause(ctx)
	}
	return survey.Verify(ctx, request)
}

// A targetLoader asks only about those of this machine's GPUs that are targets. The others are meant to lose their code.
type targetLoader struct {
	judge.Loader
	targets []gencode.Target
}

func onlyTargets(loader judge.Loader, targets []gencode.Target) judge.Loader {
	if loader == nil {
		return nil
	}
	return targetLoader{loader, targets}
}

func (l targetLoader) isTarget(gpu gencode.Target) bool {
	return slices.ContainsFunc(l.targets, func(target gencode.Target) bool { return target.Arch.Capability == gpu.Arch.Capability })
}

func (l targetLoader) Load(ctx context.Context, modules []*fatbin.Module) []verdict.GPULoad {
	if gpus := l.GPUs(); len(gpus) > 0 && !slices.ContainsFunc(gpus, l.isTarget) {
		return []verdict.GPULoad{{ModuleLoad: verdict.ModuleLoad{Status: verdict.LoadSkipped, Reason: "no GPU of this machine is a target"}}}
	}
	return lists.Filter(l.Loader.Load(ctx, modules), func(load verdict.GPULoad) bool { return load.GPU.Arch.Capability == 0 || l.isTarget(load.GPU) })
}
