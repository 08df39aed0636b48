package verdict

import (
	"errors"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
)

// An Outcome is the answer for one file, or for several.
type Outcome string

// The outcomes, as the JSON spells them.
const (
	Passed     Outcome = "passed"
	Failed     Outcome = "failed"
	NotChecked Outcome = "not_checked"
)

// A Reason names why something was not checked. The names are part of the JSON.
type Reason string

// The reasons.
const (
	NoDeviceCode       Reason = "no_device_code"
	NoTargets          Reason = "no_targets"
	Unreadable         Reason = "unreadable"
	UnknownFormat      Reason = "unknown_format"
	OutputNotFound     Reason = "output_not_found"
	CallerArchitecture Reason = "caller_architecture"
	HostLTO            Reason = "host_lto"
	ClangOffload       Reason = "clang_offload"
	GPUBitcode         Reason = "gpu_bitcode"
	UnknownMember      Reason = "unknown_member"
	RuntimeAssumed     Reason = "runtime_assumed"
	Libraries          Reason = "libraries"
	ImagesNotUnpacked  Reason = "images_not_unpacked"
	KernelsNotChecked  Reason = "kernels_not_checked"
	BodiesUnknown      Reason = "bodies_unknown"
	DataNotSearched    Reason = "data_not_searched"
	PTXNotAssembled    Reason = "ptx_not_assembled"
	ModulesNotLoaded   Reason = "modules_not_loaded"
	DataNotLoaded      Reason = "data_not_loaded"
	Excluded           Reason = "excluded"
	OtherPlatforms     Reason = "other_platforms"
	OtherBuild         Reason = "other_build"
	TestData           Reason = "test_data"
	ImageRequirement   Reason = "image_requirement"
)

// IsForSpeed reports whether a check was left out only because it takes long on a large file.
func (r Reason) IsForSpeed() bool {
	return slices.Contains([]Reason{ImagesNotUnpacked, KernelsNotChecked, DataNotSearched, PTXNotAssembled, ModulesNotLoaded, DataNotLoaded}, r)
}

// An Omission is a part of a file, or a check, that was left out.
type Omission struct {
	Reason Reason

	// Detail says what was left out, as a clause. Fix says how to have it checked, or is empty.
	Detail, Fix string

	// Parts name the members or libraries concerned. Count counts things that have no names.
	Parts []string
	Count int

	// Blocks keeps the file from passing, as when the part is known to hold device code.
	Blocks bool
}

func (o Omission) String() string {
	if o.Fix == "" {
		return o.Detail
	}
	return o.Detail + " (" + o.Fix + ")"
}

// Omit records an omission once.
func (r *Result) Omit(omission Omission) {
	if !slices.ContainsFunc(r.Omissions, func(o Omission) bool { return o.Reason == omission.Reason && o.Detail == omission.Detail }) {
		r.Omissions = append(r.Omissions, omission)
	}
}

// Omitted returns the first omission with a reason, or the zero value.
func (r *Result) Omitted(reason Reason) Omission {
	omission, _ := lists.Find(r.Omissions, func(o Omission) bool { return o.Reason == reason })
	return omission
}

// AllOmissions returns the omissions, with one for a file that could not be read.
func (r *Result) AllOmissions() []Omission {
	if r.Err == nil || r.Omitted(NoDeviceCode).Reason != "" {
		return r.Omissions
	}
	reason, cause := Unreadable, problem.Of(r.Err)
	if errors.Is(r.Err, fatbin.ErrUnknownFormat) {
		reason = UnknownFormat
	}
	return append(slices.Clip(r.Omissions), Omission{Reason: reason, Detail: cause.What, Fix: strings.Join(cause.Fixes, ", or "), Blocks: true})
}

// IsUnread reports whether the file has, or may have, device code that was not judged.
func (r *Result) IsUnread() bool {
	return r.Err != nil || slices.ContainsFunc(r.Omissions, func(o Omission) bool { return o.Blocks })
}
