package scaffold

import (
	"strings"
	"testing"
)

func TestArchitecturesInBuildFiles(t *testing.T) {
	finder := newArchFinder()
	for _, test := range []struct{ name, content, want string }{
		{"CMakeLists.txt", "set(CMAKE_CUDA_ARCHITECTURES 70 80-real # 60\n  90a-virtual CACHE STRING \"for 52\")", "70 80 90a"},
		{"CMakeLists.txt", `set_target_properties(a PROPERTIES CUDA_ARCHITECTURES "75;86" CXX_STANDARD 20)`, "75 86"},
		{"CMakeLists.txt", "set(MY_CUDA_ARCHS 89)\nset(CMAKE_CUDA_ARCHITECTURES ${MY_CUDA_ARCHS})", "89"},
		{"CMakeLists.txt", `string(APPEND CMAKE_CUDA_FLAGS " -gencode arch=compute_61,code=sm_61")`, "61"},
		{"CMakeLists.txt", "# set(CMAKE_CUDA_ARCHITECTURES 35)\n#[[\nset(CUDA_ARCHS 37)\n]]\nset(CMAKE_CUDA_ARCHITECTURES native)", ""},
		{"CMakeLists.txt", "if(CMAKE_CUDA_ARCHITECTURES LESS 70)\nmessage(\"try -DCMAKE_CUDA_ARCHITECTURES=70\")\nlist(REMOVE_ITEM CMAKE_CUDA_ARCHITECTURES 35)", ""},
		{"CMakePresets.json", `{"CMAKE_CUDA_ARCHITECTURES": "80;90"}, {"CMAKE_CUDA_ARCHITECTURES": {"type": "STRING", "value": "120"}}`, "80 90 120"},
		{"Makefile", "F = -gencode=arch=compute_80,code=[sm_86,compute_80] \\\r\n\t-gencode arch=compute_90,code=compute_90", "86 90"},
		{"Makefile", "ARCH ?= sm_75\nSMS ?= 50 52\na:\n\tnvcc -arch=$(ARCH) -arch sm_89 -march=x86-64", "50 52 75 89"},
		{"gen.go", "//go:generate nvcc --gpu-architecture=compute_70 -ptx a.cu\nconst flag = \"-arch=sm_35\"", "70"},
		{"Dockerfile", "ENV TORCH_CUDA_ARCH_LIST=\"8.0 8.6;9.0+PTX\"\nEXPOSE 80", "80 86 90"},
		{"setup.py", `os.environ["TORCH_CUDA_ARCH_LIST"] = "Turing;Ada"`, "75 89"},
		{"build.sh", `export TORCH_CUDA_ARCH_LIST="${TORCH_CUDA_ARCH_LIST:-7.5}"; cmake -DCMAKE_CUDA_ARCHITECTURES=80 ..`, "75 80"},
	} {
		var got []string
		for _, m := range finder.find(test.name, test.content) {
			got = append(got, m.Arch.Number())
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s\n got %q, want %q", test.content, got, test.want)
		}
	}
}
