package hint

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/nvcc"
	"github.com/gogpu/gogpu/internal/proc"
	"github.com/gogpu/gogpu/internal/testenv"
	"github.com/gogpu/gogpu/toolchain"
)

func hintFor(stderr string, toolkit *toolchain.Toolkit) string {
	return For(nvcc.Failure{Exit: proc.Exit{Stderr: stderr}, Job: nvcc.Job{Toolkit: toolkit, Fleet: &fleet.Fleet{Config: config.Default()}}})
}

func TestHintOnRealPTXASErrors(t *testing.T) {
	path := testenv.NVCC(t, "13.0")
	t.Setenv("GOGPU_CACHE", t.TempDir())
	toolkit, err := toolchain.Describe(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ instruction, arch, want string }{
		{"wgmma.fence.sync.aligned;", "sm_120", `gpu = "90a"`},
		{"setmaxnreg.inc.sync.aligned.u32 64;", "sm_80", `gpu = "90a"`},
		{"tcgen05.fence::before_thread_sync;", "sm_90a", `gpu = "100a"`},
		{"tcgen05.fence::before_thread_sync;", "sm_103", `gpu = "103a"`},
		{"cp.async.commit_group;", "sm_75", "only in sm_80 and later"},
		{"no.such.instruction;", "sm_90", ""},
	} {
		ptx := filepath.Join(t.TempDir(), "k.ptx")
		source := ".version 9.0\n.target " + test.arch + "\n.address_size 64\n.visible .entry k() {\n" + test.instruction + "\nret;\n}\n"
		if err := os.WriteFile(ptx, []byte(source), 0o666); err != nil {
			t.Fatal(err)
		}
		output, err := exec.CommandContext(t.Context(), toolkit.NVCC, "-cubin", "-arch="+test.arch, "-o", ptx+".cubin", ptx).CombinedOutput()
		hint := hintFor(string(output), toolkit)
		if err == nil || !strings.Contains(hint, test.want) || (hint == "") != (test.want == "") {
			t.Errorf("%s for %s: hint %q, want %q\n%s", test.instruction, test.arch, hint, test.want, output)
		}
	}
}

func TestHintNamespaceSpellings(t *testing.T) {
	for _, stderr := range []string{
		"t.cpp:(.text+0x32): undefined reference to `f(thrust::THRUST_200302_800_900_NS::device_ptr<int>)'",
		"t.cpp:(.text+0x52): undefined reference to `f(thrust::THRUST_200802_SM_800_900_NS::device_ptr<int>)'",
		"t.cpp:(.text+0xa6): undefined reference to `f(thrust::_V_300200_SM_800_900::device_ptr<int>)'",
		"ld.lld: error: undefined symbol: _Z1fN6thrust20_V_300200_SM_800_90010device_ptrIiEE",
	} {
		if hint := hintFor(stderr, nil); !strings.Contains(hint, "built for sm_80+sm_90 cannot") {
			t.Errorf("hint for %q = %q", stderr, hint)
		}
	}
}
