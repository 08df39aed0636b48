package check

import (
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/cudaerr"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
	"github.com/gogpu/gogpu/toolchain"
)

// rejectsPTX reports whether a target's driver is known to be too old for a toolkit's PTX.
func rejectsPTX(target gencode.Target, toolkit gencode.Version) bool {
	image := gencode.NewPair(gencode.PTX, target.Arch).Image(toolkit)
	return gencode.Select([]gencode.Image{image}, target).Code == gencode.UnsupportedPTXVersion
}

// PTXOutput refuses output = "ptx" where a target's driver cannot read the
// toolkit's PTX. No flag helps with that, since a PTX file has no room for SASS.
func PTXOutput(kernel config.Kernel, targets []gencode.Target, toolkit *toolchain.Toolkit) error {
	at := slices.IndexFunc(targets, func(t gencode.Target) bool { return rejectsPTX(t, toolkit.Version) })
	if at < 0 {
		return nil
	}
	refusal := problem.New(`%s: output = "ptx" from CUDA %s will not load on %s`, kernel.At, toolkit.Version, targets[at]).
		Because("that driver reads the PTX of CUDA %s at most; at run time: error %d", targets[at].DriverCUDA(), gencode.UnsupportedPTXVersion).
		Fix(`set output = "fatbin" or "go", which hold SASS; the driver API loads a fatbin as it does PTX`)
	return orOlderToolkit(refusal, targets)
}

// unreadablePTX refuses a PTX file that is too new for every declared driver, or for those of
// all the targets that its architecture suits. No other file of the same toolkit would do better.
func (a *approval) unreadablePTX(file *fatbin.File, result *verdict.Result) error {
	// A file that was only found may be an intermediate one, as nvcc -keep leaves.
	if !a.OwnArchitecture || a.Kind == Found || file.Format != fatbin.PTX || result.Modules == 0 {
		return nil
	}
	release := file.Modules[0].Entries[0].Toolkit
	var tooOld []gencode.Target
	var isNeeded, hasReader bool
	for _, v := range result.Targets {
		switch {
		case v.Target.Local && len(a.fleet.Declared) > 0:
		case v.Status.Loads():
			return nil
		case rejectsPTX(v.Target, release):
			tooOld, isNeeded = append(tooOld, v.Target), isNeeded || v.Code == gencode.UnsupportedPTXVersion
		default:
			hasReader = true
		}
	}
	if isForOthers := hasReader && !isNeeded; len(tooOld) == 0 || isForOthers {
		return nil
	}
	return orOlderToolkit(problem.New("%s will not load on %s", a.Name, text.Or(tooOld)).
		Because("it is PTX of CUDA %s, and that driver reads the PTX of CUDA %s at most", release, tooOld[0].DriverCUDA()).
		Because("at run time: %s", cudaerr.Describe(gencode.UnsupportedPTXVersion)).
		Fix("use -fatbin in place of -ptx; it holds SASS, and the driver API loads it as it does PTX").
		Fix("or use %s, and declare that in gpu.toml", verdict.DriverFor(release, tooOld[0])), a.Targets)
}

// orOlderToolkit offers the newest toolkit whose PTX all the targets read, if one can be installed.
func orOlderToolkit(refusal *problem.Problem, targets []gencode.Target) error {
	suits := func(r gencode.Release) bool { return r.OnCondaForge && fleet.AllReadPTX(targets, r.Version) }
	if older := lists.Filter(gencode.ToolkitsFor(targets), suits); len(older) > 0 {
		refusal.Fix("set toolkit = %q under [build], and run gogpu toolkit install", older[len(older)-1].Version)
	}
	return refusal
}
