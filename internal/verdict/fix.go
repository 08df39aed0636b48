package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/container"
)

// A Remedy is what mends a [Cause]. The zero value leaves that to the driver's rule.
type Remedy struct {
	Action Action

	// Arch is the architecture that the action asks for. Text spells out an action that has no name.
	Arch gencode.Arch
	Text string
}

// An Action is a kind of remedy.
type Action int

// The actions.
const (
	FollowRule   Action = iota // what the driver's rule advises
	OrDeviceLink               // that, or else a device link for Arch
	BuildFor                   // add SASS for Arch
	CompileFor                 // compile for Arch, which the device link names already
	LinkFor                    // name Arch in the compiles and in the device link
	ShareRuntime               // link the shared CUDA runtime
	Rebuild                    // Text, for someone who can build the file
	Arrange                    // Text, for anyone: the fault is in what surrounds the file's device code
)

// Advice is what a build knows about mending a failure. Each field may be empty.
type Advice struct {
	// Instead takes the place of the usual fix.
	Instead string

	// Before is offered ahead of the usual fix.
	Before string

	// ViaCMake tells that the architectures come from CMAKE_CUDA_ARCHITECTURES.
	ViaCMake bool

	// RuleByFiles is the place of a rule that names files only. A link cannot
	// apply it, since linked code carries no file names.
	RuleByFiles string

	// Archive is the pattern for allow_partial that names the archive which has brought a hole to a link.
	Archive string
}

// Fix says how to mend one of the file's verdicts, in a way that its user can follow.
func (r *Result) Fix(v Verdict) string {
	var fix string
	switch {
	case v.Passes && v.AcceptedAt == "", len(v.Refused) > 0:
		fix = v.buildFix(r.Clang)
	case r.Supplier != "":
		fix = v.InstallFix(r.Supplier, v.MendedBy())
	default:
		fix = r.Advice.apply(v, v.buildFix(r.Clang)) + v.orCompat(v.MendedBy())
	}
	if !v.Passes && v.Alternative != "" {
		fix += fmt.Sprintf("; or, if the program falls back to %s, which has the same name and loads, leave this one out with --exclude /%s",
			v.Alternative, r.Member)
	}
	return fix
}

// buildFix is for someone who builds the file.
func (v Verdict) buildFix(clang bool) string {
	switch {
	case v.RefusedJIT:
		return fmt.Sprintf(`build it with %s, or remove jit = "error" (%s)`, sassFlag(v.Target.Arch, clang), v.RefusedAt)
	case len(v.Refused) > 0 && v.Refused[0].IsHollow() && v.RefusedAt == "":
		return v.Refused[0].Fix(v.Target) + `; the program never asks which GPU it has, so it cannot be choosing its kernels (empty_kernels = "warn" under [verify] lets it pass)`
	case len(v.Refused) > 0 && v.Refused[0].IsHollow():
		return fmt.Sprintf(`%s, or remove empty_kernels = "error" (%s)`, v.Refused[0].Fix(v.Target), v.RefusedAt)
	case len(v.Refused) > 0:
		return v.Refused[0].Fix(v.Target)
	default:
		return v.joinCauses(func(c Cause) string { return c.fix(clang) })
	}
}

func (c Cause) fix(clang bool) string {
	_, ofRule := c.Rule.Word(gencode.Wording{Clang: clang})
	switch arch := c.Remedy.Arch; c.Remedy.Action {
	case FollowRule:
		return ofRule
	case OrDeviceLink:
		return fmt.Sprintf("%s, or device-link it for %s and verify the result", ofRule, arch)
	case BuildFor:
		return "build it with " + sassFlag(arch, clang)
	case CompileFor:
		return fmt.Sprintf("compile it with %s, like the device link", sassFlag(arch, clang))
	case LinkFor:
		return fmt.Sprintf("pass %s to both the compiles and the device link", sassFlag(arch, clang))
	case ShareRuntime:
		if clang {
			return "link it with -lcudart"
		}
		return "link it with -cudart shared"
	default:
		return c.Remedy.Text
	}
}

func sassFlag(arch gencode.Arch, clang bool) string {
	if clang {
		return "--offload-arch=" + arch.String()
	}
	return gencode.NewPair(gencode.SASS, arch).Flag()
}

