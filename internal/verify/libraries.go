package verify

import (
	"path/filepath"
	"slices"
	"strings"
)

// libraryStem reduces libcublas.so.12, libcublas-1a2b.so.12 and cublas64_12.dll to "cublas".
func libraryStem(library string) string {
	stem := strings.TrimPrefix(strings.ToLower(filepath.Base(library)), "lib")
	if end := strings.IndexAny(stem, ".-"); end >= 0 {
		stem = stem[:end]
	}
	stem, _, _ = strings.Cut(stem, "64_")
	return stem
}

// isDriver recognises the libraries that come with the driver.
func isDriver(library string) bool {
	return slices.Contains([]string{"cuda", "nvcuda", "nvidia", "nvml"}, libraryStem(library))
}

// mayHoldKernels recognises by name the CUDA libraries that have device code.
func mayHoldKernels(library string) bool {
	stem := libraryStem(library)
	if isDriver(library) || isRuntime(library) {
		return false
	}
	families := []string{"cublas", "cudnn", "cudss", "cufft", "curand", "cusolver", "cusparse", "cutensor", "custatevec",
		"nccl", "npp", "nvblas", "nvcomp", "nvinfer", "nvjpeg", "nvshmem"}
	return strings.Contains(stem, "cuda") || slices.ContainsFunc(families, func(family string) bool { return strings.HasPrefix(stem, family) })
}

func isCUDALibrary(library string) bool {
	return isRuntime(library) || isDriver(library) || mayHoldKernels(library)
}

func filter[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !keep(item) })
}
