package gobuild

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"

	"github.com/kballard/go-shellquote"
	"golang.org/x/sync/errgroup"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/gobuild/objcache"
	"github.com/gogpu/gogpu/internal/gocmd"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/nvcc"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// A compiler runs tasks for one fleet with one toolkit.
type compiler struct {
	*session
	fleet *fleet.Fleet
	plans map[*config.Rule]gencode.Plan
}

func (s *session) newCompiler(ctx context.Context, f *fleet.Fleet) (*compiler, error) {
	if err := f.RequireTargets(); err != nil {
		return nil, err
	}
	if runtime.GOOS != "linux" {
		return nil, problem.New("cannot compile kernels on %s: gogpu does that on Linux", runtime.GOOS).
			Fix("build or generate on Linux, or leave the cgo files out with a build tag or CGO_ENABLED=0")
	}
	if err := s.findToolkit(ctx, f); err != nil {
		return nil, err
	}
	return &compiler{session: s, fleet: f, plans: map[*config.Rule]gencode.Plan{}}, nil
}

// runAll runs the compiles in parallel, and then the device links and the debug
// tasks, which would only repeat the error of a failed compile.
func (c *compiler) runAll(ctx context.Context, tasks []*task) error {
	for _, t := range tasks {
		if _, known := c.plans[t.scope.Rule]; !known {
			plan, err := c.fleet.Plan(t.scope, c.toolkit.Toolkit, nil)
			if err != nil {
				return err
			}
			c.plans[t.scope.Rule] = plan
			text.Warn(c.console, plan.Warnings...)
		}
	}
	defer c.console.showProgress()()
	compiles := lists.Filter(tasks, func(t *task) bool { return t.source != "" && !t.debug })
	for _, round := range [][]*task{compiles, lists.Without(tasks, compiles)} {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(c.parallelism())
		for _, t := range round {
			group.Go(func() error { return c.run(ctx, t) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (c *compiler) parallelism() int {
	if jobs, err := strconv.Atoi(c.line.Value("p")); err == nil && jobs > 0 {
		return jobs
	}
	return runtime.GOMAXPROCS(0)
}

func (c *compiler) run(ctx context.Context, t *task) (err error) {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if c.line.Bool("n") {
		t.object.Path = fsutil.Stem(cmp.Or(t.source, "dlink")) + t.extension
		c.show(t, t.args(t.object.Path))
		return nil
	}
	t.object, err = c.cache.Do(ctx, objcache.Action{
		Unit:     t.unit(),
		Settings: c.settings(t),
		Force:    c.line.Bool("a"),
		Run: func() (string, []string, error) {
			t.compiled = true
			output, err := c.guard.ScratchPath("kernel" + t.extension)
			if err != nil {
				return "", nil, err
			}
			read, err := c.callNVCC(ctx, t, output)
			return output, read, err
		},
	})
	if !t.compiled && text.Verbose() {
		text.Say(c.console, t.name()+" is in the kernel cache")
	}
	return err
}

// args names the source relative to gpu.toml, which keeps the checkout's folder out of __FILE__.
func (t *task) args(output string) []string {
	args := slices.Clone(t.flags)
	for _, input := range t.inputs {
		args = append(args, input.object.Path)
	}
	if source := t.source; source != "" {
		if source[0] == '-' {
			source = "./" + source
		}
		args = append(args, source, "-MD", "-MF", output+".d")
	}
	return append(args, "-o", output)
}

// callNVCC returns the files that the compiler read.
func (c *compiler) callNVCC(ctx context.Context, t *task, output string) ([]string, error) {
	args := t.args(output)
	if c.line.Bool("x") {
		c.show(t, args)
	} else if c.line.Bool("v") && c.line.Verb != gocmd.Test {
		c.console.printf("%s\n", t.name())
	}
	finished := c.console.compiling(t.name())
	var messages bytes.Buffer
	job := nvcc.Job{
		Fleet: c.fleet, Toolkit: c.toolkit, Label: t.name(),
		Dir: t.set.from.Dir(), Args: args, Stdout: &messages, Stderr: &messages,
	}
	if t.scope.Rule != nil {
		job.LinkTargets = t.scope.Targets
	}
	var err error
	if t.debug {
		err = c.compileForDebugInfo(ctx, t, args, &messages)
	} else {
		err = nvcc.Compile(ctx, job)
	}
	finished()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	c.console.printf("%s", t.reword(messages.String()))
	if err != nil && t.set.advice != nil {
		text.Say(c.console, t.set.advice.Error())
	}
	if err != nil || t.source == "" {
		return nil, err
	}
	read, err := buildtree.ReadDepFile(output + ".d")
	// What gpu.toml decides is among the task's settings, so other edits to it cost nothing.
	return slices.DeleteFunc(read, func(path string) bool { return path == c.fleet.Config.Path || filepath.Ext(path) == ".toml" }), err
}

// show prints a task for -x and -n, as a command that does the same.
func (c *compiler) show(t *task, args []string) {
	if t.debug {
		c.console.printf("# %s is also compiled with -G, for its kernels' parameters\n", t.name())
		return
	}
	c.console.printf("cd %s\ngogpu %s\n", shellquote.Join(t.set.from.Dir()), shellquote.Join(args...))
}

// servesLocal reports whether a local GPU, which is best effort, has got code.
func (c *compiler) servesLocal(gpu gencode.Target) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.plans)), func(plan gencode.Plan) bool {
		return slices.ContainsFunc(plan.Served, func(service gencode.Service) bool {
			return service.Target.Local && config.SameGPU(service.Target, gpu)
		})
	})
}

// served returns the targets that a scope's code must load on.
func (c *compiler) served(scope fleet.Scope) []gencode.Target {
	return lists.Filter(scope.Targets, func(t gencode.Target) bool { return !t.Local || c.servesLocal(t) })
}

// needsSharedRuntime reports whether a target replaces the CUDA runtime with its own.
func (c *compiler) needsSharedRuntime() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.plans)), func(plan gencode.Plan) bool { return plan.SharedRuntime })
}
