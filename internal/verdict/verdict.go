// Package verdict holds what gogpu has found out about a file, as values: a
// [Result] for the file, with a [Verdict] for each target.
//
// A verdict is made once, by package judge or package survey, and nothing changes
// it afterwards. It holds the causes of a failure, not sentences about them.
// [Verdict.Reason] and [Result.Fix] put those into words when they are printed,
// because only then is it known which targets fail alike, and who can mend the file.
package verdict

import (
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
)

// A Status sums up a file's modules for one target.
type Status string

// The statuses. Up to Unsure they describe single modules too.
const (
	Native     Status = "native"     // SASS for exactly this GPU
	Compatible Status = "compatible" // usable SASS, some of a lower minor
	Deferred   Status = "deferred"   // LTO-IR, judged at the device link
	JIT        Status = "jit"        // the driver compiles PTX
	Unsure     Status = "unsure"     // depends on something unknown
	Partial    Status = "partial"    // some modules load and some do not
	Fails      Status = "fails"      // no module loads
)

// Loads reports whether nothing stands in the way of the code.
func (s Status) Loads() bool { return s == Native || s == Compatible || s == Deferred || s == JIT }

// Compare orders statuses from best to worst, after the empty one.
func (s Status) Compare(other Status) int {
	order := []Status{Native, Compatible, Deferred, JIT, Unsure, Partial, Fails}
	return slices.Index(order, s) - slices.Index(order, other)
}

// An Excuse says why a module or a kernel need not work on a target.
type Excuse string

// The excuses.
const (
	ByRule         Excuse = "a [[rule]] means those kernels for other targets"
	ByFileRule     Excuse = "a [[rule]] means those files for other targets"
	ByTrust        Excuse = `caller_archs = "trust" lets the project choose the GPUs of each file`
	ByPermission   Excuse = "partial coverage is allowed"
	ByEmptyKernels Excuse = "empty kernels are allowed"
	ByOrigin       Excuse = "those modules are third-party code"
	ByDesign       Excuse = "the library chooses its modules by GPU, and supports this one"
	ByDispatch     Excuse = "installed libraries choose their kernels by GPU"
	ByPackage      Excuse = "its package has general modules for this GPU, and these are for a few others"
	ByDriverCheck  Excuse = "the library is trusted not to hand those PTX strings to an older driver"
	ByShippedRule  Excuse = "a [[rule]] means this file for other targets"
	ByBaseline     Excuse = "it failed in the same way in the baseline"
	ByAlternative  Excuse = "its package has an alternative that loads"
)

// A Verdict says what one target would do with a file.
type Verdict struct {
	// Declared is the target as it was asked about. Target has what the file
	// decides filled in, such as the operating system.
	Target, Declared gencode.Target

	// Status covers all modules. Runs leaves out those that a library does not
	// load on this GPU, and is empty if the whole file is passed over there.
	Status, Runs Status

	Passes bool

	// RefusedJIT is set when only the jit policy keeps the file from passing.
	RefusedJIT bool

	// OlderThanGPU is set when the file's general modules are all for earlier GPUs.
	OlderThanGPU bool

	// Code is the error that the driver would give, or 0.
	Code gencode.Code

	// Causes say why the code does not simply load as machine code.
	Causes []Cause

	// Excuse says why a partial or failing file passes all the same.
	Excuse Excuse

	// AcceptedAt is the place of the rule, or the name of the baseline, that accepts a failure.
	AcceptedAt string

	// Picks has an entry for each module that was judged. Images names the picked images, lowest first.
	Picks  []Pick
	Images []string

	// OlderPass is set when the GPU runs code that was compiled for an earlier GPU,
	// as an H100 does with "arch=compute_75,code=sm_90". It is the oldest such pass.
	OlderPass gencode.Arch

	// NeedsCUDA is the release of the oldest driver for the modules that load.
	NeedsCUDA gencode.Version

	// Holes are the modules that are not known to load.
	Holes Holes

	// Kernels are the faults within the modules that load, and Refused those of
	// them that keep the file from passing.
	Kernels, Refused []KernelFault

	// RefusedAt is the place of the setting that made JIT or a hollow kernel an error.
	RefusedAt string

	// WithDriver is the whole verdict under the oldest driver that loads as much of
	// the file as any does. It is nil if the target's own driver is such a one.
	WithDriver *Verdict

	// IfOptional is the whole verdict if the modules that were built for other GPUs are optional, and
	// Lacks describes those. Only a failing file of an installed package has them.
	IfOptional *Verdict
	Lacks      Lack

	// PTXBytes is the unpacked size of the PTX that the driver must compile.
	PTXBytes int64

	// LiftedTo is the CUDA release of an image's cuda-compat, if that took the place of the target's driver.
	LiftedTo gencode.Version

	// Alternative is a file beside this one that may stand in for it, and that passes.
	Alternative string

	// BuiltWith is the newest toolkit that the file is known to come from.
	BuiltWith gencode.Version

	// Warnings and Omissions hold for the file if this verdict does. See [Result.Adopt].
	Warnings  []Warning
	Omissions []Omission
}

