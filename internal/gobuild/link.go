package gobuild

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/gocmd"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
)

// systemLibs are what nvcc's output and the static runtime need. Go links with
// the C compiler, which does not add them.
const systemLibs = "-lstdc++ -lm -ldl -lrt -lpthread"

// A program is the output of one run of Go's linker.
type program struct {
	spec *linkSpec
	call gocmd.LinkCall

	// importPaths names all its packages, the main one first, and packages are those with cgo.
	importPaths []string
	packages    []cgoPackage
}

func newProgram(spec *linkSpec, call gocmd.LinkCall) (*program, error) {
	paths, err := call.Packages()
	p := &program{spec: spec, call: call, importPaths: text.Distinct(paths)}
	for _, path := range p.importPaths {
		if pkg := spec.Packages[path]; pkg != nil {
			p.packages = append(p.packages, *pkg)
		}
	}
	return p, err
}

// objects returns the program's kernels. A source that serves two of its packages counts once.
func (p *program) objects() []linkedObject {
	var objects []linkedObject
	seen := map[string]bool{}
	for _, pkg := range p.packages {
		for _, object := range pkg.Objects {
			if !seen[object.Sum] {
				objects, seen[object.Sum] = append(objects, object), true
			}
		}
	}
	return objects
}

func (p *program) objectPaths() []string {
	return lists.Map(p.objects(), func(object linkedObject) string { return object.Path })
}

func (p *program) isArchive() bool { return p.call.Value("buildmode") == "c-archive" }

// command returns the linker's command line with the kernels and the toolkit in it.
func (p *program) command() (gocmd.LinkCall, error) {
	described, err := p.linkedManifest()
	call := slices.Insert(slices.Clone(p.call), 1, described...)
	hasNothingToAdd := len(p.packages) == 0 || len(p.spec.LibDirs)+len(p.objects()) == 0
	if err != nil || p.isArchive() || hasNothingToAdd {
		return call, err
	}
	if call, err = p.withoutSuperseded(call); err != nil {
		return nil, err
	}
	first, last := p.hostArguments()
	// The host linker gets -extld's words before the #cgo flags, and -extldflags
	// after them. Coming first, fresh objects win over an old archive named there.
	file := filepath.Join(p.call.WorkDir(), "gogpu.args")
	if err := os.WriteFile(file, responseFile(first), 0o600); err != nil {
		return nil, err
	}
	if call, err = call.Extend("extld", "@"+file); err != nil {
		return nil, err
	}
	if len(p.objects()) > 0 && call.Value("linkmode") == "" {
		call = slices.Insert(call, 1, "-linkmode=external")
	}
	return call.Extend("extldflags", last...)
}

// withoutSuperseded puts a script in front of the host linker that drops superseded
// objects. Go's linker takes them from the compiled packages, which gogpu does not change.
func (p *program) withoutSuperseded(call gocmd.LinkCall) (gocmd.LinkCall, error) {
	var patterns []string
	for _, pkg := range p.packages {
		for _, object := range pkg.Superseded {
			patterns = append(patterns, "'"+strings.ReplaceAll(object, "'", `'\''`)+"'")
		}
	}
	if len(patterns) == 0 {
		return call, nil
	}
	linker, err := gocmd.Split(cmp.Or(call.Value("extld"), "gcc"))
	if err != nil {
		return nil, err
	}
	path := filepath.Join(call.WorkDir(), "gogpu-link")
	script := fmt.Sprintf("#!/bin/sh\nfor word; do\nshift\ncase $word in %s) ;; *) set -- \"$@\" \"$word\" ;; esac\ndone\nexec %s \"$@\"\n",
		strings.Join(patterns, "|"), shellquote.Join(linker...))
	if err := os.WriteFile(path, []byte(script), 0o700); err != nil {
		return nil, err
	}
	quoted, err := gocmd.Join(path)
	return call.Set("extld", quoted), err
}

