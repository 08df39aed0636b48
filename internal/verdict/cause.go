package verdict

import (
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
)

// A Cause is one thing that stands between a target and some code. Its parts are said in order, and each may be empty.
type Cause struct {
	Text string

	// Rule is what the driver's rule says of a module or a runtime.
	Rule gencode.Selection

	Kernels []KernelFault

	Remedy Remedy
}

// A Wording says how to put a cause into words.
type Wording struct {
	// GPUs are those to name, when several targets fail alike. Nil stands for the verdict's own.
	GPUs []gencode.Capability

	// All names every kernel in full.
	All bool
}

// Word returns the cause as a clause.
func (c Cause) Word(w Wording) string {
	ofRule, _ := c.Rule.Word(gencode.Wording{GPUs: w.GPUs})
	return c.Text + ofRule + DescribeKernels(c.Kernels, w.All)
}

func (c Cause) String() string { return c.Word(Wording{}) }

// IsLike reports whether two causes differ in nothing but the GPU.
func (c Cause) IsLike(other Cause) bool {
	anyGPU := Wording{GPUs: []gencode.Capability{}}
	return c.Word(anyGPU) == other.Word(anyGPU)
}

// Reason says why the code does not simply load as machine code, or is empty.
func (v Verdict) Reason() string { return v.WordReason(Wording{}) }

// WordReason is [Verdict.Reason] in another wording.
func (v Verdict) WordReason(w Wording) string {
	return v.joinCauses(func(c Cause) string { return c.Word(w) })
}

// joinCauses lets one message tell everything that has to change.
func (v Verdict) joinCauses(word func(Cause) string) string {
	clauses := lists.Filter(lists.Map(v.Causes, word), func(clause string) bool { return clause != "" })
	return strings.Join(clauses, "; also, ")
}

// FailsLike reports whether two verdicts differ in nothing but the GPU, so that one message can tell both.
func (v Verdict) FailsLike(other Verdict) bool {
	sameHole := func(a, b Hole) bool { return a.Module == b.Module && a.Cause.IsLike(b.Cause) }
	return v.Status == other.Status && v.Code == other.Code && slices.EqualFunc(v.Causes, other.Causes, Cause.IsLike) &&
		v.Holes.Count == other.Holes.Count && slices.EqualFunc(v.Holes.Shown, other.Holes.Shown, sameHole)
}
