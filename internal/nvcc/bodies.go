package nvcc

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/kernels"
	"github.com/gogpu/gogpu/internal/kernels/guards"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A kernel that is idle in every image may be meant so, or have its body under an architecture
// that was not built. One further pass tells which. That answer is kept in the output's comments, and
// the pass's code is thrown away.

// An idleModule is a module with its idle kernels, by their demangled names.
type idleModule struct {
	*fatbin.Module
	kernels map[string]fatbin.Body
	passes  []gencode.Arch

	// isDoubtful is set if a link, unless it is told the answer, would report the kernels as not checked.
	isDoubtful bool

	// bodies is the answer: the architecture under which each kernel has a body, if it has one.
	bodies kernels.Bodies
}

// lookForBodies tells the checker where the idle kernels of an output have bodies. It returns what it could not find out.
func (c *call) lookForBodies(ctx context.Context, r run, output string) (omissions []verdict.Omission) {
	sources := r.line.DeviceSources()
	if len(sources) == 0 || r.line.ReadsStdin() || c.Fleet.Config.Verify.EmptyKernels.Value == config.Allow {
		return nil
	}
	idle := r.idleModules(c.outputs.open(output))
	if len(idle) == 0 {
		return nil
	}
	isOnlyInput := len(r.line.Values(cmdline.Input)) == 1
	for _, path := range sources {
		line := r.line.Alone(path)
		source := c.readGuards(ctx, line, line.Resolve(path))
		var further map[string]fatbin.Body
		var arch gencode.Arch
		for _, module := range idle {
			if !isOnlyInput && !slices.ContainsFunc(module.identifiers(), source.Mentions) {
				continue
			}
			if chosen, isWorthIt := c.furtherPass(source, module, r.targets); isWorthIt && further == nil {
				if arch, further = chosen, c.bodiesUnder(ctx, line, chosen); further == nil {
					omissions = append(omissions, verdict.Omission{Reason: verdict.KernelsNotChecked, Fix: `empty_kernels = "allow" accepts that`,
						Detail: fmt.Sprintf("%s has kernels without a body, and does not compile for %s, where they may have one", path, arch)})
					break
				}
			}
			for name, body := range module.kernels {
				if kernels.IsBetter(further[name], body) {
					module.bodies[name] = arch
				}
			}
		}
	}
	// In a link with other inputs, a module that nothing was found for may not be from these sources at all.
	linksOtherInputs := r.line.Phase() >= cmdline.DeviceLink && len(sources) < len(r.line.Values(cmdline.Input))
	sawEverySource := len(omissions) == 0 && !linksOtherInputs
	c.recordBodies(output, slices.DeleteFunc(idle, func(m idleModule) bool { return len(m.bodies) == 0 && !sawEverySource }))
	return omissions
}

// recordBodies tells the checker the answers, and adds them to an output that is an ELF object.
func (c *call) recordBodies(output string, answered []idleModule) {
	var comments []string
	for _, module := range answered {
		c.checker.LearnBodies(module.Module, module.bodies)
		if module.isDoubtful || len(module.bodies) > 0 {
			fingerprint, _ := module.Fingerprint()
			comments = append(comments, module.bodies.Comments(fingerprint)...)
		}
	}
	if len(comments) == 0 || c.outputs.open(output).Format != fatbin.Object {
		return
	}
	// If this fails, a link that lacks the answer says so.
	object, _ := os.ReadFile(output)
	if commented := fatbin.WithComments(object, comments); commented != nil {
		c.outputs.close()
		_ = fsutil.WriteUnsynced(output, commented)
	}
}

// idleModules returns the modules of an output that have idle kernels.
// It leaves what cannot be read for the checker to report.
func (r run) idleModules(output *fatbin.File) (idle []idleModule) {
	if output == nil {
		return nil
	}
	modules := output.Modules
	if r.line.Phase() >= cmdline.DeviceLink {
		modules = nil
		for module := range r.ownModules(output) {
			modules = append(modules, module)
		}
	}
	for _, module := range modules {
		comparison, err := kernels.Compare(module)
		if err != nil || !comparison.HasIdle() {
			continue
		}
		found := idleModule{Module: module, kernels: comparison.Idle(), isDoubtful: len(comparison.Doubtful()) > 0, bodies: kernels.Bodies{}}
		for entry := range module.Entries {
			found.passes = append(found.passes, comparison.Pass(module, entry))
		}
		slices.SortFunc(found.passes, gencode.Arch.Compare)
		found.passes = slices.Compact(found.passes)
		idle = append(idle, found)
	}
	return idle
}

