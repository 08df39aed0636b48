package ledger

import (
	"cmp"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A result is something that the end of a run needs to know about one output.
type result struct {
	Name   string
	Failed bool
	Empty  bool // it has no kernels or device variables

	Served  []served
	Loaded  []string // local GPUs
	Surplus []gencode.Arch

	// Excused tells that gpu.toml lets some target go without some of its code.
	// LacksOthersCode tells that a target goes without some of a third party's.
	Excused, LacksOthersCode bool

	// Unchecked says what was left out.
	Unchecked []string

	// IsRepeat tells that it had a warning that was printed for another file.
	IsRepeat bool

	// Override is the GOGPU_TARGETS that it was judged for, and Ledger has its entry.
	Override string
	Ledger   Ledger

	// Fitted is the path that was given to [Run.NoteFit].
	Fitted string
}

type served struct {
	Name, Driver string
	OlderPass    gencode.Arch

	// IsHollow tells that some kernels would launch there, and do none of their work.
	IsHollow bool
}

// NameOf returns what the closing line calls a target.
func NameOf(target gencode.Target) string {
	name := cmp.Or(target.Name, target.Arch.String())
	if target.Local {
		return "this machine's " + cmp.Or(target.Model, name)
	}
	return name
}

func resultOf(r *verdict.Result) result {
	recorded := result{Name: r.Name(), Failed: r.Outcome() == verdict.Failed || r.Err != nil}
	recorded.LacksOthersCode = slices.ContainsFunc(r.Warnings, func(w verdict.Warning) bool { return w.Kind == verdict.LibraryGap })
	// Compiles and links list their targets in different orders.
	verdicts := slices.SortedFunc(slices.Values(r.Targets), func(a, b verdict.Verdict) int {
		return cmp.Or(a.Target.Arch.Compare(b.Target.Arch), cmp.Compare(a.Target.String(), b.Target.String()))
	})
	for _, v := range verdicts {
		target := served{Name: NameOf(v.Target), Driver: v.Target.Driver.String(), IsHollow: v.HollowKernels() > 0}
		if r.Supplier == "" {
			target.OlderPass = v.OlderPass // the build has no say in how another's library was compiled
		}
		if cuda := v.Target.CUDA; target.Driver == "" && !cuda.IsZero() {
			target.Driver = "for CUDA " + cuda.String()
		}
		recorded.note(v.Excuse)
		for _, fault := range v.Kernels {
			recorded.note(fault.Excuse)
		}
		starts := !slices.Contains(r.CannotStartOn, v.Declared)
		if v.Passes && v.Status != verdict.Fails && starts && !slices.Contains(recorded.Served, target) {
			recorded.Served = append(recorded.Served, target)
		}
	}
	for _, load := range r.Load {
		if load.Status == verdict.LoadPassed {
			recorded.Loaded = append(recorded.Loaded, load.GPU)
		}
	}
	for _, omission := range r.Omissions {
		detail := omission.Detail
		if r.Supplier != "" && omission.Reason.IsForSpeed() {
			detail = "what only gogpu verify --deep reads"
		}
		if !slices.Contains(recorded.Unchecked, detail) {
			recorded.Unchecked = append(recorded.Unchecked, detail)
		}
		recorded.Failed = recorded.Failed || omission.Blocks
	}
	return recorded
}

func (r *result) note(excuse verdict.Excuse) {
	switch excuse {
	case "", verdict.ByDesign, verdict.ByDispatch:
	case verdict.ByOrigin:
		r.LacksOthersCode = true
	default:
		r.Excused = true
	}
}
