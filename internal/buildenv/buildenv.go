// Package buildenv is the environment in which any build finds gogpu in nvcc's place.
//
// Builds look for nvcc in three ways: by a variable that names it, on PATH, or
// under a toolkit's root, as $CUDA_HOME/bin/nvcc. For the last two, gogpu keeps a
// stand-in toolkit among the user's data. The stand-in's headers, libraries and tools are
// links into the real toolkit, and its nvcc is a script that runs gogpu:
//
//	gogpu-cuda/include -> /usr/local/cuda-12.9/include
//	gogpu-cuda/lib64   -> /usr/local/cuda-12.9/lib64
//	gogpu-cuda/bin/nvcc   exec gogpu launch /usr/local/cuda-12.9/bin/nvcc "$@"
//	gogpu-cuda/bin/cmake  the real cmake, which also includes gogpu's module when it configures
//	gogpu-cuda/bin/sccache  the real sccache, which runs inside gogpu when it is put before nvcc
//	gogpu-cuda/bin/ld     the real ld, which writes the real toolkit's folders into run paths
//
// The folder stays, and its path depends only on what it holds. So a build tree
// that has recorded the path keeps working outside this environment.
package buildenv

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/ledger"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/toolchain"
)

// A Variable is one setting of the environment.
type Variable struct{ Name, Value string }

// An Environment is the settings for one fleet and toolkit.
type Environment struct {
	Variables []Variable

	// Warnings say which settings are missing, and why.
	Warnings []string

	// NVCC is the real one of the build's toolkit.
	NVCC string

	// standIns begins with the stand-in for the build's toolkit. Any others are for
	// variables such as NVCC in which the user has named another toolkit.
	standIns []standIn

	config    string         // the path of gpu.toml
	archs     []gencode.Arch // what the targets run
	overrides []Variable     // what --target stands for
}

// Options say what an environment is for.
type Options struct {
	Tree buildtree.Tree

	// Targets are the words of --target, which also put the caller's architectures aside.
	Targets []string

	// CMake is the program that the stand-in runs; empty means the one on PATH.
	CMake string

	// Config is the value of --config.
	Config string

	// Ledger is the ledger of "gogpu exec", or empty.
	Ledger ledger.Ledger
}

// configVariable is for settings that outlast a command. Unless the user has named the
// gpu.toml, it is only the default there, and yields to that of any other project.
func (o Options) configVariable() string {
	if o.Config != "" || os.Getenv(config.PathVariable) != "" {
		return config.PathVariable
	}
	return config.DefaultPathVariable
}

// overrides returns the variables that --target stands for.
func (o Options) overrides(f *fleet.Fleet) []Variable {
	if len(o.Targets) == 0 {
		return nil
	}
	// A project that chooses architectures for each file has files that are not written for every GPU.
	mode := config.Replace
	if f.Config.Build.CallerArchs.Value == config.Trust {
		mode = config.Trust
	}
	return []Variable{
		{fleet.TargetsVariable, strings.Join(o.Targets, ",")},
		{fleet.CallerArchsVariable, cmp.Or(os.Getenv(fleet.CallerArchsVariable), string(mode))},
	}
}

// New works the environment out, and writes nothing.
func New(f *fleet.Fleet, options Options) (*Environment, error) {
	compilers, toolkit, err := compilersOf(f.ToolkitSearch(), options.Tree)
	if err != nil {
		return nil, err
	}
	// An outer environment's stand-in must not come in front of the real tools.
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return filepath.Base(filepath.Dir(dir)) == buildtree.StandInFolder
	})
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("cannot find the gogpu program: %w", err)
	}
	tools := standInTools{gogpu: self, cmake: options.CMake, path: path, prelude: prelude(f, toolkit, options)}
	e := &Environment{NVCC: toolkit.NVCC, config: f.Config.Path, overrides: options.overrides(f)}
	root := e.standInFor(toolkit, tools).root
	e.set(strings.Join(append([]string{e.Program("")}, path...), string(os.PathListSeparator)), "PATH")
	for _, compiler := range compilers {
		if compiler.toolkit == nil {
			e.set(os.Getenv(compiler.variable), compiler.variable)
		} else {
			e.set(compiler.runBy(e.standInFor(compiler.toolkit, tools).program("nvcc")), compiler.variable)
		}
	}
	e.set(root, "CUDA_HOME", "CUDA_PATH")
	if os.Getenv("CUDA_ROOT") != "" {
		// Kokkos prefers it to PATH. It is not set otherwise, since CMake warns of it.
		e.set(root, "CUDA_ROOT")
	}
	e.set(toolkit.Root, "CUDAToolkit_ROOT")
	if buildtree.IsUsers(buildtree.NVCCVariable) {
		e.set(toolkit.NVCC, buildtree.NVCCVariable)
	} else {
		e.give(buildtree.NVCCVariable, toolkit.NVCC)
	}
	e.set(launcherOf(compilers), launcherVariable)
	if options.Ledger != "" {
		// One build has one fleet, also where a dependency brings a gpu.toml of its own.
		e.set(f.Config.Path, config.PathVariable)
	} else {
		e.set(f.Config.Path, options.configVariable())
	}
	e.Variables = append(e.Variables, e.overrides...)
	e.tellFleet(f, toolkit.Toolkit, len(options.Targets) > 0)
	e.addFlags("CGO_CPPFLAGS", "-I", toolkit.IncludeDirs)
	e.addFlags("CGO_LDFLAGS", "-L", append(slices.Clone(toolkit.LibDirs), toolkit.StubsDir))
	return e, nil
}

