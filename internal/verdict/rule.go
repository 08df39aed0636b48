package verdict

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/kernels"
	"github.com/gogpu/gogpu/internal/lists"
)

// A Rule is a [[rule]] of gpu.toml that would excuse some kernels, or else some shipped files.
type Rule struct {
	Kernels, Packages, Binaries, Targets []string

	// More counts the kernels that were left out to keep it short.
	More int
}

// Keys returns the lines of the rule's table.
func (r Rule) Keys() []string {
	list := func(words []string) string { return "[" + strings.Join(lists.Map(words, strconv.Quote), ", ") + "]" }
	var lines []string
	for i, words := range [][]string{r.Kernels, r.Packages, r.Binaries} {
		if len(words) > 0 {
			lines = append(lines, []string{"kernels", "packages", "binaries"}[i]+" = "+list(words))
		}
	}
	return append(lines, "targets = "+list(r.Targets))
}

// RulesFor returns rules that mean each of the kernels for just the targets on which it works.
func (r *Result) RulesFor(faults []KernelFault, all bool) []Rule {
	const shownPatterns = 20
	broken := make([]map[string]bool, len(r.Targets))
	for i, v := range r.Targets {
		broken[i] = map[string]bool{}
		for _, fault := range v.Kernels {
			broken[i][fault.Name] = true
		}
	}
	// One pattern serves all the instances of a template, unless they work on different targets.
	byPattern, mixed := map[string][]string{}, map[string]bool{}
	for _, fault := range faults {
		targets, pattern := r.targetsServed(fault, broken), kernels.BareName(fault.Name)
		if known, found := byPattern[pattern]; found && !slices.Equal(known, targets) {
			mixed[pattern] = true
		}
		byPattern[pattern] = targets
	}
	var rules []Rule
	added := map[string]bool{"": true}
	for _, fault := range faults {
		targets, pattern := r.targetsServed(fault, broken), kernels.BareName(fault.Name)
		if mixed[pattern] {
			pattern = fault.Name
		}
		if len(targets) == 0 || added[pattern] || !fault.takesRule() {
			continue
		}
		added[pattern] = true
		i := slices.IndexFunc(rules, func(rule Rule) bool { return slices.Equal(rule.Targets, targets) })
		if i < 0 {
			i, rules = len(rules), append(rules, Rule{Targets: targets})
		}
		if len(added) > shownPatterns && len(rules[i].Kernels) > 0 && !all {
			rules[i].More++
		} else {
			rules[i].Kernels = append(rules[i].Kernels, pattern)
		}
	}
	return rules
}

// takesRule is false for a fault that is excused already, or that holds whichever GPUs the kernel is meant for.
func (f KernelFault) takesRule() bool {
	return !f.IsExcused() && f.Fault != kernels.Mismatched && f.Fault != kernels.Merged
}

// targetsServed names the targets on which a kernel works, or else the other GPUs that it was built for.
func (r *Result) targetsServed(fault KernelFault, broken []map[string]bool) []string {
	var names []string
	var failing []gencode.Capability
	for i, v := range r.Targets {
		failsAsWhole := !v.Passes && len(v.Refused) == 0
		if failsAsWhole || broken[i][fault.Name] {
			failing = append(failing, v.Target.Arch.Capability)
		} else if name := cmp.Or(v.Declared.Name, v.Declared.Arch.String()); !v.Target.Local && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		return names
	}
	for _, arch := range fault.WorksIn {
		if !slices.Contains(failing, arch.Capability) {
			names = append(names, arch.String())
		}
	}
	return names
}
