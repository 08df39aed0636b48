package judge

import (
	"context"
	"strings"
	"sync"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A trial is the work on one file.
type trial struct {
	Options
	*binary
	subject Subject

	// owner owns the file as a whole.
	owner Owner

	// takesAsOptional is set for the second verdict that optional.go describes.
	takesAsOptional bool

	// result collects what holds for the file on every target.
	result *verdict.Result

	// cannotChooseKernels calls isProgramThatNeverAsks at most once, since that reads all the host code.
	cannotChooseKernels func() bool

	// selections are those behind the verdicts that count.
	selections []*selection

	// localChoices holds, for a file with alternatives, what each GPU of this machine would be given.
	localChoices []*selection
}

// File gives a verdict on the file for each target, and loads it on the local
// GPUs. A file without device code is judged by its CUDA runtime, if that fails
// it; otherwise it has no verdicts, and is not checked. The error is for a damaged file.
func File(ctx context.Context, file *fatbin.File, subject Subject, options Options) (*verdict.Result, error) {
	t, err := newTrial(file, subject, options)
	if err != nil {
		return nil, err
	}
	if t.Runtime != nil {
		if t.result.Runtime, err = t.Runtime.judge(file, t.Targets); err != nil {
			return nil, err
		}
	}
	if len(t.modules) == 0 {
		t.conclude(t.decideByRuntimeAlone())
		return t.result, nil
	}
	t.noteEmbeddedCode()
	t.warnOfProcessor()
	t.warnOfUnknownEntries()
	// Comparing kernels unpacks every image, and so finds any damage too.
	unpacked, err := t.checkKernels()
	if err != nil {
		return nil, err
	}
	verdicts, err := t.decideTargets(ctx)
	if err != nil {
		return nil, err
	}
	t.conclude(verdicts)
	if err := t.warnOfRulesByFile(); err != nil {
		return nil, err
	}
	if !unpacked {
		if err := t.lookForDamage(); err != nil {
			return nil, err
		}
	}
	if t.result.Load, err = t.checkLoad(ctx); err != nil {
		return nil, err
	}
	return t.result, ctx.Err()
}

// newTrial reads the file's modules, and notes what it cannot read.
func newTrial(file *fatbin.File, subject Subject, options Options) (_ *trial, err error) {
	if options.Depth == Deep {
		if file, err = file.WithData(); err != nil {
			return nil, err
		}
	}
	binary, err := newBinary(file, options)
	if err != nil {
		return nil, err
	}
	t := &trial{Options: options, binary: binary, subject: subject, owner: subject.OwnerOf(file, nil)}
	t.cannotChooseKernels = sync.OnceValue(t.isProgramThatNeverAsks)
	if t.Depth == Sampled {
		t.needsBudget = t.unpackLimit()
	}
	if err := t.keepEmptyModules(); err != nil {
		return nil, err
	}
	t.result = &verdict.Result{Path: file.Path, Member: file.Member, Modules: len(t.modules), Reach: t.reach(), CUDARuntime: t.runtimeVersion(), Advice: subject.Advice}
	if subject.Name != "" {
		t.result.Path, t.result.Member = subject.Name, ""
	}
	if t.isSupplied() {
		t.result.Supplier = "it"
	}
	t.noteUnreadParts()
	t.noteAssumedRuntime()
	return t, nil
}

func (t *trial) decideTargets(ctx context.Context) (verdicts []verdict.Verdict, err error) {
	for _, declared := range t.Targets {
		s, v, err := t.decideTarget(ctx, declared)
		if err != nil {
			return nil, err
		}
		if verdicts = append(verdicts, v); t.counts(v) {
			t.selections = append(t.selections, s)
		}
	}
	return verdicts, nil
}

// decideTarget returns the whole verdict on a target, and the selection that the load check should go by.
func (t *trial) decideTarget(ctx context.Context, declared gencode.Target) (*selection, verdict.Verdict, error) {
	s, err := t.examine(ctx, t.resolve(declared), declared)
	if err != nil {
		return nil, verdict.Verdict{}, err
	}
	withDriver, err := t.decideWithNewerDriver(ctx, s)
	if err != nil {
		return nil, verdict.Verdict{}, err
	}
	v, err := t.decide(s, withDriver)
	if err != nil || !t.mayBeOptional(v) {
		return s, v, err
	}
	lenient := *t
	lenient.takesAsOptional = true
	s, ifOptional, err := lenient.decideTarget(ctx, declared)
	v.IfOptional = &ifOptional
	return s, v, err
}

// examine finds out all that a verdict on one target rests on.
func (t *trial) examine(ctx context.Context, target, declared gencode.Target) (*selection, error) {
	s, err := t.selectThroughLayer(target, declared)
	if err != nil {
		return nil, err
	}
	if err := t.assemblePTX(ctx, s); err != nil {
		return nil, err
	}
	if s.merged, err = t.findMerged(s); err != nil {
		return nil, err
	}
	t.checkProcessor(s)
	return s, t.excuse(s)
}

// counts is false for a build's failure on this machine's GPU, where other targets are declared. That only warns.
func (t *trial) counts(v verdict.Verdict) bool {
	return v.Passes || !t.subject.inBuild() || !t.isBestEffort(v.Target)
}

func (t *trial) isBestEffort(target gencode.Target) bool {
	return target.Local && t.Policy.LocalIsBestEffort
}

// conclude adds the verdicts to the result.
func (t *trial) conclude(verdicts []verdict.Verdict) {
	// A filtered copy would keep room for all the verdicts, in every file of a survey.
	for _, v := range verdicts {
		if !t.counts(v) {
			t.result.Unserved = append(t.result.Unserved, v)
		}
	}
	t.result.Adopt(lists.Filter(verdicts, t.counts), t.Detail == AllHoles)
	needsFix := t.result.FailsATarget() && !t.isSupplied() && t.Detail != NoHoles
	t.result.Clang = needsFix && t.file.BuiltByClang()
}

// resolve fills in what a target leaves to the file.
func (t *trial) resolve(target gencode.Target) gencode.Target {
	if target.OS == "" && !target.Local && t.file.OS == gencode.Windows {
		target.OS = gencode.Windows
	}
	return target.Under(t.toolkit)
}

func (t *trial) warnOfUnknownEntries() {
	if m, found := lists.Find(t.modules, func(m *module) bool { return len(m.Unknown) > 0 }); found {
		t.result.Warn(verdict.UnknownEntries, " has entries that this gogpu cannot read: %s", strings.Join(m.Unknown, ", "))
	}
}