func (e *Environment) standInFor(toolkit *toolchain.Toolkit, tools standInTools) standIn {
	s := newStandIn(toolkit, tools)
	if !slices.ContainsFunc(e.standIns, func(known standIn) bool { return known.root == s.root }) {
		e.standIns = append(e.standIns, s)
	}
	return s
}

// Keep leaves only the named variables, in that order.
func (e *Environment) Keep(names []string) error {
	var kept []Variable
	// GOGPU_CONFIG tells which file is in use, also where that is only the default.
	e.set(e.config, config.PathVariable)
	for _, name := range names {
		i := slices.IndexFunc(e.Variables, func(variable Variable) bool { return variable.Name == name })
		if i < 0 {
			return problem.New("gogpu does not set %q here", name).Fix(`run "gogpu env" to see what it sets`)
		}
		kept = append(kept, e.Variables[i])
	}
	e.Variables = kept
	return nil
}

// Install writes each stand-in toolkit that a variable names.
func (e *Environment) Install() error {
	for _, s := range e.standIns {
		if slices.ContainsFunc(e.Variables, s.isNamedBy) {
			if err := s.install(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Assignments returns the variables as NAME=value.
func (e *Environment) Assignments() []string {
	assignments := make([]string, len(e.Variables))
	for i, variable := range e.Variables {
		assignments[i] = variable.Name + "=" + variable.Value
	}
	return assignments
}

// Program returns the path of a program of the stand-in toolkit.
func (e *Environment) Program(name string) string { return e.standIns[0].program(name) }

func (e *Environment) set(value string, names ...string) {
	for _, name := range names {
		if value != "" {
			e.Variables = append(e.Variables, Variable{name, value})
		}
	}
}

// give sets a variable that the user might have set, and notes that the value is gogpu's.
// An empty value takes back what an outer environment gave.
func (e *Environment) give(name, value string) {
	if value != "" || os.Getenv(buildtree.GivenPrefix+name) != "" {
		e.Variables = append(e.Variables, Variable{name, value}, Variable{buildtree.GivenPrefix + name, value})
	}
}

// addFlags appends to a variable of the go command the folders that it lacks.
func (e *Environment) addFlags(name, option string, dirs []string) {
	flags := os.Getenv(name)
	for _, dir := range dirs {
		flag := option + dir
		if strings.ContainsAny(flag, " \t") {
			flag = `"` + flag + `"`
		}
		if dir != "" && !strings.Contains(flags+" ", flag+" ") {
			flags = strings.TrimSpace(flags + " " + flag)
		}
	}
	e.set(flags, name)
}

// WriteText prints the settings for a POSIX shell.
func (e *Environment) WriteText(w io.Writer) error {
	for _, variable := range e.Variables {
		if _, err := fmt.Fprintf(w, "export %s=%s\n", variable.Name, shellquote.Join(variable.Value)); err != nil {
			return err
		}
	}
	return nil
}

// WriteJSON prints the settings as one object.
func (e *Environment) WriteJSON(w io.Writer) error {
	object := map[string]string{}
	for _, variable := range e.Variables {
		object[variable.Name] = variable.Value
	}
	return text.WriteJSON(w, object)
}
