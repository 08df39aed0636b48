// Package doctor explains trouble: what is wrong with this machine ([Examine]),
// which toolkits it has and needs ([ListToolkits], [InstallToolkit]), and what
// an error from CUDA means here ([Explain]).
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/toolchain"
)

const (
	configCheck   topic = "gpu.toml"
	toolkitCheck  topic = "toolkit"
	fleetCheck    topic = "fleet"
	ownCacheCheck topic = "gogpu's cache"
)

// Examine checks this machine, and the project in the working folder.
func Examine(ctx context.Context, search fleet.Search) Report {
	report := thisHost(ctx).findings()
	f, err := fleet.Load(ctx, fleet.Options{Search: search})
	if err != nil {
		report = append(report, configCheck.failed(levelError, err, "correct it, and run gogpu doctor again"))
		f = &fleet.Fleet{Config: config.Default()}
	} else {
		report = append(report, checkConfig(f))
	}
	report = append(report, checkToolkit(ctx, f)...)
	if err := cache.CheckWritable(); err != nil {
		report = append(report, ownCacheCheck.failed(levelWarning, err, ""))
	}
	return append(report, checkLaunchers(f.Config, ".")...)
}

func checkConfig(f *fleet.Fleet) Finding {
	if err := f.RequireTargets(); err != nil {
		return configCheck.failed(levelWarning, err, "declare a [[target]]")
	}
	origin := cmp.Or(f.Config.Path, "none found")
	if f.Override() != "" {
		origin += ", overridden by " + f.Override()
	}
	return configCheck.ok(origin + "; builds are for " + strings.Join(lists.Map(f.Targets(), gencode.Target.String), ", "))
}

func checkToolkit(ctx context.Context, f *fleet.Fleet) Report {
	toolkit, err := f.ToolkitSearch().Find(ctx)
	if err != nil {
		// A machine that only runs or verifies programs needs no toolkit.
		level := levelError
		if f.Config.Path == "" && len(toolchain.List()) == 0 {
			level = levelWarning
		}
		return Report{toolkitCheck.failed(level, err, "run `gogpu toolkit list`")}
	}
	report := Report{toolkitCheck.ok(fmt.Sprintf("%s, from %s", toolkit, toolkit.Source))}
	for _, other := range toolchain.List() {
		if other.Toolkit != nil && other.Toolkit.NVCC != toolkit.NVCC {
			report = append(report, toolkitCheck.found(levelNote, fmt.Sprintf("%s, from %s, is not used", other.Toolkit, other.Source),
				fmt.Sprintf("to use it, set toolkit = %q under [build] in gpu.toml, or set GOGPU_NVCC", other.Toolkit.Version)))
		}
	}
	return slices.Concat(report, checkAgainstDriver(toolkit, f), checkAgainstFleet(toolkit, f), checkGoProject(ctx, toolkit, f), checkHostCompilers(ctx, toolkit))
}

func checkAgainstDriver(toolkit *toolchain.Toolkit, f *fleet.Fleet) Report {
	local := f.Machine().Targets()
	if len(local) == 0 || local[0].DriverCUDA().IsZero() {
		return nil
	}
	have := local[0].DriverCUDA()
	if failure, runs := gencode.CheckRuntime(toolkit.Version, local[0]); !runs {
		return Report{toolkitCheck.found(levelWarning, fmt.Sprintf("a program from CUDA %s stops on this machine with error %d: %s", toolkit.Version, gencode.InsufficientDriver, failure.Reason), failure.Fix)}
	}
	if !fleet.AllReadPTX(local[:1], toolkit.Version) {
		return Report{toolkitCheck.found(levelNote,
			fmt.Sprintf("CUDA %s is newer than this machine's driver (CUDA %s): its SASS runs here, and its PTX gives error %d", toolkit.Version, have, gencode.UnsupportedPTXVersion),
			"build SASS for this machine's GPU, as gogpu does by default, or update the driver")}
	}
	return nil
}

func checkAgainstFleet(toolkit *toolchain.Toolkit, f *fleet.Fleet) Report {
	if len(f.Targets()) == 0 {
		return nil
	}
	fix := "see `gogpu toolkit list`; `gogpu toolkit install` gets a toolkit for the fleet"
	plan, err := f.Plan(f.DefaultScope(), toolkit.Toolkit, nil)
	if err != nil {
		return Report{fleetCheck.failed(levelError, err, fix)}
	}
	report := lists.Map(plan.Warnings, func(warning string) Finding { return fleetCheck.found(levelWarning, warning, fix) })
	if toolkit.Version.Major > judge.LastSimulatedRuntime && slices.ContainsFunc(f.Targets(), func(t gencode.Target) bool { return t.Via == gencode.GPGPUSim }) {
		report = append(report, fleetCheck.found(levelWarning,
			fmt.Sprintf("GPGPU-Sim 4.0 stands in for the runtime of CUDA %d or older only, and this is CUDA %s", judge.LastSimulatedRuntime, toolkit.Version),
			"build with CUDA 11.8, or check a later simulator with `gogpu verify --runtime`"))
	}
	if len(report) == 0 {
		return Report{fleetCheck.ok(fmt.Sprintf("CUDA %s serves every target", toolkit.Version))}
	}
	return report
}
