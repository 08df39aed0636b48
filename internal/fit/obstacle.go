package fit

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cudalib"
	"github.com/gogpu/gogpu/internal/fatbin"
)

const byLicence = "NVIDIA's licence forbids changes to its own files"

// obstacle says why a file is left as it is, whatever its modules hold, or returns "".
func obstacle(file *fatbin.File) string {
	name := filepath.Base(filepath.Join(file.Path, file.Member))
	switch {
	case file.Format == fatbin.SharedLibrary && (isLibraryOfNVIDIA(name) || isLibraryOfNVIDIA(file.Soname)):
		return byLicence
	case file.OS == gencode.Windows:
		return "gogpu does not rewrite files for Windows"
	case !canRewrite(file.Format):
		return "it is not a program, a shared library or a fatbin"
	default:
		return ""
	}
}

func canRewrite(format fatbin.Format) bool { return format.IsLinked() || format == fatbin.Fatbin }

// isLibraryOfNVIDIA would rather leave a file alone than break the licence. So it knows more names than package cudalib does.
func isLibraryOfNVIDIA(name string) bool {
	stem, isLibrary := strings.CutPrefix(strings.ToLower(name), "lib")
	begins := func(start string) bool { return strings.HasPrefix(stem, start) }
	others := []string{"cufile", "cuobj", "cudla", "cudensitymat", "custabilizer", "cupauliprop", "cuinj", "accinj", "checkpoint.so",
		"pcsamplingutil", "sanitizer-", "cudadebugger", "optix", "mathdx", "cuequivariance", "cue_ops"}
	return isLibrary && (cudalib.IsNVIDIA(name) || slices.ContainsFunc(others, begins))
}

// isPackageOfNVIDIA knows the names that pip, conda and dpkg give the parts of NVIDIA's kits.
func isPackageOfNVIDIA(name string) bool {
	name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
	begins := func(start string) bool { return strings.HasPrefix(name, start) }
	return isLibraryOfNVIDIA(name) || cudalib.HoldsKernels(name) || slices.ContainsFunc([]string{"nvidia-", "cuda-", "cudatoolkit", "nsight-", "tensorrt"}, begins)
}