// identifiers returns the names of the kernels as their definitions spell them.
func (m idleModule) identifiers() (names []string) {
	for name := range m.kernels {
		bare := kernels.BareName(name)
		names = append(names, bare[strings.LastIndexByte(bare, ':')+1:])
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// furtherPass chooses the architecture of the further pass. A source that never tests its architecture is not worth one.
func (c *call) furtherPass(source *guards.Source, module idleModule, targets []gencode.Target) (arch gencode.Arch, isWorthIt bool) {
	// The "a" variant has all that the "f" variant has.
	candidates := slices.DeleteFunc(lists.Without(c.Toolkit.Archs, module.passes), func(arch gencode.Arch) bool { return arch.Variant == gencode.Family })
	if len(candidates) == 0 {
		return arch, false
	}
	remotest := candidates[len(candidates)-1]
	if remotest.Capability <= module.passes[len(module.passes)-1].Capability {
		remotest = candidates[0]
	}
	// A body under a target's own architecture gives the simplest fix.
	order := func(arch gencode.Arch) int {
		return min(0, slices.IndexFunc(targets, func(t gencode.Target) bool { return t.Arch.Capability == arch.Capability }))
	}
	slices.SortStableFunc(candidates, func(a, b gencode.Arch) int { return cmp.Compare(order(b), order(a)) })
	if arch, found := source.Likeliest(module.passes, candidates, module.identifiers()); found {
		return arch, true
	}
	// The guard may be of a kind that was not understood, or a function of the toolkit's may trap.
	traps := slices.ContainsFunc(slices.Collect(maps.Values(module.kernels)), func(body fatbin.Body) bool { return body&^fatbin.Prints != 0 })
	return remotest, traps || source.Mentions("__CUDA_ARCH")
}

// headersOf has nvcc list a source's headers, and returns those that are not the toolkit's or the C++ library's.
func (c *call) headersOf(ctx context.Context, line cmdline.Line, source string) []string {
	if content, _ := os.ReadFile(source); !strings.Contains(string(content), "include") && !line.Has(cmdline.PreInclude) {
		return nil
	}
	headers := c.runner().FilesRead(ctx, line)
	var toolkits string
	if i := slices.IndexFunc(headers, func(path string) bool { return filepath.Base(path) == "cuda_runtime.h" }); i >= 0 {
		toolkits = filepath.Dir(headers[i])
	}
	return slices.DeleteFunc(headers, func(path string) bool {
		isInToolkit := toolkits != "" && fsutil.Within(toolkits, path)
		return path == source || strings.Contains(path, "/include/c++/") || isInToolkit
	})
}

func (c *call) readGuards(ctx context.Context, line cmdline.Line, source string) *guards.Source {
	version := c.Toolkit.Version
	release := strconv.Itoa(1000*version.Major + 10*version.Minor)
	defines := map[string]string{"__CUDACC__": "1", "__NVCC__": "1", "__cplusplus": "201703", "__linux__": "1", "CUDART_VERSION": release, "CUDA_VERSION": release,
		"__CUDACC_VER_MAJOR__": strconv.Itoa(version.Major), "__CUDACC_VER_MINOR__": strconv.Itoa(version.Minor)}
	for _, definition := range line.Values(cmdline.Define) {
		name, value, _ := strings.Cut(definition, "=")
		defines[name] = " " + cmp.Or(value, "1")
	}
	return guards.Read(append([]string{source}, c.headersOf(ctx, line, source)...), defines)
}

// bodiesUnder compiles a line's source for one architecture, and returns nil if that fails.
func (c *call) bodiesUnder(ctx context.Context, line cmdline.Line, arch gencode.Arch) map[string]fatbin.Body {
	c.explain("compiling for " + arch.String() + " as well, to see whether kernels without a body have one there")
	object, err := c.guard.ScratchPath("further.o")
	further := line.With(gencode.NewPair(gencode.SASS, arch).Flag(), "-c", "-w", "-o", object)
	if err != nil || !c.runner().Succeeds(ctx, further) {
		return nil
	}
	file, err := fatbin.Open(object)
	if err != nil {
		return nil
	}
	defer file.Close()
	bodies := map[string]fatbin.Body{}
	for _, module := range file.Modules {
		for entry := range module.Entries {
			contents, _ := module.Contents(entry)
			for _, kernel := range contents.Kernels {
				bodies[kernels.Demangle(kernel.Name)] = kernel.Body
			}
		}
	}
	return bodies
}
