package buildenv

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/ledger"
	"github.com/gogpu/gogpu/internal/templates"
	"github.com/gogpu/gogpu/toolchain"
)

// SCons, Bazel and "env -i" run the stand-in's nvcc without gogpu's variables. Its script
// gets them back, but --target cannot simply be written into it: a build tree that records
// the script's path would keep those targets in all its later builds.

// prelude returns the shell text that the stand-in's nvcc runs before gogpu.
func prelude(f *fleet.Fleet, toolkit *toolchain.Toolkit, options Options) string {
	script := fmt.Sprintf(templates.EmptiedEnvironment, shellquote.Join(settingsFolder()))
	if buildtree.BazelWorkspace(".") != "" {
		script += bazelPrelude(f, toolkit, options)
	} else if fsutil.Exists("SConstruct") {
		// The compiler's content is part of the key in SCons's CacheDir.
		script += planComment(f, toolkit, options)
	}
	return script + unlessSet(options.configVariable(), f.Config.Path)
}

// bazelPrelude is for Bazel's actions, which a server starts and a sandbox hides from their
// ancestors. It names the plan, so that the script and its path change with that. Both are
// part of each action's key, and so Bazel's caches hold nothing for another plan under it.
func bazelPrelude(f *fleet.Fleet, toolkit *toolchain.Toolkit, options Options) string {
	settings := append(options.overrides(f), Variable{config.PathVariable, f.Config.Path})
	if options.Ledger != "" {
		settings = append(settings, Variable{ledger.Variable, options.Ledger.Latest()})
	}
	return planComment(f, toolkit, options) + fmt.Sprintf("case $(pwd -P) in */execroot/*)\n%sesac\n", restoring(settings))
}

func planComment(f *fleet.Fleet, toolkit *toolchain.Toolkit, options Options) string {
	plan := ledger.NewStamp(f, buildtree.Compiler{NVCC: toolkit.NVCC}, options.Tree, "").Plan()
	return fmt.Sprintf("# For the plan %s %s.\n", plan.Fleet, plan.Toolkit)
}

// Publish offers the settings to this process's descendants until withdraw is called.
func (e *Environment) Publish(run ledger.Run) (withdraw func(), err error) {
	path := filepath.Join(settingsFolder(), processName())
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	name, value, _ := strings.Cut(run.Env(), "=")
	script := restoring(append(slices.Clone(e.overrides), Variable{name, value}, Variable{config.PathVariable, e.config}))
	return func() { _ = os.Remove(path) }, fsutil.WriteUnsynced(path, []byte(script))
}

// processName is this process's number and start time. The number alone is used again
// later, and by other machines and containers that share the cache.
func processName() string {
	stat, _ := os.ReadFile("/proc/self/stat")
	name := strconv.Itoa(os.Getpid())
	// The fields are counted after the program's name, which may hold spaces and brackets.
	const startTime = 19
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > startTime {
		name += "-" + fields[startTime]
	}
	return name
}

func settingsFolder() string {
	caches, _ := cache.Root() // installing the stand-in reports it
	return filepath.Join(caches, "exec", "running")
}

// restoring returns shell lines that set the given variables where they are unset. The lines
// also restore the user's own variables that change what gogpu builds.
func restoring(settings []Variable) string {
	caches, _ := cache.Root()
	settings = append(settings, Variable{"GOGPU_CACHE", caches})
	for _, name := range []string{fleet.TargetsVariable, fleet.CallerArchsVariable, launcherVariable} {
		settings = append(settings, Variable{name, os.Getenv(name)})
	}
	var script strings.Builder
	for _, setting := range settings {
		script.WriteString(unlessSet(setting.Name, setting.Value))
	}
	return script.String()
}

// unlessSet returns a shell line that gives a variable a default.
func unlessSet(name, value string) string {
	if value == "" {
		return ""
	}
	return fmt.Sprintf("[ -n \"$%s\" ] || export %[1]s=%s\n", name, shellquote.Join(value))
}
