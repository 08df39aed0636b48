package doctor

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gogpu/gogpu/internal/testenv"
	"github.com/gogpu/gogpu/toolchain"
)

func realToolkit(t *testing.T, version string) *toolchain.Toolkit {
	t.Helper()
	nvcc := testenv.NVCC(t, version)
	t.Setenv("GOGPU_CACHE", t.TempDir())
	toolkit, err := toolchain.Describe(nvcc)
	if err != nil {
		t.Fatal(err)
	}
	return toolkit
}

func TestEveryCodeOfTheHeadersIsKnown(t *testing.T) {
	definition := regexp.MustCompile(`(?m)^\s*(cudaSuccess|cudaError\w+|CUDA_SUCCESS|CUDA_ERROR_\w+)\s*=\s*(\d+)`)
	for _, version := range []string{"12.4", "13.2"} {
		for _, name := range []string{"driver_types.h", "cuda.h"} {
			header, err := os.ReadFile(filepath.Join(realToolkit(t, version).IncludeDirs[0], name))
			matches := definition.FindAllStringSubmatch(string(header), -1)
			if len(matches) < 80 {
				t.Fatalf("%s has %d codes: %v", name, len(matches), err)
			}
			for _, match := range matches {
				if known, err := recognise(match[1]); err != nil || fmt.Sprint(known.code) != match[2] || known.meaning == "" {
					t.Errorf("%s = %s, but got %+v, %v", match[1], match[2], known, err)
				}
			}
		}
	}
}

func TestEveryTextFindsItsRow(t *testing.T) {
	for _, row := range append(cudaErrors(), otherMessages()...) {
		for _, text := range row.texts {
			// The runtime has one text for 200 and 300.
			if known, err := recognise("failed: " + text); err != nil || known.meaning != row.meaning && row.code != 300 {
				t.Errorf("%q gives %+v, %v", text, known, err)
			}
		}
	}
}

func TestRecognise(t *testing.T) {
	for pasted, want := range map[string]string{
		"209": "209 yes",
		" -1": "-1 unknown",
		"nvcc fatal : Unsupported gpu architecture 'compute_Failed'":                   "message of nvidia-smi",
		"undefined reference to `f(thrust::THRUST_200802_SM_800_NS::device_ptr<int>)'": "their namespace",
		"(209)":                   "209 yes",
		"cudaError_t 700":         "700 no",
		"UNSUPPORTED_PTX_VERSION": "222 yes",
		"NoKernelImageForDevice":  "209 yes",
		"error registering fatbin: 222 in cpu-client.c:380":                                          "222 yes",
		"Check failed: error == cudaSuccess (209 vs. 0)":                                             "209 yes",
		"a.cu(35): error: expected a name, in a.h:12":                                                "is not a CUDA error",
		"symbol cudaFuncSetAttribute, version libcudart.so.9.1 not defined in file libcudart.so.9.1": "lacks a function",
		"CUBLAS_STATUS_ARCH_MISMATCH":                                                                "without code for this GPU",
		"0xde":                                                                                       "222 yes",
		"709":                                                                                        "709 no",
		"cuda_error_stub_library":                                                                    "34 machine",
		"CUDA error 222.":                                                                            "222 yes",
		"cuModuleLoad returned -1":                                                                   "-1 unknown",
		"unknown error (-1)":                                                                         "-1 unknown",
		"main.cu:35: CUDA error: invalid argument":                                                   "1 maybe",
		"Assertion `err == cudaSuccess' failed: code=98":                                             "98 yes",
		"radix_sort: failed on 2nd step: cudaErrorInvalidValue: invalid argument":                                                                                        "1 maybe",
		"cupy_backends.cuda.api.driver.CUDADriverError: CUDA_ERROR_NO_BINARY_FOR_GPU":                                                                                    "209 yes",
		"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB":                                                                                        "2 no",
		"RuntimeError: CUDA error: no kernel image is\r\n  available for execution on the device\r\nCompile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.": "209 yes",
		"Unexpected error from cudaGetDeviceCount(). Error 804: forward compatibility was attempted on non supported HW":                                                 "804 machine",
		"Failed to initialize NVML: Driver/library version mismatch":                                                                                                     "old kernel module",
		"Failed to initialize NVML: Unknown Error":                                                                                                                       "cannot reach the GPU",
		"nvcc fatal   : Unsupported gpu architecture 'compute_120'\nmake[2]: *** [k.o] Error 1":                                                                          "does not know an architecture",
		"NVIDIA GeForce RTX 5070 with CUDA capability sm_120 is not compatible with the current PyTorch installation.":                                                   "build of PyTorch",
		"make: *** [Makefile:3: all] Error 2":                                                                                                                            "is not a CUDA error",
		"":                                                                                                                                                               "is not a CUDA error",
		"cudaErrorInvalidPtz":                                                                                                                                            "did you mean cudaErrorInvalidPtx?",
	} {
		known, err := recognise(pasted)
		got := fmt.Sprint(known.code, " ", known.fault)
		if !known.hasCode {
			got = fmt.Sprint(known.meaning, err)
		}
		if got != want && (known.hasCode || !strings.Contains(got, want)) {
			t.Errorf("recognise(%q) = %s, want %s", pasted, got, want)
		}
	}
}

func TestTroubleshootingHasTheTextsOfArchitectureAndDriverErrors(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "troubleshooting.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, known := range append(cudaErrors(), otherMessages()...) {
		if (known.fault == faultYes || !known.hasCode) && !strings.Contains(string(page), known.texts[0]) {
			t.Errorf("docs/troubleshooting.md lacks %q", known.texts[0])
		}
	}
}
