// Package cudalib knows NVIDIA's libraries by their file names.
package cudalib

import (
	"path/filepath"
	"slices"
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

// IsDriver recognises the libraries that come with the driver.
func IsDriver(library string) bool {
	return slices.Contains([]string{"cuda", "nvcuda", "nvidia", "nvml"}, stem(library))
}

// IsRuntime recognises the shared CUDA runtime, also as wheels rename it (libcudart-1a2b.so.12).
func IsRuntime(library string) bool { return stem(library) == "cudart" }

// HoldsKernels recognises NVIDIA's own libraries of device code.
func HoldsKernels(library string) bool {
	families := []string{"cublas", "cudadevrt", "cudnn", "cudss", "cufft", "curand", "cusolver", "cusparse", "cutensor", "custatevec",
		"nccl", "npp", "nvblas", "nvcomp", "nvinfer", "nvjpeg", "nvshmem"}
	name := stem(library)
	return slices.ContainsFunc(families, func(family string) bool { return strings.HasPrefix(name, family) })
}

// MayHoldKernels also takes in other makers' libraries, such as libtorch_cuda.
func MayHoldKernels(library string) bool {
	return HoldsKernels(library) || strings.Contains(stem(library), "cuda") && !IsDriver(library) && !IsRuntime(library)
}

// IsNVIDIA recognises what comes with the driver, the toolkit or NVIDIA's other kits.
func IsNVIDIA(library string) bool {
	name := strings.TrimSuffix(stem(library), "_static")
	return IsDriver(library) || HoldsKernels(library) || strings.HasPrefix(name, "nv") || slices.Contains([]string{"cudart", "cupti", "culibos"}, name)
}
