package main

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

// The driver is opened at run time, so that building needs none of CUDA's files.
#define CU(name, parameters, ...) ((int (*) parameters) dlsym(cuda, name))(__VA_ARGS__)

enum { NO_DRIVER = -1, NO_DEVICE = 100, THREADS = 256 };

static int launch(const void *image, const char *name, uint32_t *results, uint32_t count) {
	void *cuda = dlopen("libcuda.so.1", RTLD_NOW);
	if (!cuda) return NO_DRIVER;

	int device;
	void *context, *module, *kernel;
	uint64_t buffer;
	void *arguments[] = {&buffer, &count};
	size_t size = count * sizeof *results;

	int status = CU("cuInit", (unsigned), 0);
	if (!status) status = CU("cuDeviceGet", (int *, int), &device, 0);
	if (!status) status = CU("cuCtxCreate_v2", (void **, unsigned, int), &context, 0, device);
	if (status) return status;

	status = CU("cuModuleLoadData", (void **, const void *), &module, image);
	if (!status) status = CU("cuModuleGetFunction", (void **, void *, const char *), &kernel, module, name);
	if (!status) status = CU("cuMemAlloc_v2", (uint64_t *, size_t), &buffer, size);
	if (!status) status = CU("cuLaunchKernel",
		(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **),
		kernel, (count + THREADS - 1) / THREADS, 1, 1, THREADS, 1, 1, 0, NULL, arguments, NULL);
	if (!status) status = CU("cuMemcpyDtoH_v2", (void *, uint64_t, size_t), results, buffer, size);

	CU("cuCtxDestroy_v2", (void *), context);
	return status;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"unsafe"
)

var errNoGPU = errors.New("no usable NVIDIA GPU")

// launch runs kernel(results, count) with a thread for each of count results.
func launch(fatbin []byte, kernel string, count int) ([]uint32, error) {
	// The copy is aligned as the driver needs, which embedded data may not be.
	image, name := C.CBytes(fatbin), C.CString(kernel)
	defer C.free(image)
	defer C.free(unsafe.Pointer(name))

	results := make([]uint32, count)
	switch status := C.launch(image, name, (*C.uint32_t)(&results[0]), C.uint32_t(count)); status {
	case 0:
		return results, nil
	case C.NO_DRIVER, C.NO_DEVICE:
		return nil, errNoGPU
	default:
		return nil, fmt.Errorf("CUDA error %d; try `gogpu explain %[1]d`", status)
	}
}
