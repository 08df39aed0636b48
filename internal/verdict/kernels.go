package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/kernels"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
)

// A KernelFault is a kernel or variable that does not work on a target, although its module loads.
type KernelFault struct {
	kernels.Finding
	Image  string // that the target picks
	Member string // of the archive or link that it came from

	// Excuse says why the fault does not count, or is empty.
	Excuse Excuse
}

// IsHollow reports whether the kernel launches, and does none of its work.
func (f KernelFault) IsHollow() bool { return f.Fault.Hollow() }

// IsExcused reports whether the fault does not count.
func (f KernelFault) IsExcused() bool { return f.Excuse != "" }

// HollowKernels counts the hollow kernels that nothing excuses.
func (v Verdict) HollowKernels() int {
	return lists.Count(v.Kernels, func(f KernelFault) bool { return f.IsHollow() && !f.IsExcused() })
}

// shownFaults keeps messages short. A library that dispatches by GPU has hundreds.
const shownFaults = 3

// Describe says what is wrong in one clause. Unless whole is set, it cuts a long name.
func (f KernelFault) Describe(whole bool) string {
	const shownRunes = 100
	name := f.Name
	if runes := []rune(name); len(runes) > shownRunes && !whole {
		name = string(runes[:shownRunes]) + "..."
	}
	switch {
	case f.Variable && name == "":
		name = "a device variable"
	case f.Variable:
		name = "the variable " + name
	case f.Caller:
		name = "a template kernel that " + name + " launches"
	case name == "":
		name = "a template kernel"
	}
	if f.Member != "" {
		name += " in " + f.Member
	}
	switch f.Fault {
	case kernels.Missing:
		if f.IsInNoImage() {
			return name + " is registered by the host code, and no image has it"
		}
		return fmt.Sprintf("%s is missing from the %s image, and exists only for %s", name, f.Image, text.And(f.WorksIn))
	case kernels.Unregistered:
		return name + " is used by the host code and never registered"
	case kernels.Mismatched:
		own, other := f.Layouts[0], f.Layouts[1]
		return fmt.Sprintf("%s takes parameters of %s bytes in the %s image, and of %s in the %s image", name, own.Sizes, own.Image, other.Sizes, other.Image)
	case kernels.Merged:
		return fmt.Sprintf("%s is launched through %s, and the linker has kept the copy of that from %s, whose kernel does not work on this GPU",
			name, f.Merge.Launcher, f.Merge.KeptFrom)
	case kernels.Undispatched:
		return fmt.Sprintf("%s refuses the %s image, to which the device link gave a virtual architecture that CUB was not compiled for", name, f.Image)
	}
	does := map[kernels.Fault]string{kernels.Empty: "does nothing", kernels.Prints: "only prints",
		kernels.Traps: "only traps", kernels.Asserts: "only fails an assertion"}[f.Fault]
	if len(f.WorksIn) == 1 && f.WorksIn[0].String() == f.Image {
		return fmt.Sprintf("%s %s in the %s image, which comes from an older pass; it has a real body under compute_%s", name, does, f.Image, f.WorksIn[0].Number())
	}
	return fmt.Sprintf("%s %s in the %s image, and has a real body only for %s", name, does, f.Image, text.And(f.WorksIn))
}

// DescribeEach returns a clause for each of the first few faults, or for all.
func DescribeEach(faults []KernelFault, all bool) []string {
	shown := faults
	if !all && len(faults) > shownFaults {
		// The instances of one template are much alike, so one stands for them.
		shown = slices.CompactFunc(slices.Clone(faults), func(a, b KernelFault) bool { return kernels.BareName(a.Name) == kernels.BareName(b.Name) })
		shown = shown[:min(len(shown), shownFaults)]
	}
	clauses := lists.Map(shown, func(f KernelFault) string { return f.Describe(all) })
	if more := len(faults) - len(shown); more > 0 {
		clauses = append(clauses, fmt.Sprintf("and %d more, which gogpu verify --all lists", more))
	}
	return clauses
}

// DescribeKernels is [DescribeEach] in one line.
func DescribeKernels(faults []KernelFault, all bool) string {
	return strings.Join(DescribeEach(faults, all), "; ")
}

// Fix says how to make it work on a target.
func (f KernelFault) Fix(target gencode.Target) string {
	ownVariant := slices.IndexFunc(f.WorksIn, func(arch gencode.Arch) bool {
		// Adding plain code helps only a hollow kernel, whose image comes from a pass for an older GPU.
		wouldHelp := arch.Variant != gencode.Plain || f.IsHollow()
		return arch.Capability == target.Arch.Capability && wouldHelp
	})
	switch {
	case f.Fault == kernels.Undispatched:
		return "compile all the inputs of the device link for the same architectures"
	case f.Fault == kernels.Mismatched:
		return "keep __CUDA_ARCH__ out of the types of its parameters, since the host passes the same bytes to every GPU"
	case f.Fault == kernels.Merged && f.Merge.WithStub:
		return "make the kernel and its launcher static, so that each file keeps its own, or build both files for the same GPUs"
	case f.Fault == kernels.Merged:
		return "make the launcher static, so that each file keeps its own, or build both files for the same GPUs"
	case f.Fault == kernels.Missing && f.IsInNoImage():
		return "define it outside any test of __CUDA_ARCH__; nvprune or the like may have removed the only image that had it"
	case f.Fault != kernels.Unregistered && ownVariant >= 0:
		return fmt.Sprintf("build it for %s, as %s does", f.WorksIn[ownVariant], sassFlag(f.WorksIn[ownVariant], false))
	case f.IsHollow():
		return "give it a body for that GPU"
	default:
		return "declare and use it outside any test of __CUDA_ARCH__, so that every pass of nvcc sees it"
	}
}

// isWorthWarning is true of a hollow kernel without an excuse, and of any other fault in a third party's code.
// By default neither fails a file, but the user has not accepted them either.
func (f KernelFault) isWorthWarning() bool {
	if f.IsHollow() {
		return !f.IsExcused()
	}
	return f.Excuse == ByOrigin
}

// warnOfKernels names the faults that fail no target, in one warning for all the targets that have the same.
func (r *Result) warnOfKernels(all bool) {
	faultsOf := func(v Verdict) []KernelFault { return lists.Filter(v.Kernels, KernelFault.isWorthWarning) }
	var affected []Verdict
	for _, v := range r.Targets {
		if len(faultsOf(v)) > 0 && !slices.ContainsFunc(v.Refused, KernelFault.IsHollow) {
			affected = append(affected, v)
		}
	}
	for _, group := range lists.Group(affected, func(v Verdict) string { return DescribeKernels(faultsOf(v), all) }) {
		faults, advice := faultsOf(group[0]), ""
		if rules := r.RulesFor(faults, all); len(rules) == 1 && rules[0].More == 0 {
			advice = fmt.Sprintf(" (if that is meant, add a [[rule]] with %s)", strings.Join(rules[0].Keys(), " and "))
		} else if faults[0].IsHollow() {
			advice = ` (if that is meant, set empty_kernels = "allow" under [verify])`
		}
		targets := lists.Map(group, func(v Verdict) gencode.Target { return v.Target })
		r.Warn(KernelFaults, " on %s: %s%s", text.And(targets), DescribeKernels(faults, all), advice)
	}
}
