package verdict

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
)

// A Result holds the verdicts on one file.
type Result struct {
	Path, Member string

	// NeededBy is the file that led to this library.
	NeededBy string

	// Modules counts those with device code.
	Modules int

	Reach Reach

	// CUDARuntime is the version of the runtime that the file starts, or zero.
	CUDARuntime gencode.Version

	// Targets has a verdict for each target. A file without device code has one
	// only where its CUDA runtime does not start.
	Targets []Verdict

	// Unserved are the failures that do not count: those of a build on this machine's GPUs, beside declared targets.
	Unserved []Verdict

	// CannotStartOn are the targets with another processor than the file's, where that does not fail it.
	CannotStartOn []gencode.Target

	// Libraries are those that fail the link of this file.
	Libraries []Library

	Load     []LoadVerdict
	Warnings []Warning

	// Omissions are the parts of the file, and the checks, that were left out.
	Omissions []Omission

	// Origins holds, by fingerprint, the modules whose origin a build had to know to judge the file.
	Origins map[string]Origin

	// Runtime compares the file with a given CUDA runtime library, or is nil.
	Runtime *RuntimeVerdict

	// Supplier is what a fix calls the package that the user gets the file from. It is empty for a file that the user builds.
	Supplier string

	// Waiver is the rule that would accept the failures of a shipped file, or nil.
	Waiver *Rule

	// Clang is set if the file fails and clang built it. Advice is what the file's build knows.
	// Both decide which fixes are offered.
	Clang  bool
	Advice Advice

	// Err says why the file could not be judged.
	Err error
}

// A Library is a library that a link names.
// Its result has verdicts for the targets on which none of its code loads.
type Library struct {
	*Result

	// Glob is how gpu.toml would name it.
	Glob string
}

// A Reach says which GPUs a file was built for.
type Reach struct {
	// Capabilities are those of all its images, in order.
	Capabilities []gencode.Capability

	// GeneralWidth counts the generations that its general modules serve. Both are zero if it has none.
	GeneralModules, GeneralWidth int
}

// Adopt makes some verdicts the file's, with the warnings and omissions that
// they bring. With all set, warnings name every kernel.
func (r *Result) Adopt(verdicts []Verdict, all bool) {
	// The warnings about kernels each speak of several targets, so they are made anew.
	warnings := lists.Filter(r.Warnings, func(w Warning) bool { return w.Kind != KernelFaults })
	r.Targets, r.Warnings = verdicts, nil
	for _, v := range verdicts {
		warnings = append(warnings, v.Warnings...)
		for _, omission := range v.Omissions {
			r.Omit(omission)
		}
	}
	for _, warning := range warnings {
		r.Warn(warning.Kind, "%s", warning.Text)
	}
	r.warnOfKernels(all)
}

// Outcome says whether the file passed, failed, or could not be checked.
func (r *Result) Outcome() Outcome {
	switch {
	case r.Runtime != nil && !r.Runtime.Passes(), r.FailsATarget(), len(r.Libraries) > 0,
		slices.ContainsFunc(r.Load, func(v LoadVerdict) bool { return !v.Passes }):
		return Failed
	case r.IsUnread(), len(r.Targets) == 0 && r.Runtime == nil:
		return NotChecked
	default:
		return Passed
	}
}

// OK reports whether the file was checked, and passed.
func (r *Result) OK() bool { return r.Outcome() == Passed }

// FailsATarget reports whether any target's verdict is a failure.
func (r *Result) FailsATarget() bool {
	return slices.ContainsFunc(r.Targets, func(v Verdict) bool { return !v.Passes })
}

// VerdictFor returns the verdict for a target, if the file has one.
func (r *Result) VerdictFor(target gencode.Target) (v Verdict, found bool) {
	return lists.Find(r.Targets, func(v Verdict) bool { return v.Declared == target })
}

// Name is what messages call the file.
func (r *Result) Name() string { return Name(r.Path, r.Member) }

// Name joins a folder and a file in it, and puts the member of an archive in parentheses.
func Name(path, member string) string {
	if member == "" {
		return path
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, member)
	}
	return path + "(" + member + ")"
}

// An Origin says where a module came from. The zero value is the project's own code, meant for every target.
type Origin struct {
	// Name is what messages call the object or archive member that held the module.
	Name string

	// ThirdParty marks what the project did not build, and Planned what gogpu has just compiled.
	ThirdParty, Planned bool

	// Targets are those that it was built for, if that is not all of them.
	// Rule is the place of the rule that chose them, or empty.
	Targets []gencode.Target
	Rule    string
}

// IsMeantFor is false for code that was built for other targets.
func (o Origin) IsMeantFor(target gencode.Target) bool {
	// Thor has two capabilities, and CUDA 13 gives it the later one.
	capability := func(t gencode.Target) gencode.Capability { return t.Under(gencode.Version{Major: 13}).Arch.Capability }
	return o.Targets == nil || slices.ContainsFunc(o.Targets, func(built gencode.Target) bool {
		return built.Name == target.Name && capability(built) == capability(target)
	})
}

// A RuntimeVerdict says whether a library that stands in for the CUDA runtime has what a file calls.
type RuntimeVerdict struct {
	Library string

	// Needed counts the runtime functions that the file imports. A file that
	// imports none does not use the library at all.
	Needed  int
	Missing []string
}

// Passes reports whether the file uses the library and finds everything there.
func (v *RuntimeVerdict) Passes() bool { return v.Needed > 0 && len(v.Missing) == 0 }
