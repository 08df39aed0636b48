package survey

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A Baseline is an earlier report. What failed in it does not fail again, unless it has become worse.
type Baseline struct {
	// Name is what messages call it.
	Name     string
	Findings []Finding
}

// A Finding is what an earlier report says of one file on one target.
type Finding struct {
	Path, Member, Package string

	// Target, Arch and Driver are spelt as in the JSON.
	Target, Arch, Driver string

	Status verdict.Status
	Code   gencode.Code
	Reason string

	// Failed also holds for a failure that the report's own baseline accepted.
	Failed bool

	// Modules and Kernels count those that do not work. The report names a few of each, and a module by its first kernels.
	Modules, Kernels int
	ModuleNames      [][]string
	KernelNames      []string
}

// A Change is a file that does better or worse on a target than in the baseline, and does not fail anew.
type Change struct {
	Package, File, Target string

	// To is empty if the file is gone, or has no fault left to tell.
	From, To verdict.Status

	// FromModules and ToModules count those that do not load.
	FromModules, ToModules int

	IsBetter bool
}

// A findingKey finds a file's counterpart in another release, where versions in its path may differ.
type findingKey struct{ owner, path, file, target, arch string }

// A comparison holds one run against a baseline.
type comparison struct {
	findings []Finding
	byKey    map[findingKey][]int

	// matched marks the findings that have met their counterpart, since each accepts one failure only.
	matched []bool

	// comparesTwoPaths is set when each report is about one path, so that those are counterparts whatever their names.
	comparesTwoPaths bool

	versions, digits *regexp.Regexp
	changes          []Change
}

func newComparison(baseline *Baseline, paths []string) *comparison {
	c := &comparison{findings: baseline.Findings, byKey: map[findingKey][]int{}, matched: make([]bool, len(baseline.Findings)),
		versions: regexp.MustCompile(`(\.\d+)+$|\d+(\.\d+)+|(cpython-|\bcp|\bv)\d+|-[0-9a-f]{8}\b`), digits: regexp.MustCompile(`\d+`)}
	c.comparesTwoPaths = len(paths) == 1 && !slices.ContainsFunc(c.findings, func(f Finding) bool { return f.Path != c.findings[0].Path })
	for i, f := range c.findings {
		key := c.keyOf(f)
		c.byKey[key] = append(c.byKey[key], i)
	}
	return c
}

func (c *comparison) keyOf(f Finding) findingKey {
	key := findingKey{owner: strings.ToLower(f.Package), file: f.Member, target: strings.ToLower(f.Target), arch: strings.TrimRight(f.Arch, "af")}
	if f.Package != "" {
		key.file = lastTwoNames(f.Member)
	} else if !c.comparesTwoPaths {
		key.path = c.versions.ReplaceAllString(path.Base(f.Path), "")
	}
	key.file = c.versions.ReplaceAllString(key.file, "")
	return key
}

// counterpart returns the finding that is most like a present one, and uses it up.
func (c *comparison) counterpart(now Finding) (Finding, bool) {
	candidates := lists.Filter(c.byKey[c.keyOf(now)], func(i int) bool { return !c.matched[i] })
	if len(candidates) == 0 {
		return Finding{}, false
	}
	likeness := func(i int) (score int) {
		f := c.findings[i]
		for _, isSame := range []bool{f.Driver == now.Driver, f.Member == now.Member, f.Path == now.Path} {
			if score *= 2; isSame {
				score++
			}
		}
		return score
	}
	best := slices.MaxFunc(candidates, func(a, b int) int { return cmp.Compare(likeness(a), likeness(b)) })
	c.matched[best] = true
	return c.findings[best], true
}