// extldflags are the user's own.
func (p *program) extldflags() []string {
	flags, _ := gocmd.Split(p.call.Value("extldflags"))
	return flags
}

// hostArguments returns what goes before and after the packages' own flags.
func (p *program) hostArguments() (first, last []string) {
	own := append(p.extldflags(), p.spec.LDFlags...)
	dirs := slices.Clone(p.spec.LibDirs)
	var libs []string
	for _, pkg := range p.packages {
		own, dirs = append(own, pkg.LDFlags...), append(dirs, pkg.LibDirs...)
		libs = append(libs, prefixed("-l", pkg.Libs)...)
	}
	dirs = text.Distinct(dirs)
	first = append(prefixed("-L", dirs), p.objectPaths()...)
	if objects := p.objects(); len(objects) > 0 {
		runtime := "-lcudart_static"
		if p.spec.SharedRuntime || slices.Contains(own, "-lcudart") || slices.Contains(libs, "-lcudart") {
			runtime = "-lcudart"
		}
		first = append(first, runtime)
		if slices.ContainsFunc(objects, func(o linkedObject) bool { return o.Source == "" }) {
			libs = append(libs, "-lcudadevrt")
		}
		last = slices.Concat(libs, []string{runtime}, strings.Fields(systemLibs))
	} else if findArchive("cudart_static", dirs...) != "" {
		// A package may call the runtime and leave the kernels to others. An archive that nothing calls adds nothing.
		last = []string{"-lcudart_static", "-ldl", "-lrt", "-lpthread"}
	}
	option := "-rpath"
	if p.spec.Portable {
		// It gets no run path, but the linker still has to find what its libraries need in turn.
		option = "-rpath-link"
	}
	for _, dir := range sharedLibraryDirs(dirs, slices.Concat(own, last)) {
		// --enable-new-dtags writes DT_RUNPATH, which LD_LIBRARY_PATH can override, and not DT_RPATH.
		last = append(last, "-Wl,--enable-new-dtags", "-Xlinker", option, "-Xlinker", dir)
	}
	// The stubs come last, and never into a run path: they only stand in for the driver at link time.
	if p.spec.StubsDir != "" {
		last = append(last, "-L"+p.spec.StubsDir)
	}
	return first, last
}

// prefixed returns an option, such as -L, for each of the values.
func prefixed(option string, values []string) []string {
	return lists.Map(values, func(value string) string { return option + value })
}

// sharedLibraryDirs returns the folders that hold a shared library which the flags name.
func sharedLibraryDirs(dirs, flags []string) []string {
	return lists.Filter(dirs, func(dir string) bool {
		return filepath.Base(dir) != "stubs" && slices.ContainsFunc(flags, func(flag string) bool {
			name, isLib := strings.CutPrefix(flag, "-l")
			return isLib && fsutil.Exists(filepath.Join(dir, "lib"+name+".so"))
		})
	})
}

// responseFile writes arguments as gcc and clang read them from an @file.
func responseFile(args []string) []byte {
	var content []byte
	escaper := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	for _, arg := range args {
		content = fmt.Appendf(content, "\"%s\"\n", escaper.Replace(arg))
	}
	return content
}

// finish completes and verifies the linker's output. That is still in the go
// command's temporary folder, so a failure leaves nothing behind or running.
func (p *program) finish(ctx context.Context) error {
	if paths := p.objectPaths(); p.isArchive() && len(paths) > 0 {
		if err := runAR(ctx, p.spec.AR, "", slices.Concat([]string{"qcsD", p.call.Value("o")}, paths)...); err != nil {
			return err
		}
	}
	if !p.spec.Checked {
		return nil
	}
	return p.check(ctx)
}

func runAR(ctx context.Context, ar []string, dir string, args ...string) error {
	cmd := exec.CommandContext(ctx, ar[0], slices.Concat(ar[1:], args)...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n  %s", ar[0], err, strings.TrimSpace(string(output)))
	}
	return nil
}
