package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cudaerr"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// Problems prints a result's warnings and failures, and nothing for a clean pass.
func Problems(w io.Writer, result *verdict.Result) { Style{}.printProblems(w, result) }

// Decisions prints each verdict of a result, for GOGPU_VERBOSE.
func Decisions(w io.Writer, result *verdict.Result) {
	for _, v := range result.Targets {
		printLine(w, "gogpu: %s on %s: %s %v", result.Path, v.Target, v.Status, v.Images)
	}
	for _, loaded := range result.Load {
		printLine(w, "gogpu: %s", strings.TrimSpace(fmt.Sprintf("%s load check: %s %s %s", result.Path, loaded.Status, loaded.GPU, loaded.Reason)))
	}
}

// A Style says how much to print.
type Style struct {
	// All prints every kernel, however long its name.
	All bool
}

func (s Style) printProblems(w io.Writer, result *verdict.Result) {
	printWarnings(w, result.Warnings)
	for _, p := range s.problems(result) {
		printProblem(w, p)
	}
}

func printProblem(w io.Writer, p *problem.Problem) {
	printLine(w, "gogpu: %s", p.What)
	for _, detail := range p.Details() {
		printLine(w, "  %s", detail)
	}
}

// printWarnings keeps each to one line, since they hold names from files.
func printWarnings[T string | verdict.Warning](w io.Writer, warnings []T) {
	for _, warning := range warnings {
		printLine(w, "gogpu: warning: %s", warning)
	}
}

func printError(w io.Writer, err error) {
	if err != nil {
		printProblem(w, problem.Of(err))
	}
}

func (s Style) problems(result *verdict.Result) []*problem.Problem {
	problems := s.targetProblems(result)
	for _, library := range result.Libraries {
		for _, p := range s.targetProblems(library.Result) {
			p.Because("%s links it", result.Name())
			problems = append(problems, p.Fix("or, if it is never used on that GPU, add %q to allow_partial under [verify] in gpu.toml", library.Glob))
		}
	}
	return slices.Concat(problems, s.loadProblems(result), fileProblems(result))
}

func (s Style) loadProblems(result *verdict.Result) []*problem.Problem {
	failures := lists.Filter(result.Load, func(v verdict.LoadVerdict) bool { return !v.Passes })
	return lists.Map(failures, func(v verdict.LoadVerdict) *problem.Problem { return s.loadProblem(result, v) })
}

// fileProblems are those that concern no GPU.
func fileProblems(result *verdict.Result) (problems []*problem.Problem) {
	if result.Runtime != nil && !result.Runtime.Passes() {
		problems = append(problems, runtimeProblem(result))
	}
	for _, omission := range result.Omissions {
		if omission.Blocks {
			problems = append(problems, problem.New("%s was not verified", result.Name()).Because("%s", omission.Detail).Fix("%s", omission.Fix))
		}
	}
	if result.Err != nil {
		problems = append(problems, problem.Of(result.Err))
	}
	return problems
}

// targetProblems gives one message to all the targets that fail alike.
func (s Style) targetProblems(result *verdict.Result) []*problem.Problem {
	groups := lists.GroupFunc(lists.Filter(result.Targets, func(v verdict.Verdict) bool { return !v.Passes }), verdict.Verdict.FailsLike)
	return lists.Map(groups, func(group []verdict.Verdict) *problem.Problem { return s.targetProblem(result, group) })
}

// wordingFor names the GPUs of all the targets that fail alike.
func (s Style) wordingFor(group []verdict.Verdict) verdict.Wording {
	gpus := lists.Map(group, func(v verdict.Verdict) gencode.Capability { return v.Target.Arch.Capability })
	return verdict.Wording{GPUs: text.Distinct(gpus), All: s.All}
}

func (s Style) targetProblem(result *verdict.Result, group []verdict.Verdict) *problem.Problem {
	targets := text.Distinct(lists.Map(group, func(v verdict.Verdict) string { return v.Target.String() }))
	first, wording := group[0], s.wordingFor(group)
	p := &problem.Problem{What: headline(result, first) + " " + strings.Join(targets, " or "), Fixes: fixesFor(group, result.Fix)}
	if len(first.Refused) > 0 {
		return s.explainKernels(p, first.Refused, result.RulesFor(first.Refused, s.All))
	}
	p.Why = []string{first.WordReason(wording)}
	if first.RefusedJIT {
		return p
	}
	// Where the only module fails, its kernels are simply the file's.
	if result.Modules > 1 || first.Target.Via == gencode.GPGPUSim || s.All || first.Holes.HaveMembers() {
		p.Why = append(p.Why, s.holeLines(first.Holes, wording, first.Causes...)...)
	}
	if first.Code != 0 {
		p.Because("at run time: %s", cudaerr.Describe(first.Code))
	}
	return p
}

