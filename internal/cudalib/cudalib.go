// Package cudalib knows NVIDIA's libraries by their file names.
package cudalib

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// stem reduces libcublas.so.12, libcublas-1a2b.so.12 and cublas64_12.dll to "cublas".
func stem(library string) string {
	stem := strings.TrimPrefix(strings.ToLower(filepath.Base(library)), "lib")
	if end := strings.IndexAny(stem, ".-"); end >= 0 {
		stem = stem[:end]
	}
	stem, _, _ = strings.Cut(stem, "64_")
	return stem
}

// isInFamily reports whether a library's stem begins with one of the names, as cublasLt does with cublas.
func isInFamily(library string, families ...string) bool {
	name := stem(library)
	return slices.ContainsFunc(families, func(family string) bool { return strings.HasPrefix(name, family) })
}

// IsDriver recognises the libraries that come with the driver.
func IsDriver(library string) bool {
	return slices.Contains([]string{"cuda", "cudadebugger", "nvcuda", "nvidia", "nvml"}, stem(library))
}

// IsRuntime recognises the shared CUDA runtime, also as wheels rename it (libcudart-1a2b.so.12).
func IsRuntime(library string) bool { return stem(library) == "cudart" }

// HoldsKernels recognises NVIDIA's own libraries of device code.
func HoldsKernels(library string) bool {
	return IsAddOn(library) ||
		isInFamily(library, "cublas", "cudadevrt", "cufft", "curand", "cusolver", "cusparse", "npp", "nvblas", "nvjpeg")
}

// MayHoldKernels also takes in other makers' libraries, such as libtorch_cuda.
func MayHoldKernels(library string) bool {
	// ICU's libicudata has the word by chance.
	isNamedForCUDA := strings.Contains(strings.ReplaceAll(stem(library), "icudata", ""), "cuda")
	return HoldsKernels(library) || isNamedForCUDA && !IsDriver(library) && !IsRuntime(library)
}

// MustBeInstalled recognises the CUDA libraries that do not come with the driver.
func MustBeInstalled(library string) bool {
	isOfToolkit := slices.Contains([]string{"cudart", "cupti", "cufile", "nvtoolsext", "nvfatbin", "nvvm"}, stem(library))
	return isOfToolkit || Compiler(library) != "" || MayHoldKernels(library)
}

// IsAddOn recognises NVIDIA's libraries that are no part of the CUDA toolkit.
func IsAddOn(library string) bool {
	return isInFamily(library, "cudnn", "cudss", "cusparselt", "cutensor", "custatevec", "nccl", "nvcomp", "nvinfer", "nvshmem")
}

// IsNVIDIA recognises what comes with the driver, the toolkit or NVIDIA's other kits.
func IsNVIDIA(library string) bool {
	name := strings.TrimSuffix(stem(library), "_static")
	isOfToolkit := strings.HasPrefix(name, "nv") || slices.Contains([]string{"cudart", "cupti", "culibos"}, name)
	return isOfToolkit || IsDriver(library) || HoldsKernels(library)
}

// ChoosesModules recognises the libraries that are known to load only those of their modules that suit the GPU.
func ChoosesModules(library string) bool {
	others := []string{"cupti", "torch_cuda", "xla_cuda_plugin", "tensorflow_cc", "onnxruntime_providers_cuda"}
	return HoldsKernels(library) || slices.Contains(others, stem(library))
}

// The compilers that programs call while they run.
const (
	NVRTC     = "NVRTC"
	NVJitLink = "nvJitLink"
)

// Compiler returns [NVRTC] or [NVJitLink] for those libraries, and otherwise "".
func Compiler(library string) string {
	switch name := strings.ToLower(filepath.Base(library)); {
	case stem(name) == "nvrtc" && !strings.Contains(name, "builtins") && !strings.Contains(name, ".alt."):
		return NVRTC
	case stem(name) == "nvjitlink" || strings.HasPrefix(name, "nvjitlink_1"):
		return NVJitLink
	default:
		return ""
	}
}

// nameMajor returns the major version in a name such as libcudnn.so.9.1.0 or cudnn64_9.dll.
func nameMajor(library string) int {
	_, number, isELF := strings.Cut(library, ".so.")
	if !isELF {
		_, number, _ = strings.Cut(library, "64_")
	}
	number, _, _ = strings.Cut(number, ".")
	major, _ := strconv.Atoi(number)
	return major
}

// FirstCuDNNPart names a library that a cuDNN cannot do without, and opens at
// run time. It returns "" for any other library, and for a cuDNN before 8, which is one file.
func FirstCuDNNPart(library string) string {
	major, part := nameMajor(library), "ops"
	if major == 8 {
		part = "ops_infer"
	}
	switch {
	case stem(library) != "cudnn" || major < 8 && library != "libcudnn.so":
		return ""
	case major == 0:
		return "libcudnn_ops.so"
	case strings.HasSuffix(library, ".dll"):
		return fmt.Sprintf("cudnn_%s64_%d.dll", part, major)
	default:
		return fmt.Sprintf("libcudnn_%s.so.%d", part, major)
	}
}

// IsCuDNNPart reports whether a cuDNN opens a library by this name, such as libcudnn_ops.so.9.
func IsCuDNNPart(library, cudnn string) bool {
	suffix := ".so"
	if major := nameMajor(cudnn); strings.HasSuffix(cudnn, ".dll") {
		suffix = fmt.Sprintf("64_%d.dll", major)
	} else if major > 0 {
		suffix = fmt.Sprint(".so.", major)
	}
	return strings.HasPrefix(stem(library), "cudnn_") && strings.HasSuffix(library, suffix)
}

// OldestMajor returns the major version of CUDA that a library's name implies, or
// 0. It is for cuFFT, whose kernels are data that states no release.
func OldestMajor(library string) int {
	if major := nameMajor(library); stem(library) == "cufft" && major >= 11 {
		return min(major+1, 13)
	}
	return 0
}
