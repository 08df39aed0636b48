package gobuild

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/gocmd"
	"github.com/gogpu/gogpu/internal/gosource"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// findToolkit gives the session its toolkit. For another processor, its library folders are that processor's.
func (s *session) findToolkit(ctx context.Context, f *fleet.Fleet) error {
	found, err := f.ToolkitSearch().Find(ctx)
	if err != nil {
		return err
	}
	s.toolkit = new(*found)
	if s.isCross() {
		s.toolkit.LibDirs, s.toolkit.StubsDir = nil, ""
		if dir := s.crossLibDir(f, found.LibDirs); dir != "" {
			s.toolkit.LibDirs, s.toolkit.StubsDir = []string{dir}, filepath.Join(dir, "stubs")
		}
	}
	return nil
}

func (s *session) isCross() bool { return s.env.Arch != s.env.HostArch }

// crossLibDir returns the folder with the CUDA runtime for GOARCH, or "". It passes
// over this machine's own folders, which gogpu env may have put into CGO_LDFLAGS.
func (s *session) crossLibDir(f *fleet.Fleet, native []string) string {
	var own gosource.Libraries
	flags, _ := gocmd.Split(s.env.LDFlags)
	own.AddFlags(flags...)
	// NVIDIA has one runtime for Arm servers and one for Jetsons.
	names := map[string][]string{"amd64": {"x86_64-linux"}, "arm64": {"sbsa-linux", "aarch64-linux"}}[s.env.Arch]
	if slices.ContainsFunc(f.Targets(), isJetson) {
		slices.Reverse(names)
	}
	for _, name := range names {
		own.Dirs = append(own.Dirs, filepath.Join(s.toolkit.Root, "targets", name, "lib"))
	}
	for _, dir := range own.Dirs {
		dir, err := filepath.Abs(dir)
		if err == nil && !slices.Contains(native, dir) && findArchive("cudart_static", dir) != "" {
			return dir
		}
	}
	return ""
}

// isJetson holds for Jetsons up to Orin, which have a CUDA runtime of their own. Thor and later take that of Arm servers.
func isJetson(target gencode.Target) bool {
	gpu := gencode.Target{Arch: target.Arch, Via: target.Via}
	return gpu.NeedsArm() && gpu.Arch.Capability < 90
}

// crossFlags returns what nvcc needs to make objects for GOARCH, or says what is missing for that.
func (c *compiler) crossFlags(ctx context.Context) ([]string, error) {
	processor := gnuProcessor(c.env.Arch)
	if c.env.OS != "linux" || c.isCross() && processor == "" {
		return nil, problem.New("cannot compile kernels for %s/%s: gogpu links them on Linux, for amd64 and arm64", c.env.OS, c.env.Arch).
			Fix(`set output = "go", whose kernels need no linking; or leave the cgo files out with a build tag or CGO_ENABLED=0`)
	}
	if !c.isCross() {
		return nil, nil
	}
	lack := problem.New("cannot link kernels for linux/%s", c.env.Arch)
	// nvcc hands host code to the compiler as C++, which a cross gcc knows only with its g++.
	machine, _ := exec.CommandContext(ctx, c.env.CC, "-dumpmachine").Output()
	if !strings.HasPrefix(string(machine), processor) || exec.CommandContext(ctx, c.env.CC, "-xc++", "-E", os.DevNull).Run() != nil {
		lack.Because("CC is %q, which is not one program that compiles C++ for %s", c.env.CC, processor).
			Fix("install a cross compiler, such as the package g++-%s-linux-gnu, and set CC=%s-linux-gnu-gcc", strings.ReplaceAll(processor, "_", "-"), processor)
	}
	if len(c.toolkit.LibDirs) == 0 {
		lack.Because("%s has no runtime for %s", c.toolkit, c.env.Arch).
			Fix("install NVIDIA's cross package for it (cuda-cross-aarch64 for a Jetson, cuda-cross-sbsa for a server), " +
				"or copy libcudart_static.a and libcudadevrt.a from such a machine and add -L with their folder to CGO_LDFLAGS")
	}
	if len(lack.Why) > 0 {
		return nil, lack.Fix(`instead of that, set output = "go", whose kernels need no linking`)
	}
	flags := []string{"-ccbin", c.env.CC, "-L" + c.toolkit.LibDirs[0]}
	// nvcc would look for its own files in the other processor's folder under targets. The
	// headers are the same for all processors, so it is sent to this machine's folder.
	for _, dir := range c.toolkit.IncludeDirs {
		if target := filepath.Dir(dir); filepath.Base(filepath.Dir(target)) == "targets" {
			return append(flags, "-target-dir", filepath.Base(target)), nil
		}
	}
	return flags, nil
}

func gnuProcessor(goarch string) string {
	return map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[goarch]
}

// cgoFlags returns what cgo files need to find the toolkit's headers.
func (s *session) cgoFlags() []string {
	if s.toolkit == nil {
		return nil
	}
	flags := prefixed("-I", s.toolkit.IncludeDirs)
	if s.line.Bool("trimpath") && len(flags) > 0 {
		flags = append(flags, "-ffile-prefix-map="+s.toolkit.Root+"="+trimmedToolkit)
	}
	return flags
}

// explainFailure follows a failed build with what the machine lacks for it. The
// compiler's own message names only the first header or library that it missed.
func (s *session) explainFailure(kernels []*kernelPackage) {
	var libs gosource.Libraries
	for _, pkg := range s.packages {
		libs.AddFlags(pkg.CgoLDFLAGS...)
	}
	for _, pkg := range kernels {
		for _, set := range pkg.linked {
			libs.AddKernel(set.from.Dir(), set.Kernel)
		}
	}
	var lack error
	switch {
	// A program or a test that falls back on the CPU may well have been built, and have failed by itself.
	case s.needsCgo != "" && s.line.Verb != gocmd.Run && s.line.Verb != gocmd.Test:
		lack = problem.New("the kernels of %s are linked through cgo, which is off for this build", s.needsCgo).
			Fix("set CGO_ENABLED=1%s", s.crossCC()).Fix(`set output = "go", whose kernels need no cgo`)
	case s.toolkit != nil:
		lack = libs.Check(s.toolkit)
	case s.noToolkit != nil && slices.ContainsFunc(libs.Names, func(name string) bool { return isCUDALibrary("-l" + name) }):
		lack = fmt.Errorf("this build uses CUDA, and got no toolkit's folders: %w", s.noToolkit)
	}
	if lack != nil {
		text.Say(s.console, lack.Error())
	}
}

func (s *session) crossCC() string {
	if processor := gnuProcessor(s.env.Arch); s.isCross() && processor != "" {
		return " and CC=" + processor + "-linux-gnu-gcc, a cross compiler"
	}
	return ""
}
