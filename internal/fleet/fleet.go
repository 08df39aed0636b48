// Package fleet combines gpu.toml, the environment, the local GPUs and the
// rules into the targets of a build, or of one file.
package fleet

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/gogpu/gogpu/detect"
	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/gpu/probe"
	"github.com/gogpu/gogpu/internal/problem"
)

// Options are what a command line says about the fleet.
type Options struct {
	Search Search

	// Targets replace the declared and local ones, and GOGPU_TARGETS.
	Targets []string

	// Driver, CUDA, OS, Processor and Via are flags as typed, and apply to every target.
	Driver, CUDA, OS, Processor, Via string
}

// A Fleet is the set of GPUs that one build is for.
type Fleet struct {
	Config *config.Config

	// Declared targets are a promise, and Local ones are best effort.
	Declared, Local []gencode.Target

	Warnings []string

	machine  func() probe.Result
	override string                           // the flag or variable that replaced the targets
	origins  map[gencode.Target]config.Target // the lines behind targets that an override changed
}

// Load finds gpu.toml and works out the targets. An empty fleet is not an
// error here; see [Fleet.RequireTargets].
func Load(ctx context.Context, options Options) (*Fleet, error) {
	found, err := FindConfig(options.Search)
	if err != nil {
		return nil, err
	}
	return assemble(found, options, func() probe.Result { return probe.Machine(ctx) })
}

func assemble(c *config.Config, options Options, machine func() probe.Result) (*Fleet, error) {
	f := &Fleet{Config: c, machine: sync.OnceValue(machine), origins: map[gencode.Target]config.Target{}}
	flags, err := config.PlatformFlags{Driver: options.Driver, CUDA: options.CUDA, OS: options.OS, Processor: options.Processor, Via: options.Via}.Parse()
	if err != nil {
		return nil, err
	}
	if err := overrideCallerArchs(c); err != nil {
		return nil, err
	}
	targets, withLocal := slices.Clone(c.Targets), c.Build.Local.Value
	words := config.SplitList(options.Targets...)
	if len(words) > 0 {
		f.override = "--target"
	} else if len(options.Targets) > 0 {
		return nil, problem.New("--target is empty").Fix("name a GPU, as in --target T4")
	} else if words = config.SplitList(os.Getenv(TargetsVariable)); len(words) > 0 {
		f.override = TargetsVariable
	}
	if f.override != "" {
		if targets, withLocal, err = resolveList(c, words, flags); err != nil {
			return nil, fmt.Errorf("%s: %w", f.override, err)
		}
	}
	if withLocal {
		f.Local = localTargets(c, f.Machine())
	}
	if len(targets) == 0 && flags != (config.Platform{}) {
		// The flags describe other machines that have this one's GPUs.
		for _, target := range f.Local {
			target.Local = false
			targets = append(targets, config.Target{Target: target})
		}
		f.Local = nil
	}
	applyFlags(flags, c, targets)
	for _, target := range targets {
		if _, seen := f.origins[target.Target]; !seen {
			f.Declared, f.origins[target.Target] = append(f.Declared, target.Target), target
		}
	}
	lacksLocal := withLocal && len(f.Declared) > 0 && len(f.Local) == 0
	if lacksLocal && (f.override != "" || f.Machine().State == detect.DriverBroken) {
		f.Warnings = append(f.Warnings, "this machine's GPUs are left out: "+whyNoGPU(f.Machine()))
	}
	return f, nil
}

// localTargets gives each local GPU the variant that gpu.toml asks for on its
// kind, since the source may not compile without it.
func localTargets(c *config.Config, m probe.Result) []gencode.Target {
	targets := m.Targets()
	for i := range targets {
		for _, declared := range c.TargetsWithCapability(targets[i]) {
			targets[i].Arch.Variant = cmp.Or(targets[i].Arch.Variant, declared.Arch.Variant)
		}
	}
	return targets
}

// Machine describes this machine's GPUs. Only the first call probes them.
func (f *Fleet) Machine() probe.Result {
	if f.machine == nil {
		return probe.Machine(context.Background())
	}
	return f.machine()
}

// BuildWarnings returns the warnings that a compile should print. A stub driver
// is not one, unless this machine's GPUs were asked for: it is how machines
// without a GPU link.
func (f *Fleet) BuildWarnings() []string {
	if len(f.Warnings) > 0 && f.override == "" && f.Machine().Stub {
		return nil
	}
	return f.Warnings
}

// Targets returns the declared targets, then the local ones.
func (f *Fleet) Targets() []gencode.Target { return slices.Concat(f.Declared, f.Local) }

// Override names the flag or variable that replaced the targets of gpu.toml, or is empty.
func (f *Fleet) Override() string { return f.override }

// ReplacesDeclared reports whether an override has taken the place of targets that gpu.toml declares.
func (f *Fleet) ReplacesDeclared() bool { return f.Override() != "" && len(f.Config.Targets) > 0 }

// Origin returns the lines of gpu.toml that gave a target its GPU and its
// driver. Each is zero when that came from elsewhere.
func (f *Fleet) Origin(target gencode.Target) (gpuAt, driverAt config.Position) {
	if target.Local {
		return gpuAt, driverAt
	}
	if origin, ok := f.origins[target]; ok {
		return origin.At, origin.DriverAt
	}
	// A rule or the planner may have changed its variant, or renumbered it.
	for _, declared := range f.Declared {
		if origin, ok := f.origins[declared]; ok && isSameTarget(declared, target) {
			return origin.At, origin.DriverAt
		}
	}
	for _, declared := range f.Config.Targets {
		if isSameTarget(declared.Target, target) {
			return declared.At, declared.DriverAt
		}
	}
	return gpuAt, driverAt
}

func isSameTarget(a, b gencode.Target) bool {
	return a.Name == b.Name && a.OS == b.OS && a.Processor == b.Processor && a.Via == b.Via && config.SameGPU(a, b)
}

// RequireTargets reports an empty fleet, and says how to declare a target.
func (f *Fleet) RequireTargets() error {
	if len(f.Declared)+len(f.Local) > 0 {
		return nil
	}
	if f.override != "" {
		return problem.New("no target GPU: %s asks for this machine's GPUs, and it has none that can be used", f.override).
			Because("%s", whyNoGPU(f.Machine())).
			Fix("name a GPU instead of %q, such as T4", config.LocalName)
	}
	empty := problem.New("no target GPU: no gpu.toml was found")
	fix := `run "gogpu init T4 A100" with your GPUs, which declares each as a [[target]] in gpu.toml`
	if f.Config.Path != "" {
		empty = problem.New("no target GPU: %s has no [[target]]", f.Config.Path)
		fix = `add a [[target]] with a line like gpu = "T4", or run "gogpu fleet add T4"`
	}
	if local := f.Config.Build.Local; local.Value {
		empty.Because("this machine has no GPU that can be used: %s", whyNoGPU(f.Machine()))
	} else {
		empty.Because("local = false (%s) leaves out this machine's GPUs", local.At)
	}
	return empty.Fix("%s; for one command, set %s=T4", fix, TargetsVariable)
}

func whyNoGPU(m probe.Result) string {
	if m.Fix != "" {
		return m.Reason + "; to mend that, " + m.Fix
	}
	return cmp.Or(m.Reason, "no GPU is visible")
}
