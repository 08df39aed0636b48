package doctor

import (
	"strings"
	"testing"

	"github.com/gogpu/gogpu/gencode"
)

func TestOnlyCUDAsOwnNumbersAreCodes(t *testing.T) {
	const none = 0
	for message, want := range map[string]gencode.Code{
		"error 209": 209,
		"failed with error code 700 at main.cu:12":                  700,
		"launch failed with CUDA error 222":                         222,
		"kernel launch failed: 701":                                 701,
		"CUDA error at src/nccl/a.cu:209 code=700 \"cudaFree(p)\"":  700,
		"Error in cuLaunchKernel(f, 1, 1): 701":                     701,
		"cudaGetDeviceCount returned 100":                           100,
		"\x1b[31mCUDA error\x1b[0m: \x1b[1;31m209\x1b[0m":           209,
		"\x1b[31mcudaErrorInvalidPtx\x1b[m\x1b[K":                   218,
		"\x1b[31mNCCL error 2 in a kernel\x1b[0m":                   none,
		"NCCL WARN Cuda failure 700":                                700,
		"cuBLAS status 13\ncudaDeviceSynchronize returned 719":      719,
		"cuInit returned 0\ncuModuleLoad returned 209":              209,
		"Cuda failure 35: invalid argument":                         1,
		"cudaMalloc failed: 512 bytes, error 2":                     2,
		"cutlass error: Error Internal at: 222":                     none,
		"CUDA error at: 222":                                        none,
		"CUDA error in main.cu (222)":                               none,
		"CUDA error: line 209":                                      none,
		"CUDA error 35:12":                                          none,
		"kernel.cu(12): error #20: identifier \"cudaX\" undefined":  none,
		"cudaMalloc failed: 700 MB":                                 none,
		"cudaMalloc failed: 1048576":                                none,
		"cudaMalloc failed, size: 209":                              none,
		"cudaMalloc(700) failed":                                    none,
		"Check failed: count == 0 (209 vs. 0)":                      none,
		"cuBLAS error 13 at ggml-cuda.cu:123":                       none,
		"cublasSgemm returned 13":                                   none,
		"CUDA error at a.cu:5 code=7(CUBLAS_STATUS_INVALID_VALUE)":  none,
		"CUDA error at a.cu:5 code=13 \"cufftPlan1d(&p)\"":          none,
		"Check failed: status == CURAND_STATUS_SUCCESS (201 vs. 0)": none,
		"NCCL error 2: unhandled system error":                      none,
		"ncclInvalidArgument: Invalid argument":                     none,
		"OSError: [Errno 22] Invalid argument":                      none,
		"OSError: [Errno 95] Operation not supported":               none,
		"CUDA build failed with exit code 1":                        none,
		"ncclUnhandledCudaError: Cuda failure 'invalid argument'":   1,
		"CUDA out of memory in cudnn_convolution":                   2,
		"invalid device function in cudnn_convolution":              98,
		"CUDA error (13): cublasCreate":                             none,
		"[TRT] [E] Error Code 10: no implementation for the kernel": none,
		"segfault at 0 ip 7f error 4 in libcuda.so":                 none,
		"gpu test failed: 3 passed":                                 none,
		"kernel tests failed: 2 failed, 40 passed":                  none,
		"CUDA error\n  209 | launch(p);":                            none,
		"CUDA error\n209:  launch(p);":                              none,
		"CUDA error\n209 at main.cu":                                209,
		"make: [kernel.o] Error 1 (ignored)":                        none,
		"FAILED: [code=1] CMakeFiles/a.dir/k.cu.o":                  none,
		"#12 3.4 gmake[2]: *** [kernel.o] Error 2":                  none,
		"CUDA error 209 make: *** [run] Error 1":                    209,
		"*** CUDA Error 209":                                        209,
		"sqlite error 5":                                            none,
	} {
		if known, err := recognise(message); known.code != want || (err != nil) != (want == none) {
			t.Errorf("%q gives %d, %v; want %d", message, known.code, err, want)
		}
	}
}

func TestUnknownMessageIsQuotedAsGiven(t *testing.T) {
	for message, want := range map[string]string{
		"make: *** [x] Error 1": `"make: *** [x] Error 1" is not a CUDA error that gogpu knows` + "\n  the number that make",
		" \n":                   "an empty message",
	} {
		if _, err := recognise(message); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", message, err, want)
		}
	}
}
