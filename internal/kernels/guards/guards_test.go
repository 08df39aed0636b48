package guards

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gogpu/gogpu/gencode"
)

func parseArchs(t *testing.T, list string) (archs []gencode.Arch) {
	t.Helper()
	for name := range strings.FieldsSeq(list) {
		arch, err := gencode.ParseArch("sm_" + name)
		if err != nil {
			t.Fatal(err)
		}
		archs = append(archs, arch)
	}
	return archs
}

func TestLikeliestFindsTheArchitectureWithABody(t *testing.T) {
	kernel := func(body string) string {
		return "#include \"lib/config.h\"\ntemplate <class T>\n__global__ void\nk(T *p) {\n" + body + "\n}\n"
	}
	guarded := func(condition string) string { return kernel("#if " + condition + "\n*p = 1;\n#endif") }
	const unrelated = "#if __CUDA_ARCH__ >= 1200\nint a;\nint b;\n#endif\n"
	for _, test := range []struct{ name, header, source, built, want string }{
		{"newer", "", guarded("__CUDA_ARCH__ >= 900"), "75 80", "sm_90"},
		{"older", "", guarded("defined(__CUDA_ARCH__) && (__CUDA_ARCH__ < 800) // old"), "90", "sm_75"},
		{"a range", "", guarded("__CUDA_ARCH__ > 800 && \\\n __CUDA_ARCH__ < 900"), "75", "sm_86"},
		{"a variant", "", guarded("defined __CUDA_ARCH_FEAT_SM120_ALL"), "120", "sm_120a"},
		{"a macro of the command line", "", guarded("__CUDA_ARCH__ == WANTED"), "75", "sm_100"},
		{"many signs", "", guarded(strings.Repeat("!", 64) + "(__CUDA_ARCH__ >= 900)"), "80", "sm_90"},
		{"an else", "", kernel("#if __CUDA_ARCH__ < 900\n__trap();\n#elif __CUDA_ARCH__ < 1000\n*p = 1;\n#endif"), "80", "sm_90"},
		{"a header's macro", "#define HOPPER 900L\n#if __CUDA_ARCH__ >= HOPPER\n#define MMA\n#endif\n" + unrelated, kernel("#ifdef MMA\n*p = 1;\n#endif"), "80", "sm_90"},
		{"a header's function", unrelated + "#ifdef __CUDA_ARCH_FEAT_SM90_ALL\nwork();\n#endif\n", kernel("run(p);"), "90", "sm_90a"},
		{"if constexpr", unrelated, kernel("if constexpr (__CUDA_ARCH__ >= 1000) *p = 1;"), "90", "sm_100"},
		{"NV_IF_TARGET", "", kernel("NV_IF_TARGET(NV_HAS_FEATURE_SM_90a, (*p = 1;))"), "80", "sm_90a"},
		{"an error", "#if __CUDA_ARCH__ < 800\n#error old\n#endif\n", guarded("__CUDA_ARCH__ < 900"), "90", "sm_80"},
		{"no guard", "/* #if __CUDA_ARCH__ > 800 */\n#endif\n#if\n", kernel(""), "80", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "lib")
			paths := []string{filepath.Join(dir, "k.cu"), filepath.Join(dir, "config.h")}
			if err := os.Mkdir(dir, 0o777); err != nil {
				t.Fatal(err)
			}
			for i, content := range []string{test.source, test.header} {
				if err := os.WriteFile(paths[i], []byte(content), 0o666); err != nil {
					t.Fatal(err)
				}
			}
			candidates := parseArchs(t, "75 80 86 90 90a 100 100a 120 120a")
			got, found := Read(paths, map[string]string{"WANTED": " 1000"}).Likeliest(parseArchs(t, test.built), candidates, []string{"k"})
			if found != (test.want != "") || found && got.String() != test.want {
				t.Errorf("got %s, %v; want %q", got, found, test.want)
			}
		})
	}
}
