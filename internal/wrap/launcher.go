package wrap

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/config"
)

// launcherVariable names a compile cache, in the environment and in a CMake cache.
const launcherVariable = "GOGPU_LAUNCHER"

func isCompileCache(name string) bool {
	return name == string(config.Sccache) || name == string(config.Ccache)
}

// launch returns the process for a line: nvcc, behind the compile cache if there is one.
func (c *call) launch(line cmdline.Line, threads int) (process, error) {
	c.listOutputs(line)
	launcher, path := c.findLauncher(line)
	if launcher == config.Ccache {
		return c.behindCcache(path, line, threads)
	}
	if threads > 1 {
		line = line.With(fmt.Sprint("--threads=", threads))
	}
	nvcc, err := c.render(line)
	if launcher == config.Sccache {
		// It leaves --threads out of its keys.
		nvcc = nvcc.behind(path)
	}
	return nvcc, err
}

func (p process) behind(launcher string) process {
	return process{path: launcher, args: append([]string{p.path}, p.args...), env: p.env}
}

// findLauncher returns the cache for a line and its program, or nothing.
func (c *call) findLauncher(line cmdline.Line) (launcher config.Launcher, path string) {
	if line.Phase() != cmdline.Compile || len(line.Values(cmdline.Input)) != 1 || line.WritesNoCode() || probesCompiler(line) {
		return "", ""
	}
	if parentName() == string(config.Ccache) {
		// ccache stores this message and repeats it with every hit.
		c.warn("ccache runs outside gogpu, where it returns objects for an old fleet and skips verification\n" +
			`  fix: remove it there and set launcher = "ccache" under [build] in gpu.toml, or include gogpu's CMake module`)
		return "", ""
	}
	name, origin := c.chosenLauncher()
	if name == "" {
		return "", ""
	}
	if !isCompileCache(name) {
		c.warn(fmt.Sprintf("compiling without a cache: %q (%s) is neither sccache nor ccache", name, origin))
		return "", ""
	}
	path, err := exec.LookPath(name)
	if err != nil {
		c.warn(fmt.Sprintf("compiling without a cache: %s (%s) is not on PATH", name, origin))
		return "", ""
	}
	return config.Launcher(name), path
}

func (c *call) chosenLauncher() (name, origin string) {
	if name := os.Getenv(launcherVariable); name != "" {
		return name, launcherVariable
	}
	if set := c.Fleet.Config.Build.Launcher; set.Value != "" {
		return string(set.Value), set.At.String()
	}
	tree, _ := c.cmakeTree()
	entry, _ := tree.Entry(launcherVariable)
	return entry.Value, "CMake's compiler launcher"
}

// parentName is empty where there is no /proc.
func parentName() string {
	name, _ := os.ReadFile("/proc/" + strconv.Itoa(os.Getppid()) + "/comm")
	return strings.TrimSpace(string(name))
}

// behindCcache uses ccache's depend mode, which hashes the source and its headers.
// Its usual mode hashes the preprocessor's output for one architecture, and so
// misses edits to host code and to the code of the others.
func (c *call) behindCcache(ccache string, line cmdline.Line, threads int) (process, error) {
	if !line.Has(cmdline.DepsWithCompile, cmdline.OwnDepsWithCompile) {
		rules, err := c.guard.ScratchPath("ccache.d")
		if err != nil {
			return process{}, err
		}
		line = line.With("-MD", "-MF", rules)
	}
	nvcc, err := c.render(line)
	if err != nil {
		return process{}, err
	}
	// ccache does not read nvcc's variables. That keeps the thread count out of its key, and the rest must be put in.
	appended := nvcc.getenv("NVCC_APPEND_FLAGS")
	unseen := strings.Join([]string{nvcc.getenv("NVCC_PREPEND_FLAGS"), appended, nvcc.getenv("NVCC_CCBIN")}, "\n")
	if threads > 1 {
		nvcc.env = append(nvcc.env, fmt.Sprint("NVCC_APPEND_FLAGS=", appended, " --threads=", threads))
	}
	if slices.ContainsFunc([]string{"-optf", "-options-file", "-MD", "-MMD", "-MF", "-dependenc"}, func(option string) bool { return strings.Contains(unseen, option) }) {
		c.explain("compiling without ccache, which cannot follow the files that NVCC_PREPEND_FLAGS or NVCC_APPEND_FLAGS name")
		return nvcc, nil
	}
	nvcc.args = append(nvcc.args, "-DGOGPU_ENVIRONMENT=key"+cache.Key(unseen))
	nvcc.env = append(nvcc.env, "CCACHE_DIRECT=1", "CCACHE_DEPEND=1")
	return nvcc.behind(ccache), nil
}

// getenv returns a variable as the process will see it.
func (p process) getenv(name string) string {
	for _, entry := range p.env {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return os.Getenv(name)
}
