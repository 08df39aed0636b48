package cudalib

import "testing"

func TestNames(t *testing.T) {
	type kinds struct{ nvidia, holds, mayHold bool }
	for library, want := range map[string]kinds{
		"/cuda/lib64/libcublasLt_static.a": {true, true, true},
		"libcufft_static_nocallback.a":     {true, true, true},
		"libcudadevrt.a":                   {true, true, true},
		"cublas64_12.dll":                  {true, true, true},
		"libcudart.so.12":                  {nvidia: true},
		"libcuda.so.1":                     {nvidia: true},
		"libnvrtc.so":                      {nvidia: true},
		"libtorch_cuda.so":                 {mayHold: true},
		"libcudakernels.a":                 {mayHold: true},
		"libcustom.a":                      {},
		"libmine_static.a":                 {},
	} {
		if got := (kinds{IsNVIDIA(library), HoldsKernels(library), MayHoldKernels(library)}); got != want {
			t.Errorf("%s: got %+v, want %+v", library, got, want)
		}
	}
}