// fixesFor returns each fix of some verdicts once. If they differ, each names the targets that it is for.
func fixesFor(verdicts []verdict.Verdict, fixOf func(verdict.Verdict) string) []string {
	groups := lists.Group(lists.Filter(verdicts, func(v verdict.Verdict) bool { return fixOf(v) != "" }), fixOf)
	if len(groups) == 1 {
		return []string{fixOf(groups[0][0])}
	}
	return lists.Map(groups, func(group []verdict.Verdict) string { return fixOf(group[0]) + " (for " + targetNames(group) + ")" })
}

// targetNames lists the targets of some verdicts as prose.
func targetNames(verdicts []verdict.Verdict) string {
	return text.And(text.Distinct(lists.Map(verdicts, func(v verdict.Verdict) string { return survey.TargetName(v.Target) })))
}

func appendNew[T comparable](list []T, item T) []T {
	var zero T
	if item == zero || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func headline(result *verdict.Result, v verdict.Verdict) string {
	switch {
	case len(v.Refused) > 0:
		return countFaults(v.Refused) + " in " + result.Name() + " will not work on"
	case v.RefusedJIT:
		return result.Name() + " depends on JIT on"
	case v.Status == verdict.Partial:
		return fmt.Sprintf("%d of %s in %s will not load on", v.Holes.Count, text.Count(result.Modules, "module"), result.Name())
	case v.Status == verdict.Unsure:
		return "unsure whether " + result.Name() + " will load on"
	default:
		return result.Name() + " will not load on"
	}
}

// holeLines names the modules, with their causes where those have not just been told.
func (s Style) holeLines(holes verdict.Holes, wording verdict.Wording, told ...verdict.Cause) []string {
	var lines []string
	for _, hole := range holes.Shown {
		lines = append(lines, s.describeHole(hole))
		if !slices.ContainsFunc(told, hole.Cause.IsLike) {
			told = []verdict.Cause{hole.Cause}
			lines = append(lines, "  "+hole.Cause.Word(wording))
		}
	}
	if more := holes.Count - len(holes.Shown); more > 0 {
		lines = append(lines, fmt.Sprintf("and %s; gogpu verify --all lists them", text.Count(more, "more module")))
	}
	return lines
}

func (s Style) describeHole(hole verdict.Hole) string {
	name := cmp.Or(hole.Member, fmt.Sprint("module ", hole.Module))
	if hole.Linked {
		name += " (device-linked)"
	}
	return name + ": " + s.listKernels(hole.Kernels)
}

const (
	shownKernels = 3
	shownRunes   = 100
)

func (s Style) listKernels(kernels []string) string {
	if len(kernels) == 0 {
		return "no named kernels"
	}
	shown, more := s.firstKernels(kernels)
	for i, kernel := range shown {
		if runes := []rune(kernel); len(runes) > shownRunes && !s.All {
			// Names this long differ only after the cut, so one is enough.
			shown, more = append(shown[:i], string(runes[:shownRunes])+"..."), len(kernels)-i-1
			break
		}
	}
	list := strings.Join(shown, ", ")
	if more > 0 {
		list += fmt.Sprintf(" and %s", text.Count(more, "more kernel"))
	}
	return list
}

func (s Style) firstKernels(kernels []string) (shown []string, more int) {
	if !s.All {
		more = max(0, len(kernels)-shownKernels)
	}
	return slices.Clone(kernels[:len(kernels)-more]), more
}

func (s Style) loadProblem(result *verdict.Result, v verdict.LoadVerdict) *problem.Problem {
	p := problem.New("%s did not load on this machine's %s", result.Name(), v.GPU).Because("%s", v.Reason)
	if v.Status == verdict.LoadSkipped {
		p.What = fmt.Sprintf("the load check of %s is required, and was skipped", result.Name())
	}
	if result.Modules > 1 {
		p.Why = append(p.Why, s.holeLines(v.Holes, verdict.Wording{}, verdict.Cause{Text: v.Reason})...)
	}
	// If a target's verdict predicts the same error, its message has given the fix already.
	foreseen := slices.ContainsFunc(result.Targets, func(other verdict.Verdict) bool { return !other.Passes && other.Code == v.Code })
	if v.Status == verdict.LoadSkipped || !foreseen {
		p.Fixes = []string{v.Fix}
	}
	return p
}

func runtimeProblem(result *verdict.Result) *problem.Problem {
	v := result.Runtime
	if v.Needed == 0 {
		return problem.New("%s will not use %s", result.Name(), v.Library).
			Because("it imports nothing from the CUDA runtime, as when that is linked statically").
			Fix("link it with -cudart shared")
	}
	p := problem.New("%s needs %s that %s lacks", result.Name(), text.Count(len(v.Missing), "CUDA runtime symbol"), v.Library)
	p.Why = v.Missing
	return p.Fix("build it with the CUDA release that this library was made for, or add these functions to the library")
}
