package load

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/libcuda"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// classify reads the driver's answer about a module. A failure stops builds, so only an error
// that blames the module, and that a program would meet too, counts as one. Any other skips the check.
func classify(attempt libcuda.Attempt, module *fatbin.Module) verdict.ModuleLoad {
	code, log := attempt.Code, attempt.Log
	switch {
	case code == 0:
		return verdict.ModuleLoad{Status: verdict.LoadPassed}
	case code == libcuda.ErrOutOfMemory:
		return skip("the GPU is full (%v)", code)
	case attempt.Kernel != "" && gencode.Code(code) == gencode.SymbolNotFound:
		return verdict.ModuleLoad{Status: verdict.LoadFailed, Code: gencode.SymbolNotFound,
			Reason: fmt.Sprintf("%v: the module loads, and the driver finds no kernel %s in it", code, text.Printable(demangle.Filter(attempt.Kernel)))}
	case needsOtherCode(code, log):
		return skip("it uses symbols from other device code, and cannot load alone (%v)", code)
	case !blamesModule(code):
		return skip("the driver could not try the module (%v)", code)
	case module.Relocatable:
		return skip("relocatable code cannot load alone (%v)", code)
	case module.DeviceLinked && gencode.Code(code) == gencode.NoKernelImage:
		return skip("the device-linked code does not load (%v), but in a program the driver may link the relocatable code instead", code)
	}
	reason := code.Error()
	if line, _, _ := strings.Cut(log, "\n"); line != "" {
		reason += ": " + text.Printable(line)
	}
	return verdict.ModuleLoad{Status: verdict.LoadFailed, Code: gencode.Code(code), Reason: reason}
}

// classifyStart reads why no module could be tried. A busy or full GPU may be free
// when the program runs, but a libcuda that does not suit the driver stops it too.
func classifyStart(code libcuda.Error, reason string) verdict.ModuleLoad {
	if code != libcuda.ErrMismatch && code != libcuda.ErrNoForwardCompatibility {
		return skip("%s", reason)
	}
	return verdict.ModuleLoad{Status: verdict.LoadFailed, Code: gencode.Code(code), Cause: verdict.UnusableLibcuda,
		Reason: fmt.Sprintf("%s; no CUDA program starts with %s", reason, text.Printable(libcuda.FindLibrary(libcuda.CUDA))),
		Fix:    "take that library out of the library path if it is from cuda-compat, or reboot after a driver update; gogpu doctor tells which"}
}

// needsOtherCode knows the errors of code that is linked at run time: by the
// program, with the device runtime, or by OptiX.
func needsOtherCode(code libcuda.Error, log string) bool {
	const sharedSymbolNotFound = 302
	log = strings.ToLower(log)
	return code == sharedSymbolNotFound || gencode.Code(code) == gencode.SymbolNotFound ||
		slices.ContainsFunc([]string{"unresolved extern", "undefined reference", "'_optix_"},
			func(phrase string) bool { return strings.Contains(log, phrase) })
}

// blamesModule tells errors about an image from those about the machine. A
// number outside CUDA's range comes from deep in the loader, and counts too.
func blamesModule(code libcuda.Error) bool {
	switch code {
	case 200, 209, 218, 221, 222, 223, 225, 300:
		return true
	default:
		return code < 0 || code > 999
	}
}

// spoilsContext knows the errors after which a context fails at everything.
func spoilsContext(code libcuda.Error) bool {
	const uncorrectableECC, unknown = 214, 999
	return code == uncorrectableECC || code == unknown || code >= 700 && code < 800
}