func (a Advice) apply(v Verdict, usual string) string {
	lacksSASS := v.Code == gencode.NoKernelImage || v.Code == gencode.UnsupportedPTXVersion
	if a.ViaCMake && lacksSASS {
		usual = fmt.Sprintf("add %s to CMAKE_CUDA_ARCHITECTURES", v.Target.Arch.Number())
	}
	if a.Before != "" {
		usual = a.Before + ", or " + usual
	}
	fix := cmp.Or(a.Instead, usual)
	if a.RuleByFiles != "" && v.Holes.HaveMembers() {
		fix += fmt.Sprintf(", or, if a [[rule]] leaves it out on purpose, name its kernels there with kernels = [...] (%s)", a.RuleByFiles)
	} else if a.Archive != "" && v.Holes.HaveMembers() {
		fix += fmt.Sprintf(", or, if that archive is never used on this GPU, add %q to allow_partial under [verify] in gpu.toml", a.Archive)
	}
	return fix
}

// HaveMembers reports whether any hole is known by the object that it came from.
func (h Holes) HaveMembers() bool {
	return slices.ContainsFunc(h.Shown, func(hole Hole) bool { return hole.Member != "" })
}

// InstallFix is for someone who gets the file from a package of some name, and has no use for compiler flags.
// It offers the driver for the CUDA release mendedBy, unless that is zero.
func (v Verdict) InstallFix(name string, mendedBy gencode.Version) string {
	target := v.Target
	capability := target.Arch.Capability
	anyBuildFails := v.Code == gencode.NoDevice || slices.ContainsFunc(v.Causes, func(c Cause) bool { return c.Remedy.Action == Arrange })
	onlyRuntimeFails := v.Code == gencode.InsufficientDriver && len(v.Images) == 0 && v.Holes.Count == 0
	switch {
	case anyBuildFails || target.Via != gencode.Direct:
		return v.buildFix(false)
	case v.RefusedJIT:
		return fmt.Sprintf(`install a build of %s with code for %s, or set jit = "warn" under [verify]`, name, capability)
	case !mendedBy.IsZero():
		return fmt.Sprintf("use %s, or install a build of %s %s%s", DriverFor(mendedBy, target), name, v.buildsThatLoad(), v.orCompat(mendedBy))
	case onlyRuntimeFails:
		return fmt.Sprintf("use a newer driver, or install a build of %s %s", name, v.buildsThatLoad())
	}
	fix := fmt.Sprintf("install a version of %s that supports %s", name, capability)
	switch toolkits := gencode.ToolkitsFor([]gencode.Target{{Arch: gencode.Arch{Capability: capability}}}); {
	case len(toolkits) == 0 || v.BuiltWith.IsZero():
	case toolkits[len(toolkits)-1].Version.Major < v.BuiltWith.Major:
		fix += fmt.Sprintf(": an older one, built with CUDA %s at most", toolkits[len(toolkits)-1].Version)
	case v.OlderThanGPU && v.BuiltWith.Before(toolkits[0].Version):
		fix += fmt.Sprintf(": a newer one, built with CUDA %s at least", toolkits[0].Version)
	}
	if v.Runs == Partial {
		fix += ", or add --allow-partial if it leaves those modules alone on this GPU"
	}
	return fix
}

// buildsThatLoad describes the builds that the target's driver takes. From CUDA 11 on, a
// driver runs the SASS of every release of its major version. Only PTX must not be newer than it.
func (v Verdict) buildsThatLoad() string {
	have := v.Target.DriverCUDA()
	hasLaterMinor := slices.ContainsFunc(gencode.Releases(), func(r gencode.Release) bool {
		return r.Version.Major == have.Major && have.Before(r.Version)
	})
	anyOlder := fmt.Sprintf("for CUDA %s or older", have)
	if have.Major < 11 || !hasLaterMinor {
		return anyOlder
	}
	sass := "SASS"
	if v.Code == gencode.InvalidImage {
		sass = "SASS, not compressed with zstd,"
	}
	return fmt.Sprintf("for any CUDA %d.x that has %s for %s, or one %s", have.Major, sass, v.Target.Arch.Capability, anyOlder)
}

// orCompat offers cuda-compat in place of the driver for a CUDA release, where that package can stand in for it.
func (v Verdict) orCompat(cuda gencode.Version) string {
	if v.Passes || cuda.IsZero() || !container.CompatCanLift(v.Target, cuda) {
		return ""
	}
	return fmt.Sprintf("; or keep the driver, and put NVIDIA's cuda-compat for CUDA %s on the library path", cuda)
}

// DriverFor names the first driver of a CUDA release, as a fix does.
func DriverFor(cuda gencode.Version, target gencode.Target) string {
	if driver := gencode.FirstDriver(cuda, target.OS); !driver.IsZero() {
		return fmt.Sprintf("driver %s or later", driver)
	}
	return fmt.Sprintf("a driver for CUDA %s", cuda)
}
