package ledger

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
)

// kindOf returns the closing line's noun for an output.
func kindOf(name string) string {
	switch filepath.Ext(name) {
	case ".o", ".obj", ".cu": // a source names the object that is linked at once
		return "object"
	case ".a":
		return "library"
	case ".ptx", ".cubin", ".fatbin", ".optixir", ".ltoir":
		return "device code file"
	}
	if fsutil.NamesSharedLibrary(name) {
		return "library"
	}
	return "program"
}

// Results are what the processes of a run have reported so far.
type Results []result

// Results reads them.
func (r Run) Results() Results { return readLines[result](filepath.Join(r.dir, "results")) }

func (rs Results) where(keep func(result) bool) Results {
	return lists.Filter(rs, keep)
}

// groupBy gathers the results for which a phrase is the same, and not empty.
func (rs Results) groupBy(phrase func(result) string) [][]result {
	return lists.Group(rs.where(func(r result) bool { return phrase(r) != "" }), phrase)
}

// Failed reports whether any output was refused.
func (rs Results) Failed() bool {
	return slices.ContainsFunc(rs, func(r result) bool { return r.Failed })
}

// WasFitted reports a file that gogpu fit has written for targets of its own.
func (rs Results) WasFitted(path string) bool {
	return slices.ContainsFunc(rs, func(r result) bool { return r.Fitted != "" && fsutil.Within(r.Fitted, path) })
}

// Override returns the GOGPU_TARGETS that the build has set for all its calls, if it has.
func (rs Results) Override() string {
	judged := rs.where(func(r result) bool { return len(r.Served) > 0 })
	if overrides := text.Distinct(lists.Map(judged, func(r result) string { return r.Override })); len(overrides) == 1 {
		return overrides[0]
	}
	return ""
}

// Summary returns the parts of the closing line, and none if no output was checked.
// A build that has failed serves nobody, so its line only counts what was verified.
func (rs Results) Summary(failed bool) (parts []string) {
	refused := rs.where(func(r result) bool { return r.Failed })
	verified := rs.where(func(r result) bool {
		wasRefusedToo := slices.ContainsFunc(refused, func(other result) bool { return other.Name == r.Name })
		return len(r.Served) > 0 && !wasRefusedToo
	})
	if len(refused) > 0 {
		parts = append(parts, nameOrCount(refused)+" failed verification")
	}
	if failed && len(verified) > 0 {
		return append(parts, "the build failed, with "+countKinds(verified)+" verified")
	} else if failed {
		return parts
	}
	serving := verified.groupBy(result.servedInFull)
	slices.SortStableFunc(serving, func(a, b []result) int { return len(b) - len(a) })
	for _, outputs := range serving {
		parts = append(parts, countKinds(outputs)+agree(len(outputs), " serve")+outputs[0].servedInFull())
	}
	for _, outputs := range verified.groupBy(result.servedHollow) {
		parts = append(parts, fmt.Sprintf("hollow kernels in %s do no work on %s", nameOrCount(outputs), outputs[0].servedHollow()))
	}
	if excused := rs.where(func(r result) bool { return r.Excused }); len(excused) > 0 {
		parts = append(parts, "gpu.toml allows gaps in "+nameOrCount(excused))
	}
	if lacking := rs.where(func(r result) bool { return r.LacksOthersCode }); len(lacking) > 0 {
		parts = append(parts, "third-party code has gaps in "+nameOrCount(lacking))
	}
	parts = slices.Concat(parts, rs.describeCosts(), verified.describeLoads())
	if empty := rs.where(func(r result) bool { return r.Empty }); len(empty) > 0 {
		parts = append(parts, countKinds(empty)+" without kernels needed no check")
	}
	for _, detail := range text.Distinct(slices.Concat(lists.Map(rs, func(r result) []string { return r.Unchecked })...)) {
		unchecked := rs.where(func(r result) bool { return slices.Contains(r.Unchecked, detail) })
		parts = append(parts, fmt.Sprintf("not checked: %s (%s)", nameOrCount(unchecked), detail))
	}
	if repeats := lists.Count(rs, func(r result) bool { return r.IsRepeat }); repeats > 0 {
		parts = append(parts, "the warnings above also apply to "+text.Count(repeats, "more file"))
	}
	return parts
}

// agree fits a verb to the number of its subjects.
func agree(subjects int, verb string) string {
	if subjects == 1 {
		return verb + "s "
	}
	return verb + " "
}

// describeCosts names the GPUs that run code from an older pass, and the code that no target runs.
func (rs Results) describeCosts() (parts []string) {
	gpus := map[gencode.Arch][]string{}
	var surplus []gencode.Arch
	for _, r := range rs {
		surplus = append(surplus, r.Surplus...)
		for _, target := range r.Served {
			if pass := target.OlderPass; pass != (gencode.Arch{}) && !slices.Contains(gpus[pass], target.Name) {
				gpus[pass] = append(gpus[pass], target.Name)
			}
		}
	}
	for _, pass := range slices.SortedFunc(maps.Keys(gpus), gencode.Arch.Compare) {
		parts = append(parts, text.And(gpus[pass])+agree(len(gpus[pass]), " run")+"compute_"+pass.Number()+" code")
	}
	if slices.SortFunc(surplus, gencode.Arch.Compare); len(surplus) > 0 {
		parts = append(parts, "built, but needed by no target: "+text.And(slices.Compact(surplus)))
	}
	return parts
}

func (rs Results) describeLoads() (parts []string) {
	groups := lists.Group(rs, func(r result) string { return text.And(r.Loaded) })
	for _, outputs := range groups {
		part := "loaded on " + text.And(outputs[0].Loaded)
		if len(outputs[0].Loaded) == 0 {
			part = "not loaded on a GPU"
		}
		if len(groups) > 1 {
			part = countKinds(outputs) + " " + part
		}
		parts = append(parts, part)
	}
	return parts
}

func (r result) servedInFull() string {
	return describeTargets(lists.Filter(r.Served, func(target served) bool { return !target.IsHollow }))
}

func (r result) servedHollow() string {
	return describeTargets(lists.Filter(r.Served, func(target served) bool { return target.IsHollow }))
}

// describeTargets names a driver once, after the run of targets that share it.
func describeTargets(targets []served) string {
	names := make([]string, len(targets))
	for i, target := range targets {
		names[i] = target.Name
		switch {
		case i+1 < len(targets) && targets[i+1].Driver == target.Driver:
		case target.Driver == "":
			names[i] += " (driver not checked)"
		default:
			names[i] += " (driver " + target.Driver + ")"
		}
	}
	return text.And(names)
}

func nameOrCount(outputs []result) string {
	if len(outputs) == 1 {
		return outputs[0].Name
	}
	return countKinds(outputs)
}

func countKinds(outputs []result) string {
	return CountKinds(lists.Map(outputs, func(r result) string { return r.Name }))
}

// CountKinds returns a phrase such as "2 objects and 1 program".
func CountKinds(names []string) string {
	counts := map[string]int{}
	for _, name := range names {
		counts[kindOf(name)]++
	}
	var parts []string
	for _, kind := range []string{"object", "library", "program", "device code file"} {
		if n := counts[kind]; n > 1 && kind == "library" {
			parts = append(parts, fmt.Sprint(n, " libraries"))
		} else if n > 0 {
			parts = append(parts, text.Count(n, kind))
		}
	}
	return text.And(parts)
}
