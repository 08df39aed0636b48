package survey

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
	"github.com/gogpu/gogpu/internal/walk"
)

// Rules are what gpu.toml says about shipped files. The zero value says nothing, and suggests nothing.
type Rules struct {
	List []Rule

	// TargetsWithout returns the targets for a rule that leaves out the failing ones, for a file that was built for some GPUs.
	TargetsWithout func(failing []gencode.Target, builtFor []gencode.Capability) []string
}

// A Rule means some packages, some binaries, or some binaries of some packages, for part of the fleet.
type Rule struct {
	// At is its place, such as "gpu.toml:14".
	At string

	Packages, Binaries []string
	Covers             func(gencode.Target) bool
}

// slashPath is the name by which rules and baselines know a file.
func (m *member) slashPath() string {
	return cmp.Or(m.Member, strings.TrimPrefix(filepath.ToSlash(m.Path), "/"))
}

func (r Rule) matches(file *member) bool {
	// Python takes these characters, and capitals, to make no difference to a package's name.
	spell := func(name string) string {
		return strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(name))
	}
	isOwner := func(pattern string) bool {
		fits, _ := path.Match(spell(pattern), spell(file.packageName()))
		return fits && file.packageName() != ""
	}
	isFile := func(pattern string) bool { return walk.Matches(pattern, file.Path, file.slashPath()) }
	fitsPackage := len(r.Packages) == 0 || slices.ContainsFunc(r.Packages, isOwner)
	fitsFile := len(r.Binaries) == 0 || slices.ContainsFunc(r.Binaries, isFile)
	return fitsPackage && fitsFile
}

// accepted returns the verdict that stands for a failure which a rule or the baseline accepts, and any other as it is.
func (r *run) accepted(file *member, v verdict.Verdict) verdict.Verdict {
	leavesOut := func(rule Rule) bool { return rule.matches(file) && !rule.Covers(v.Declared) }
	if !v.Passes {
		if rule, found := lists.Find(r.Rules.List, leavesOut); found {
			v = v.Excused(verdict.ByShippedRule, rule.At)
		}
	}
	if r.comparison != nil && r.comparison.isKnownFailure(file, v) {
		return v.Excused(verdict.ByBaseline, r.Baseline.Name)
	}
	return v
}

// adopt gives a file its final verdicts, which take the places of the given ones in their list.
func (r *run) adopt(file *member, verdicts []verdict.Verdict, isShipped bool) {
	var failing []gencode.Target
	needsRule := false
	for i, v := range verdicts {
		v = r.withinTrust(v)
		verdicts[i] = r.accepted(file, v)
		switch {
		case !verdicts[i].Passes:
			// A fault in single kernels has a narrower rule, which names them, and JIT has a setting.
			failsAsWhole := len(v.Refused) == 0 && !v.RefusedJIT
			failing, needsRule = append(failing, v.Declared), needsRule || failsAsWhole
		case !v.Passes:
			file.excuseLoads(v.Declared)
		}
	}
	if needsRule && isShipped && r.Rules.TargetsWithout != nil {
		file.Waiver = ruleFor(file, r.Rules.TargetsWithout(failing, file.Reach.Capabilities))
	}
	// Verdicts are large, and most hold as they were given, so one copy serves.
	if reflect.DeepEqual(verdicts, file.alone) {
		verdicts = file.alone
	}
	file.Adopt(verdicts, r.Detail == judge.AllHoles)
}

// ruleFor returns the narrowest rule that names a file and still does so in another environment.
func ruleFor(file *member, targets []string) *verdict.Rule {
	literal := func(name string) []string {
		return []string{strings.Map(func(c rune) rune {
			if strings.ContainsRune(`*[]{}\`, c) || !unicode.IsPrint(c) {
				return '?'
			}
			return c
		}, name)}
	}
	switch {
	case file.packageName() != "":
		return &verdict.Rule{Packages: literal(file.packageName()), Binaries: literal(lastTwoNames(file.Member)), Targets: targets}
	case file.Member != "":
		return &verdict.Rule{Binaries: literal("/" + file.Member), Targets: targets}
	default:
		return &verdict.Rule{Binaries: literal(path.Base(file.slashPath())), Targets: targets}
	}
}

// lastTwoNames tells the files of one package apart, wherever that is installed or however it is packed.
func lastTwoNames(member string) string {
	folder, name := path.Split(member)
	if folder == "" {
		return name
	}
	return fmt.Sprint(path.Base(folder), "/", name)
}
