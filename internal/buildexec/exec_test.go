package buildexec

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/ledger"
)

func TestLeftoversCountOnlyAfterACommandThatBuilds(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{"tree/CMakeCache.txt": "CMAKE_HOME_DIRECTORY:INTERNAL=/src\n", "lib/Makefile": ""} {
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for command, folder := range map[string]string{
		"make": ".", "make clean all": ".", "make cleanroom": ".", "./build.sh": ".", "make -C lib": "lib",
		"cmake --build tree": "tree", "ninja -C tree": "tree",
		"make clean": "", "make clobber": "", "scons -Q -c": "", "make distclean -j 8 V=1": "", "make clean -C lib": "", "cmake --build tree --target clean": "",
		"cmake -B tree": "", "cmake -B new": "", "meson setup new": "", "cpack --config tree/CPackConfig.cmake": "",
		"sh -c cd tree && make": "tree", "sh -c cd lib && make": ".",
	} {
		var want []string
		if folder != "" {
			want = []string{fsutil.RealPath(folder)}
		}
		if got := searchAfter(ledger.Run{}, strings.Fields(command), true).builtIn; !slices.Equal(got, want) {
			t.Errorf("%s builds in %q, want %q", command, got, want)
		}
	}
	if got := searchAfter(ledger.Run{}, []string{"make"}, false).builtIn; got != nil {
		t.Errorf("a command that failed builds in %q", got)
	}
}

func TestEssentialWords(t *testing.T) {
	for command, want := range map[string]string{
		"/usr/bin/make -s -j8 GOGPU_TARGETS=T4": "make",
		"cmake --build b --parallel 4":          "cmake --build b",
		"make -n O=debug test":                  "make -n O=debug test",
	} {
		if got := strings.Join(essentialWords(strings.Fields(command)), " "); got != want {
			t.Errorf("%s gives %q, want %q", command, got, want)
		}
	}
}

func TestWithoutGoalAll(t *testing.T) {
	for command, want := range map[string]string{
		"make all": "make", "cmake --build b --target all": "cmake --build b", "cmake --build b --target app": "cmake --build b --target app",
	} {
		if got := strings.Join(withoutGoalAll(strings.Fields(command)), " "); got != want {
			t.Errorf("%s gives %q, want %q", command, got, want)
		}
	}
}

func TestRunsCompilerByHand(t *testing.T) {
	for command, want := range map[string]bool{
		"/opt/cuda/bin/nvcc|-c|k.cu": true, "sh|-c|nvcc -c k.cu": true, "bash|-ec|cd src && sccache nvcc -c k.cu": true,
		"make|NVCC=ccache nvcc -O2": false, "sh|-c|nvcc --version && make": false, "sh|build.sh": false,
	} {
		if got := runsCompilerByHand(strings.Split(command, "|")); got != want {
			t.Errorf("runsCompilerByHand(%s) = %t", command, got)
		}
	}
}

func TestProgramOf(t *testing.T) {
	for command, want := range map[string]string{
		"./build.sh|app": "build.sh", "env|V=1|/usr/bin/python3|tools/build.py": "build.py", "sh|-ec|cd src && make all": "make", "sh": "sh",
	} {
		if got := programOf(strings.Split(command, "|")); got != want {
			t.Errorf("programOf(%s) = %s", command, got)
		}
	}
}

func TestIsVendored(t *testing.T) {
	project := filepath.FromSlash("/home/external/app")
	for name, want := range map[string]bool{
		"k.o": false, "vendor.o": false, "src/vendors_list/k.o": false,
		"vendor/k.o": true, "src/Third-Party/x/k.a": true, "build/_deps/x/k.so": true,
	} {
		if got := isVendored(project, filepath.Join(project, name)); got != want {
			t.Errorf("isVendored(%s) = %t", name, got)
		}
	}
}
