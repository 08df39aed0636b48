package nvcc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/proc"
	"github.com/gogpu/gogpu/toolchain"
)

// AsNVCC does what nvcc would do with the arguments, on the streams of this
// process, for the fleet that it finds.
func AsNVCC(ctx context.Context, args []string) error {
	return Launch(ctx, "", append([]string{"nvcc"}, args...))
}

// Launch is the wrapper in the form of a compiler launcher: command is an nvcc
// with its arguments, and that nvcc's toolkit is used.
func Launch(ctx context.Context, configPath string, command []string) error {
	dir, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("cannot find the working folder: %w", err)
	}
	compiler, args, err := buildtree.ParseCompiler(command)
	if err != nil {
		return err
	}
	explicit, args := TakeConfigFlag(args)
	line := cmdline.Parse(args, dir, os.Getenv)
	c := newCall(Job{Dir: dir, Args: args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
	search := fleet.Search{Explicit: cmp.Or(explicit, configPath), Dir: dir, Tree: c.findTree}
	if inputs := slices.Concat(line.DeviceSources(), line.Values(cmdline.Input)); len(inputs) > 0 {
		search.Source = line.Resolve(inputs[0])
	}
	identifies := buildtree.IdentifiesCompiler(line)
	if identifies {
		buildtree.RecordChosenArchs(line)
		defer c.reachLinks()()
	}
	if line.Phase() == cmdline.Query || buildtree.AsksForSettings(args) {
		return c.passThrough(ctx, search, compiler)
	}
	if err := cmp.Or(refuseOuterSccache(line), c.meetOuterCcache(line)); err != nil {
		return err
	}
	if c.hasOuterCcache {
		compiler.Cache = string(config.Ccache)
	}
	if c.Fleet, err = fleet.Load(ctx, fleet.Options{Search: search}); err != nil {
		if identifies {
			// The first real compile reports it, where CMake shows the message.
			return c.passThrough(ctx, search, compiler)
		}
		return err
	}
	if compiler.Cache != "" {
		c.Fleet.Config.Build.Launcher = config.Setting[config.Launcher]{
			Value: config.Launcher(compiler.Cache), At: config.Position{Variable: "the compiler's command"},
		}
	}
	if c.Toolkit, err = compiler.Toolkit(c.Fleet.ToolkitSearch(), c.tree()); err != nil {
		if !identifies {
			discardStale(line, line.OutputPaths())
		}
		return err
	}
	c.explainSetting()
	if !identifies {
		warning, err := c.tree().CheckToolkit(c.Toolkit)
		if err != nil {
			return err
		}
		if warning != nil && !buildtree.ProbesCompiler(line) {
			c.warn(warning.Error())
		}
	}
	return c.build(ctx, c.withoutGivenArchs(line))
}

// TakeConfigFlag removes gogpu's --config from the start of the arguments,
// where no value of an nvcc option can stand.
func TakeConfigFlag(args []string) (path string, rest []string) {
	if len(args) > 1 && args[0] == "--config" {
		return args[1], args[2:]
	}
	if len(args) > 0 {
		if path, ok := strings.CutPrefix(args[0], "--config="); ok {
			return path, args[1:]
		}
	}
	return "", args
}

// passThrough hands a query to the toolkit that the compiles will get. A faulty
// gpu.toml does not stop it.
func (c *call) passThrough(ctx context.Context, search fleet.Search, compiler buildtree.Compiler) error {
	// Only a choice among gogpu's own installs needs the fleet, and with it this machine's GPUs.
	required := toolchain.Search{Choose: func(installs []*toolchain.Toolkit) *toolchain.Toolkit {
		loaded, err := fleet.Load(ctx, fleet.Options{Search: search})
		if err != nil {
			return installs[0]
		}
		return loaded.ToolkitSearch().Choose(installs)
	}}
	if found, err := fleet.FindConfig(search); err == nil {
		required.Constraint = found.Build.Toolkit.Value
	}
	toolkit, err := compiler.Toolkit(required, c.tree())
	if err != nil {
		return err
	}
	if mustShowMessages := c.Stderr != os.Stderr; mustShowMessages || runtime.GOOS == "windows" {
		return runBeside(ctx, toolkit.NVCC, c.Job)
	}
	// nvcc replaces this process, so that not even a signal can tell the difference.
	err = syscall.Exec(toolkit.NVCC, append([]string{toolkit.NVCC}, c.Args...), os.Environ())
	return fmt.Errorf("cannot run %s: %w", toolkit.NVCC, err)
}

// runBeside runs a program with the job's arguments and streams, and looks at nothing that it writes.
func runBeside(ctx context.Context, program string, job Job) error {
	cmd := exec.CommandContext(ctx, program, job.Args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = job.Stdin, job.Stdout, job.Stderr
	err := cmd.Run()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return proc.ExitOf(failure.ProcessState)
	}
	return err
}

func (c *call) explainSetting() {
	if path := c.Fleet.Config.Path; path != "" {
		c.explain("using " + path)
	} else {
		c.explain("found no gpu.toml")
	}
	if override := c.Fleet.Override(); override != "" {
		c.explain("the targets come from " + override)
	}
	c.explain(fmt.Sprintf("using %s, found through %s", c.Toolkit, c.Toolkit.Source))
}
