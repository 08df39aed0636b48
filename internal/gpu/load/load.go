// Package load asks the local driver to load modules, and to find their kernels.
// It never launches one.
//
// The driver runs in a server process, for two reasons. A driver can hang or
// crash, and that must not take a build with it. And a CUDA context takes a good
// part of a second to make and hundreds of megabytes of the GPU, so the 64 compiles
// of "make -j64" must not each make one.
//
// All gogpu processes of one user and one environment share a server for each
// model of GPU. They find it by an abstract Unix socket whose name digests all that
// could change the driver's answer (probe.Result.Key). The first process to need a server
// binds that name and starts it (spawn.go). The server ends when its last client
// disconnects, so nothing outlives the build.
//
// The server tries one module at a time (protocol.go). If it dies, the client
// knows which module it had, reports that one as skipped, and the next client
// starts a new server. While the driver works, the server sends a pulse, by which
// each side learns that the other has died.
//
// Only an error that a program would meet too counts as a failure (classify.go).
// A busy or full GPU skips the check. Modules that passed are remembered by their
// digest, so an unchanged module is not loaded twice under one driver (cache.go).
package load

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/gogpu/gogpu/detect"
	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/gpu/probe"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A Checker loads modules on each model of GPU that a machine has. It is safe
// for concurrent use.
type Checker struct{ models []*model }

// A model stands for the GPUs of one name and capability, which load the same code.
type model struct {
	gpu    detect.GPU
	target gencode.Target
	cache  resultCache
	jit    jitSetting

	// Without a client, the obstacle says why.
	client   *client
	obstacle string
}

// Start returns at once. The driver starts in the background, so call it before
// the work that makes the modules.
func Start(m probe.Result) *Checker {
	if len(m.GPUs) == 0 {
		return &Checker{[]*model{{obstacle: cmp.Or(m.Reason, "no GPU")}}}
	}
	return &Checker{lists.Map(m.Targets(), func(target gencode.Target) *model {
		alike := lists.Filter(m.GPUs, func(gpu detect.GPU) bool { return m.Target(gpu) == target })
		return startModel(alike, target, m.Key)
	})}
}

func startModel(alike []detect.GPU, target gencode.Target, machineKey string) *model {
	m := &model{gpu: alike[0], target: target, jit: currentJITSetting()}
	// A context on an exclusive GPU would lock out the job that it is kept for.
	shared := slices.DeleteFunc(alike, func(gpu detect.GPU) bool { return gpu.Exclusive })
	key := cache.Key(machineKey, fmt.Sprint(target, target.CUDA, shared))
	m.cache = openResultCache(key)
	switch {
	case len(shared) == 0:
		m.obstacle = exclusiveReason
	case runtime.GOOS != "linux":
		m.obstacle = "the load check needs Linux"
	default:
		m.gpu, m.client = shared[0], newClient(key, shared)
		if _, hung := m.cache.recentHang(); !hung {
			go m.client.warmUp()
		}
	}
	return m
}

// Check returns one result for each model of GPU. A machine without any gets
// one result, skipped for the machine's reason.
func (c *Checker) Check(ctx context.Context, modules []*fatbin.Module) []Result {
	results := make([]Result, len(c.models))
	var running sync.WaitGroup
	for i, m := range c.models {
		running.Go(func() { results[i] = m.check(ctx, modules) })
	}
	running.Wait()
	return results
}

// Close lets go of the servers. It does not wait for the driver to shut down.
func (c *Checker) Close() {
	for _, m := range c.models {
		if m.client != nil {
			m.client.close()
		}
	}
}

func (m *model) check(ctx context.Context, modules []*fatbin.Module) Result {
	if m.client == nil {
		skipped := skip("%s", m.obstacle)
		return Result{GPU: m.gpu, ModuleLoad: skipped, Modules: slices.Repeat([]verdict.ModuleLoad{skipped}, len(modules))}
	}
	outcomes := make([]verdict.ModuleLoad, len(modules))
	// Trouble with the GPU would come again for each further module.
	var trouble *verdict.ModuleLoad
	if reason, hung := m.cache.recentHang(); hung {
		trouble = new(skip("%s", reason))
	}
	for i, module := range modules {
		digest, err := m.cache.digest(module.Reader())
		switch {
		case err != nil:
			outcomes[i] = skip("reading the module: %v", err)
		case m.cache.hasLoaded(digest):
			outcomes[i] = verdict.ModuleLoad{Status: verdict.LoadPassed}
		case trouble != nil:
			outcomes[i] = *trouble
		default:
			outcomes[i], trouble = m.load(ctx, module, digest)
		}
	}
	return summarize(m.gpu, outcomes)
}

// load returns the module's outcome, and that of all further modules if they need not be tried.
func (m *model) load(ctx context.Context, module *fatbin.Module, digest string) (outcome verdict.ModuleLoad, trouble *verdict.ModuleLoad) {
	predicted := gencode.Select(module.Images(), m.target)
	answer := m.client.load(ctx, module, kernelsOf(module, predicted))
	// A long compilation of PTX says nothing about the next module.
	compilesPTX := predicted.Fit == gencode.JIT || m.jit.forces
	if answer.Stage == startHung || answer.Stage == loadHung && !compilesPTX {
		m.cache.recordHang(answer.Reason)
	}
	if answer.Stage != finished {
		outcome = classifyStart(answer.Code, answer.Reason)
		return outcome, &outcome
	}
	outcome = classify(answer.Attempt, module)
	switch {
	case outcome.Status == verdict.LoadPassed:
		m.cache.recordLoaded(digest)
	case outcome.Status == verdict.LoadFailed && m.jit.rulesOut(predicted.Fit):
		outcome = m.jit.blame(outcome)
	case spoilsContext(answer.Code):
		trouble = new(skip("%s", outcome.Reason))
	}
	return outcome, trouble
}

// kernelsOf returns the kernels of the image that the verdict rests on. If the
// driver takes another image, which lacks one of them, asking for each shows it.
// A damaged image has none here, and the driver refuses it.
func kernelsOf(module *fatbin.Module, predicted gencode.Selection) []string {
	if predicted.Picked < 0 {
		return nil
	}
	contents, _ := module.Contents(predicted.Picked)
	return contents.KernelNames()
}
