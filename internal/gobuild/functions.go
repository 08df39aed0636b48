package gobuild

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/gobuild/binding"
	"github.com/gogpu/gogpu/internal/gocmd"
	"github.com/gogpu/gogpu/internal/gosource"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/manifest"
	"github.com/gogpu/gogpu/internal/nvcc"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// debugTasks returns the compiles that describe the kernels of an artifact with
// output = "go". See package binding.
func (c *compiler) debugTasks(a *artifact) []*task {
	if !a.hasFunctions() {
		return nil
	}
	tasks := c.compileTasks(a.sets[0])
	for _, t := range tasks {
		t.debug, t.extension = true, ".fatbin"
		t.flags = append(slices.Clone(t.set.Flags.Value), fmt.Sprint("-rdc=", t.set.RDC), "-G")
		if !t.set.parsedFlags(os.Getenv).Has(cmdline.DeviceDebug) {
			// -G defines this macro, and the source must see what the real compile sees.
			// A plain -U would come before nvcc's own -D, and so have no effect.
			t.flags = append(t.flags, "-Xcompiler=-Xpreprocessor,-U__CUDACC_DEBUG__")
		}
	}
	return tasks
}

// compileForDebugInfo runs nvcc itself, and not the wrapper. Nothing of the output is
// shipped, so it needs no verdict, and it needs a cubin where the plan has only PTX.
func (c *compiler) compileForDebugInfo(ctx context.Context, t *task, args []string, messages io.Writer) error {
	passes, err := nvcc.Passes(nvcc.Job{Fleet: c.fleet, Toolkit: c.toolkit, Dir: t.set.from.Dir(), Args: append(slices.Clip(args), "-fatbin")})
	if err != nil {
		return err
	}
	pairs := lists.Map(passes, func(pass gencode.Arch) gencode.Pair { return gencode.NewPair(gencode.SASS, pass) })
	// These options change no type, and some cannot go with -G. The real compile has shown the warnings.
	line := cmdline.Parse(args, t.set.from.Dir(), os.Getenv).
		Without(cmdline.LTO, cmdline.LineInfo, "ptxas-options", "Werror").WithoutArchs().WithPairs(pairs).With("-fatbin", "-w")
	temp, err := c.guard.TempDir()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, c.toolkit.NVCC, line.Words()...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = line.Dir, messages, messages
	cmd.Env = append(cmd.Environ(), "NVCC_PREPEND_FLAGS=", "NVCC_APPEND_FLAGS=", "TMPDIR="+temp, c.guard.Env())
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil {
		return problem.New("%s compiles, but not with -G, which gogpu needs to learn its kernels' parameters: %w", t.name(), err).
			Fix("move the kernel that fails to a file of its own, with output = \"fatbin\"")
	}
	return nil
}

// describeKernels completes the record of an artifact with output = "go".
func (c *compiler) describeKernels(a *artifact, debugTasks []*task) error {
	scope := debugTasks[0].scope
	a.record.Manifest = &manifest.Manifest{BuiltFor: manifest.Describe(scope.Targets), Partial: isPartial(c.fleet, scope)}
	symbols, err := kernelsIn(a.built)
	if err != nil {
		return err
	}
	if err := eachModule(a.built, func(module *fatbin.Module) error { return addToManifest(a.record.Manifest, module) }); err != nil {
		return err
	}
	var sources []binding.Source
	var described [][]byte
	for _, t := range debugTasks {
		cubins, err := cubinsIn(t.object.Path)
		if err != nil {
			return err
		}
		sources, described = append(sources, binding.Source{Name: t.source, Cubins: cubins}), append(described, cubins...)
	}
	if a.record.Kernels, err = binding.Read(described, symbols); err != nil {
		return fmt.Errorf("%s: %w", debugTasks[0].name(), err)
	}
	if len(a.record.Kernels) == 0 {
		return problem.New("%s has no __global__ function to make a Go function of", debugTasks[0].name()).
			Fix("instantiate any template, as in template __global__ void scale<float>(float *); or leave the file out of sources (%s)", a.sets[0].At)
	}
	shipped, err := cubinsIn(a.built)
	if err != nil {
		return err
	}
	if len(shipped) == 0 {
		shipped = described // it has only PTX, with the same variables
	}
	a.record.Variables, err = binding.ReadVariables(sources, shipped, c.isToolkitHeader)
	return err
}

func (c *compiler) isToolkitHeader(path string) bool {
	return filepath.IsAbs(path) && slices.ContainsFunc(append([]string{"/usr/include"}, c.toolkit.IncludeDirs...), func(dir string) bool {
		return fsutil.Within(fsutil.RealPath(dir), fsutil.RealPath(path))
	})
}

// warnOfTemplates names the kernel templates of the new artifacts that have given no function.
// Any source of the package may be the one that instantiates a header's template.
func (s *session) warnOfTemplates(g *glueFile) {
	instantiated := map[string]bool{}
	var paths []string
	for _, a := range g.artifacts {
		for _, kernel := range a.record.Kernels {
			template, _, _ := strings.Cut(kernel.Name, "<")
			instantiated[template] = true
		}
		if a.built == "" || !a.hasFunctions() {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(a.record.Sums)) {
			paths = append(paths, filepath.Join(fsutil.RealPath(filepath.Dir(a.path)), name))
		}
	}
	var unused []string
	for _, path := range text.Distinct(paths) {
		for _, template := range gosource.ReadSource(path).KernelTemplates() {
			if !instantiated[template] {
				unused = append(unused, fmt.Sprintf("%s (%s)", template, display(path)))
			}
		}
	}
	if len(unused) > 0 {
		text.Warn(s.console, problem.New("a template that nothing instantiates gets no Go function: %s", text.And(unused)).
			Fix("to call one, add a line like template __global__ void scale<float>(float *); to a source").Error())
	}
}

func kernelsIn(path string) (symbols []string, err error) {
	err = eachModule(path, func(module *fatbin.Module) error {
		kernels, err := module.Kernels()
		symbols = append(symbols, kernels...)
		return err
	})
	return symbols, err
}

func cubinsIn(path string) (cubins [][]byte, err error) {
	err = eachModule(path, func(module *fatbin.Module) error {
		for i, entry := range module.Entries {
			if entry.Kind != gencode.SASS {
				continue
			}
			cubin, err := module.Payload(i)
			if err != nil {
				return err
			}
			cubins = append(cubins, cubin)
		}
		return nil
	})
	return cubins, err
}

func eachModule(path string, visit func(*fatbin.Module) error) error {
	file, err := fatbin.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	for _, module := range file.Modules {
		if err := visit(module); err != nil {
			return err
		}
	}
	return nil
}

// adviseRequirement says what is left to do before new functions compile.
func (s *session) adviseRequirement(ctx context.Context, written []*artifact) {
	at := slices.IndexFunc(written, (*artifact).hasFunctions)
	if at >= 0 && !gocmd.Requires(ctx, filepath.Dir(written[at].path), binding.RuntimeModule) {
		text.Say(s.console, "the new functions import "+binding.RuntimePackage+`; run "go mod tidy" to add it to go.mod`)
	}
}
