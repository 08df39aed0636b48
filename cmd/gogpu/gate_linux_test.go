package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gogpu/gogpu/internal/testenv"
)

// A gateProject has one kernel, whose code is right for the H100 and may be wrong for the T4.
type gateProject struct {
	t           *testing.T
	dir, gogpu  string
	env         []string
	driver      string
	gencodeList []string
}

func (p gateProject) write(name, content string) {
	p.t.Helper()
	path := filepath.Join(p.dir, name)
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o666)); err != nil {
		p.t.Fatal(err)
	}
}

// declare writes gpu.toml. It keeps the caller's architectures, so gogpu cannot mend the fault.
func (p gateProject) declare(more string) {
	p.write("gpu.toml", fmt.Sprintf("driver = %q\ntarget = [{gpu = 'T4'}, {gpu = 'H100'}]\nbuild = {caller_archs = 'keep', local = false}\n%s", p.driver, more))
}

func (p gateProject) run(program string, args ...string) (status int, messages string) {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = p.dir, append(cmd.Environ(), p.env...)
	output, _ := cmd.CombinedOutput()
	return cmd.ProcessState.ExitCode(), string(output)
}

func (p gateProject) prepare(program string, args ...string) {
	p.t.Helper()
	if status, messages := p.run(program, args...); status != 0 {
		p.t.Fatalf("%s %q: status %d\n%s", program, args, status, messages)
	}
}

// prepareKernel gets the faulty kernel past gogpu once, under a rule that is then taken away.
func (p gateProject) prepareKernel(output string, command ...string) {
	kernel := fmt.Sprintf("kernel = [{sources = ['k.cu'], package = %[1]q, output = %[1]q, flags = ['%s']}]\n", output, strings.Join(p.gencodeList, "', '"))
	p.declare(kernel + "rule = [{kernels = ['k'], targets = ['H100']}]\n")
	p.prepare(p.gogpu, command...)
	p.declare(kernel)
}

func TestEveryRouteGivesOneAnswer(t *testing.T) {
	t.Parallel()
	nvcc, gogpu := testenv.NVCC(t, "12.9"), testenv.Gogpu(t)
	libraries := filepath.Join(testenv.Prefix(t, "cuda-12.9"), "lib")
	const h100, sound = "-gencode=arch=compute_90,code=sm_90", "__global__ void k(int *out) { *out = 1; }\n"
	for _, fault := range []struct {
		name, driver, forT4, source string
		errors                      string // at run time, or empty for sound code
	}{
		{"sound", "535", "-gencode=arch=compute_75,code=sm_75", sound, ""},
		{"no image", "535", "-gencode=arch=compute_80,code=sm_80", sound, "209|500"},
		{"PTX too new", "535", "-gencode=arch=compute_75,code=compute_75", sound, "222"},
		{"PTX does not compile", "580", "-gencode=arch=compute_75,code=compute_75",
			`__global__ void k(int *out) { asm("redux.sync.add.s32 %0, %0, 1;" : "+r"(*out)); }`, "218"},
		{"one kernel is missing", "535", "-gencode=arch=compute_75,code=sm_75",
			"#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900\n" + sound + "#endif\n__global__ void other(int *out) { *out = 2; }\n", "500"},
	} {
		t.Run(fault.name, func(t *testing.T) {
			t.Parallel()
			archs := []string{fault.forT4, h100}
			p := gateProject{t: t, dir: t.TempDir(), gogpu: gogpu, driver: fault.driver, gencodeList: archs,
				env: []string{"GOGPU_NVCC=" + nvcc, "GOGPU_CACHE=" + t.TempDir(), "XDG_DATA_HOME=" + t.TempDir(), "CUDA_VISIBLE_DEVICES=", "GOFLAGS=-buildvcs=false -ldflags=-w"}}
			p.write("k.cu", fault.source)
			p.write("go.mod", "module example.com/app\n\ngo 1.24\n")
			p.write("link/main.go", "package main\n\nimport \"C\"\n\nfunc main() {}\n")
			p.write("fatbin/main.go", "package main\n\nfunc main() {}\n")
			p.write("prebuilt/main.go", "package main\n\n// #cgo LDFLAGS: ${SRCDIR}/../k.o -L"+libraries+" -lcudart -lstdc++\nimport \"C\"\n\nfunc main() {}\n")
			p.prepare(nvcc, append(archs, "-c", "-Xcompiler=-fPIC", "k.cu")...)
			p.prepare(nvcc, append(archs, "-dc", "k.cu", "-o", "relocatable.o")...)

			refusal := regexp.MustCompile(`(?s)(load|work) on "T4".*at run time: error (` + fault.errors + `)`)
			// These routes meet a file that gogpu did not write, and leave it there.
			p.declare("")
			for _, command := range [][]string{{"verify", "--deep", "k.o"}, {"exec", "--", "cp", "k.o", "copy.o"}} {
				status, messages := p.run(gogpu, command...)
				if refused := status == 1 && refusal.MatchString(messages); refused != (fault.errors != "") || !refused && status != 0 {
					t.Errorf("%s: status %d; want error %q\n%s", command[0], status, fault.errors, messages)
				}
			}

			for _, route := range []struct {
				name    string
				prepare func()
				command []string
			}{
				{"compile", nil, append(archs, "-c", "k.cu")},
				{"device link", nil, append(archs, "-dlink", "relocatable.o")},
				{"nvcc link", nil, []string{"-shared", "k.o"}},
				{"gogpu link", nil, []string{"link", "g++", "-shared", "k.o"}},
				{"Go program", nil, []string{"build", "-C", "prebuilt"}},
				{"cached kernel", func() { p.prepareKernel("link", "build", "-C", "link", "-o", os.DevNull) }, []string{"build", "-C", "link"}},
				{"generated file", func() { p.prepareKernel("fatbin", "generate") }, []string{"build", "-C", "fatbin"}},
			} {
				if p.declare(""); route.prepare != nil {
					route.prepare()
				}
				output := filepath.Join(p.dir, route.name+".o")
				status, messages := p.run(gogpu, slices.Concat(route.command, []string{"-o", output})...)
				_, err := os.Stat(output)
				switch {
				case route.prepare != nil && strings.Contains(messages, "k.cu will not"):
					t.Errorf("%s: the kernel was compiled again, so this route was not taken\n%s", route.name, messages)
				case fault.errors == "" && (status != 0 || err != nil || messages != ""):
					t.Errorf("%s: status %d, output: %v; want a silent pass\n%s", route.name, status, err, messages)
				case fault.errors != "" && (status != 1 || err == nil || !refusal.MatchString(messages)):
					t.Errorf("%s: status %d, output left: %t; want a refusal with error %s\n%s", route.name, status, err == nil, fault.errors, messages)
				}
			}
		})
	}
}