func findingOf(file *member, v verdict.Verdict) Finding {
	return Finding{Path: file.Path, Member: file.Member, Package: file.packageName(),
		Target: TargetName(v.Target), Arch: v.Target.Arch.String(), Driver: v.Target.Driver.String(),
		Status: v.Status, Code: v.Code, Failed: !v.Passes, Modules: v.Holes.Count, Kernels: len(v.Kernels),
		ModuleNames: lists.Map(v.Holes.Shown, func(hole verdict.Hole) []string { return hole.Kernels }),
		KernelNames: lists.Map(v.Refused, func(fault verdict.KernelFault) string { return fault.Name })}
}

// TargetName is what reports call a target.
func TargetName(target gencode.Target) string {
	return cmp.Or(target.Name, target.Model, target.Arch.String())
}

// isKnownFailure reports whether a verdict is a failure that the baseline has too. It also notes what has changed.
func (c *comparison) isKnownFailure(file *member, v verdict.Verdict) bool {
	now := findingOf(file, v)
	then, found := c.counterpart(now)
	if !found || now.Failed && !c.failsNoWorse(now, then, v.Causes) {
		return false
	}
	// A file that fails as a whole is no better for having fewer modules.
	order := now.Status.Compare(then.Status)
	if order == 0 && now.Status == verdict.Partial {
		order = cmp.Compare(now.Modules, then.Modules)
	}
	isMended := then.Failed && !now.Failed && v.Excuse != verdict.ByShippedRule
	if order != 0 || isMended {
		c.changes = append(c.changes, Change{file.packageName(), file.slashPath(), now.Target, then.Status, now.Status, then.Modules, now.Modules, order < 0 || isMended})
	}
	return now.Failed
}

func (c *comparison) failsNoWorse(now, then Finding, causes []verdict.Cause) bool {
	if !then.Failed || now.Code != then.Code || now.Status.Compare(then.Status) > 0 {
		return false
	}
	// Versions differ between releases, in messages and in the namespaces of kernels.
	plain := func(words ...string) string { return c.digits.ReplaceAllString(strings.Join(words, " "), "") }
	isNewCause := func(cause verdict.Cause) bool {
		words, _, _ := strings.Cut(cause.String(), ",")
		return !strings.Contains(plain(then.Reason), plain(words))
	}
	// Without an error code, only the reason tells one fault from another.
	if now.Code == 0 && len(now.KernelNames) == 0 && slices.ContainsFunc(causes, isNewCause) {
		return false
	}
	if then.Status == verdict.Fails {
		return true
	}
	const namedKernels = 3
	moduleName := func(kernels []string) string { return plain(kernels[:min(len(kernels), namedKernels)]...) }
	isNewModule := func(kernels []string) bool {
		return !slices.ContainsFunc(then.ModuleNames, func(known []string) bool { return moduleName(known) == moduleName(kernels) })
	}
	isNewKernel := func(name string) bool { return !slices.Contains(then.KernelNames, name) }
	// A report names only a few, so names tell something only if the baseline has them all.
	namesAllModules, namesAllKernels := len(then.ModuleNames) == then.Modules, len(then.KernelNames) == then.Kernels
	hasNewModule := now.Modules > then.Modules || namesAllModules && slices.ContainsFunc(now.ModuleNames, isNewModule)
	hasNewKernel := now.Kernels > then.Kernels || namesAllKernels && slices.ContainsFunc(now.KernelNames, isNewKernel)
	return !hasNewModule && !hasNewKernel
}

// conclude returns the changes, with the failures on some targets that have no counterpart any more.
func (c *comparison) conclude(targets []gencode.Target) []Change {
	for i, f := range c.findings {
		isAsked := slices.ContainsFunc(targets, func(target gencode.Target) bool { return strings.EqualFold(TargetName(target), f.Target) })
		if f.Failed && isAsked && !c.matched[i] {
			c.changes = append(c.changes, Change{Package: f.Package, File: cmp.Or(f.Member, f.Path), Target: f.Target, From: f.Status, FromModules: f.Modules, IsBetter: true})
		}
	}
	return c.changes
}