// A Lack describes the modules of a file that were built without a target's GPU.
type Lack struct {
	// Width counts the generations of GPUs that the broadest of them serves.
	Modules, Width int

	// AllFrom is the first major capability of those whose PTX serves all later GPUs, or zero if none has such PTX.
	AllFrom int

	// General is set if the file's general modules are among them.
	General bool

	// StopsShort is set if one of them has plain code for several generations, starting before the target's.
	StopsShort bool
}

// A Pick says what a target takes from one module.
type Pick struct {
	// Module is an index of the file's modules. Entry is an index of that module's
	// entries, or -1 if the driver takes none, or takes another module in its place.
	Module, Entry int

	// Loads is set if the module's code works, which a picked entry need not.
	Loads bool
}

// Holes lists the first few of Count modules.
type Holes struct {
	Count int
	Shown []Hole
}

// A Hole is a module that does not load, or may not.
type Hole struct {
	Module  int // its place among those with device code, from 1
	Offset  int64
	Member  string // of the archive or link that it came from
	Linked  bool   // the output of a device link
	Kernels []string
	Code    gencode.Code
	Cause   Cause
}

// MendedBy returns the CUDA release of the oldest driver that would mend a failure, or zero.
func (v Verdict) MendedBy() gencode.Version {
	if newer := v.WithDriver; newer != nil && (newer.Passes || newer.RefusedJIT) {
		return newer.Target.CUDA
	}
	return gencode.Version{}
}

// Under returns the verdict that holds if the driver is replaced by one for a later CUDA release.
func (v Verdict) Under(cuda gencode.Version) Verdict {
	if v.WithDriver != nil && !cuda.Before(v.WithDriver.Target.CUDA) {
		return *v.WithDriver
	}
	return v
}

// Excused returns the verdict that takes a failure's place where something outside the file
// accepts it: a rule or a baseline, which at names, or an alternative in its package.
func (v Verdict) Excused(why Excuse, at string) Verdict {
	v.Passes, v.Excuse, v.AcceptedAt = true, why, at
	if why != ByBaseline {
		v.Runs = "" // the file is not used on this target
	}
	return v
}

// Grounds says why a file passes that would not by its code alone, or is empty.
func (v Verdict) Grounds() string {
	var grounds []string
	if v.Passes && !v.LiftedTo.IsZero() {
		grounds = append(grounds, "the image's cuda-compat lifts the driver to CUDA "+v.LiftedTo.String())
	}
	switch {
	case v.Excuse == ByAlternative:
		grounds = append(grounds, string(v.Excuse)+": "+v.Alternative)
	case v.AcceptedAt != "":
		grounds = append(grounds, string(v.Excuse)+" ("+v.AcceptedAt+")")
	case v.Excuse != "":
		grounds = append(grounds, string(v.Excuse))
	}
	return strings.Join(grounds, ", and ")
}
