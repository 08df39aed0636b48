package judge

import (
	"context"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
)

// decideWithNewerDriver returns the verdict under the oldest driver that loads as
// much of the file as any does, or nil if the target's own driver is such a one.
func (t *trial) decideWithNewerDriver(ctx context.Context, own *selection) (*verdict.Verdict, error) {
	// In a build, the fix for the project's own code is to compile it differently, so other drivers are not tried.
	canRebuild := t.subject.inBuild() && !t.isSupplied()
	if own.obstacles() == 0 || canRebuild {
		return nil, nil
	}
	drivers := own.newerDrivers()
	if len(drivers) == 0 {
		return nil, nil
	}
	// A newer driver takes all that an older one does, so the newest shows what can be had.
	fewest, err := t.obstaclesUnder(drivers[len(drivers)-1], own.declared)
	if err != nil || fewest >= own.obstacles() {
		return nil, err
	}
	for _, target := range drivers {
		obstacles, err := t.obstaclesUnder(target, own.declared)
		if err != nil {
			return nil, err
		}
		if obstacles <= fewest {
			s, err := t.examine(ctx, target, own.declared)
			if err != nil {
				return nil, err
			}
			v, err := t.decide(s, nil)
			return &v, err
		}
	}
	return nil, nil
}

// obstaclesUnder assembles no PTX, since that takes long and does not depend on the driver.
func (t *trial) obstaclesUnder(target, declared gencode.Target) (int, error) {
	s, err := t.selectThroughLayer(target, declared)
	if err != nil {
		return 0, err
	}
	err = t.excuse(s)
	return s.obstacles(), err
}

// obstacles weighs what is in the way. A failure weighs more than a doubt, and a
// fault of the whole file more than all its modules.
func (s *selection) obstacles() int {
	weight := len(s.fileFaults) * (2*len(s.modules) + 1)
	for _, i := range s.blamed() {
		if weight++; s.fits[i].status == verdict.Fails {
			weight++
		}
	}
	return weight
}

// newerDrivers returns the target under each later driver that knows its GPU and starts the file's runtime, oldest first.
func (s *selection) newerDrivers() (targets []gencode.Target) {
	have := s.target.DriverCUDA()
	if have.IsZero() {
		return nil
	}
	versions := lists.Map(gencode.Releases(), func(release gencode.Release) gencode.Version { return release.Version })
	// The file may come from a release that is newer than gogpu's tables.
	var needed gencode.Version
	for _, f := range slices.Concat(s.fits, s.fileFaults) {
		needed = later(needed, f.needs)
	}
	if versions[len(versions)-1].Before(needed) {
		versions = append(versions, needed)
	}
	runtime := s.runtimeVersion()
	for _, cuda := range versions {
		target := withDriverFor(s.target, cuda)
		if _, starts := gencode.CheckRuntime(runtime, target); starts && have.Before(cuda) && target.CheckDriver() == nil {
			targets = append(targets, target)
		}
	}
	return targets
}

func withDriverFor(target gencode.Target, cuda gencode.Version) gencode.Target {
	target.Driver, target.CUDA = gencode.Driver{}, cuda
	return target
}

// decideByRuntimeAlone fails a file without device code on the targets where its
// runtime cannot start, whatever its libraries hold. A runtime that does start
// says nothing about kernels, so the verdict under a newer driver has no status.
func (t *trial) decideByRuntimeAlone() (verdicts []verdict.Verdict) {
	for _, declared := range t.Targets {
		target := t.resolve(declared)
		fault, starts := gencode.CheckRuntime(t.runtimeVersion(), target)
		if starts {
			continue
		}
		status := verdict.Status(fault.Fit)
		verdicts = append(verdicts, verdict.Verdict{
			Target: target, Declared: declared, Status: status, Runs: status, Code: fault.Code, Causes: []verdict.Cause{{Rule: fault}},
			WithDriver: &verdict.Verdict{Target: withDriverFor(target, fault.NeedsCUDA), Declared: declared, Passes: true},
		})
	}
	return verdicts
}
