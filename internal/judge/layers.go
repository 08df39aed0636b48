package judge

import (
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/verdict"
)

// Cricket and GPGPU-Sim both work by standing in for the shared CUDA runtime, and
// both read device code themselves. gencode.Select knows which images they can
// use. This file has what depends on the whole file: how it is linked, which
// functions it calls, and how its PTX was compiled. Each rule was seen by running
// Cricket 5d55bd5 or GPGPU-Sim 4.0.1.

// newLaunchFunction is what programs from CUDA 13 launch kernels through.
const newLaunchFunction = "__cudaLaunchKernel"

// LastSimulatedRuntime is the newest major version of the CUDA runtime that GPGPU-Sim 4.0 stands in for.
const LastSimulatedRuntime = 11

// selectThroughLayer adds to the driver's selection what stops the whole file behind the target's layer.
func (t *trial) selectThroughLayer(target, declared gencode.Target) (*selection, error) {
	s, err := t.selectFor(target, declared)
	if err != nil || target.Via == gencode.Direct {
		return s, err
	}
	static, err := t.file.StaticRuntime()
	switch {
	case err != nil:
		return nil, err
	case static:
		s.failFile(because(verdict.Remedy{Action: verdict.ShareRuntime},
			"it has the CUDA runtime linked statically, and %s works by replacing the shared libcudart", target.Via))
	}
	if target.Via == gencode.Cricket {
		return s, t.addCricketFaults(s)
	}
	return s, s.addSimulatorFaults()
}

func (s *selection) failFile(cause *verdict.Cause) {
	s.fileFaults = append(s.fileFaults, fit{status: verdict.Fails, cause: cause})
}

func (t *trial) addCricketFaults(s *selection) error {
	imports, err := runtimeImports(t.file)
	isIntercepted := t.Runtime != nil && t.Runtime.exports(newLaunchFunction)
	if slices.Contains(imports, newLaunchFunction) && !isIntercepted {
		s.failFile(because(rebuild("build it with CUDA 12, or give verify --runtime a Cricket client that has this function"),
			"it launches kernels through %s, as CUDA 13 does; Cricket does not intercept that, so results are wrong without any error", newLaunchFunction))
	}
	return err
}

func (s *selection) addSimulatorFaults() error {
	if s.file.Format == fatbin.SharedLibrary {
		s.failFile(because(rebuild("link its kernels into the program, as objects or a static library"),
			"it is a shared library, and GPGPU-Sim reads device code from the executable only"))
	}
	// The simulator parses every PTX image, so one is enough to stop it.
	for _, m := range s.modules {
		for entry, image := range m.images {
			if image.Kind != gencode.PTX {
				continue
			}
			needs, err := m.Needs(entry)
			if needs.Debug {
				s.failFile(because(rebuild("build it with -lineinfo in place of -G"),
					"its PTX was compiled with -G, and GPGPU-Sim aborts on that before main"))
			}
			if needs.Debug || err != nil {
				return err
			}
		}
	}
	return nil
}

func hiddenFromSimulator() fit {
	return fit{status: verdict.Fails, picked: -1, cause: because(rebuild("build it without -rdc and -dlto"),
		`it is relocatable device code, whose PTX GPGPU-Sim does not extract, so it crashes after "Number of ptx in the executable file are 0"`)}
}

// risks reports what may still go wrong for a target that passes.
func (t *trial) risks(s *selection) (warnings []verdict.Warning) {
	isSimulated := s.target.Via == gencode.GPGPUSim
	for i, chosen := range s.fits {
		// What concerns a driver's compiler is left to the JIT policy.
		isOfJIT := chosen.status == verdict.JIT && !isSimulated
		if chosen.warning != "" && !isOfJIT && t.isPromised(s.modules[i], s) {
			warnings = append(warnings, verdict.NewWarning(verdict.OtherCode, " on %s: %s", s.target, chosen.warning))
		}
	}
	// This is no verdict, since a later simulator may do.
	isLinked := slices.ContainsFunc(t.file.Needed, func(library string) bool { return !versionOfRuntime(library).IsZero() })
	if major := t.runtimeVersion().Major; isSimulated && isLinked && major > LastSimulatedRuntime && t.Runtime == nil {
		warnings = append(warnings, verdict.NewWarning(verdict.LaunchAPI, " needs the CUDA %d runtime, and GPGPU-Sim 4.0 stands in for "+
			"that of CUDA %d or older only; check your simulator with gogpu verify --runtime", major, LastSimulatedRuntime))
	}
	return slices.Compact(warnings)
}
