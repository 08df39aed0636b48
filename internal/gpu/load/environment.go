package load

import (
	"os"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/libcuda"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A jitSetting is an environment variable that changes which images the driver may take.
type jitSetting struct {
	variable string // empty when there is none
	forces   bool   // otherwise it disables
}

// currentJITSetting reads the variables as the driver does: the one with PTX in
// its name overrides the one without.
func currentJITSetting() jitSetting {
	for _, verb := range []string{"FORCE", "DISABLE"} {
		variable := "CUDA_" + verb + "_PTX_JIT"
		if os.Getenv(variable) == "" {
			variable = "CUDA_" + verb + "_JIT"
		}
		if value := os.Getenv(variable); value != "" && value != "0" {
			return jitSetting{variable, verb == "FORCE"}
		}
	}
	return jitSetting{}
}

// rulesOut reports whether the variable keeps the driver from the image that it would have taken:
// from SASS if it forces JIT, and from PTX if it disables it.
func (s jitSetting) rulesOut(predicted gencode.Fit) bool {
	return s.variable != "" && predicted.Loads() && s.forces != (predicted == gencode.JIT)
}

// blame restates the failure of a module that would have loaded without the variable.
func (s jitSetting) blame(failure verdict.ModuleLoad) verdict.ModuleLoad {
	effect, remedy := "compiles no PTX", "SASS"
	if s.forces {
		effect, remedy = "ignores SASS", "PTX that this driver reads"
	}
	failure.Cause = verdict.JITVariable
	failure.Reason += "; " + s.variable + " is set, so the driver " + effect
	failure.Fix = "unset " + s.variable + ", or build it with " + remedy + " for this GPU"
	return failure
}

// serverEnvironment is the environment that a program would have here, except
// that the driver loads all of a module at once, and without a profiler that is
// attached to the build.
func serverEnvironment() []string {
	entries := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "CUDA_INJECTION64_PATH=") })
	return append(entries, "CUDA_MODULE_LOADING=EAGER", "CUDA_MODULE_DATA_LOADING=EAGER",
		"LD_LIBRARY_PATH="+strings.Join(libcuda.LibraryPath(), ":")) // the server has another working folder
}
