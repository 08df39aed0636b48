package gosource

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/gocmd"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/toolchain"
)

// Libraries are what a link asks for with -l, and where with -L it says to look.
type Libraries struct{ Names, Dirs []string }

// AddFlags takes in linker flags.
func (l *Libraries) AddFlags(flags ...string) {
	for i, flag := range flags {
		if (flag == "-l" || flag == "-L") && i+1 < len(flags) {
			flag += flags[i+1]
		}
		if name, ok := strings.CutPrefix(flag, "-l"); ok {
			l.Names = append(l.Names, name)
		} else if dir, ok := strings.CutPrefix(flag, "-L"); ok {
			l.Dirs = append(l.Dirs, dir)
		}
	}
}

// AddKernel takes in a [[kernel]] table of the gpu.toml in dir.
func (l *Libraries) AddKernel(dir string, kernel config.Kernel) {
	own := Libraries{Names: kernel.Libs}
	own.AddFlags(kernel.Flags.Value...)
	l.Names = append(l.Names, own.Names...)
	for _, folder := range own.Dirs {
		l.Dirs = append(l.Dirs, fsutil.Resolve(dir, folder))
	}
}

// ProjectLibraries returns the libraries of a project's [[kernel]] tables and
// #cgo lines under any build tags, and of the packages that it imports under the default ones.
// It downloads missing modules only if there is somewhere to report that.
func ProjectLibraries(ctx context.Context, cfg *config.Config, downloads io.Writer) Libraries {
	var libs Libraries
	for _, kernel := range cfg.Kernels {
		libs.AddKernel(cfg.Dir(), kernel)
	}
	isGoProject := len(cfg.Kernels) > 0 || fsutil.Exists(filepath.Join(cfg.Dir(), "go.mod"))
	if cfg.Path == "" || !isGoProject {
		return libs
	}
	directive := regexp.MustCompile(`(?m)^[/\s]*#cgo\s+([^:\n]*)LDFLAGS:(.*)`)
	otherSystem := regexp.MustCompile(`^((windows|darwin)\S*\s+)+$`)
	_ = Walk(cfg.Dir(), func(path string) {
		if filepath.Ext(path) != ".go" {
			return
		}
		content, _ := os.ReadFile(path)
		for _, match := range directive.FindAllStringSubmatch(string(content), -1) {
			if !otherSystem.MatchString(match[1]) {
				libs.AddFlags(strings.Fields(strings.ReplaceAll(match[2], "${SRCDIR}", filepath.Dir(path)))...)
			}
		}
	})
	// Without the go command or the dependencies, the project's own libraries are still worth having.
	imported, _ := gocmd.ListModule(ctx, cfg.Dir(), downloads)
	for _, pkg := range imported {
		libs.AddFlags(pkg.CgoLDFLAGS...)
		if !pkg.UsesCgo() || !pkg.Dependency() {
			continue
		}
		if own, err := config.ReadKernels(config.Nearest(pkg.Dir, pkg.Root())); err == nil {
			for _, kernel := range own.Kernels {
				libs.AddKernel(own.Dir(), kernel)
			}
		}
	}
	return libs
}

// Check reports NVIDIA's libraries that neither the toolkit nor the system has.
func (l Libraries) Check(toolkit *toolchain.Toolkit) error {
	l = Libraries{l.Names, slices.Clone(l.Dirs)}
	l.AddFlags(strings.Fields(os.Getenv("CGO_LDFLAGS"))...)
	multiarch, _ := filepath.Glob("/usr/lib/*-linux-gnu")
	missing := toolkit.MissingLibraries(l.Names,
		slices.Concat(l.Dirs, filepath.SplitList(os.Getenv("LIBRARY_PATH")), multiarch, []string{"/usr/local/lib", "/usr/lib64", "/usr/lib"})...)
	if len(missing) == 0 {
		return nil
	}
	for i := range missing {
		missing[i] = "-l" + missing[i]
	}
	lack := problem.New("this toolkit lacks %s", text.And(missing)).Because("the toolkit is %s", toolkit)
	if toolkit.Managed() {
		return lack.Fix("run gogpu toolkit install %s in this project", toolkit.Version)
	}
	return lack.Fix("install each library's development package for that toolkit, or add -L with its folder to CGO_LDFLAGS").
		Fix("run gogpu toolkit install, which includes them, and set GOGPU_NVCC to the nvcc that it prints")
}
