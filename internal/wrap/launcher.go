package wrap

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/gencode"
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
	switch launcher, path := c.findLauncher(line); launcher {
	case config.Ccache:
		return c.behindCcache(path, line, threads)
	case config.Sccache:
		return c.behindSccache(path, line, threads)
	default:
		return c.render(withThreads(line, threads))
	}
}

func withThreads(line cmdline.Line, threads int) cmdline.Line {
	if threads > 1 {
		return line.With(fmt.Sprint("--threads=", threads))
	}
	return line
}

func (p process) behind(launcher string) process {
	return process{path: launcher, args: append([]string{p.path}, p.args...), env: p.env}
}

// findLauncher returns the cache for a line and its program, or nothing.
func (c *call) findLauncher(line cmdline.Line) (launcher config.Launcher, path string) {
	if !isCacheable(line) {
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

// isCacheable reports a compile of one source into one ordinary file.
func isCacheable(line cmdline.Line) bool {
	outputs := outputsOf(line)
	if line.Phase() != cmdline.Compile || len(line.Values(cmdline.Input)) != 1 || len(outputs) != 1 || probesCompiler(line) {
		return false
	}
	info, err := os.Lstat(outputs[0])
	return err != nil || info.Mode().IsRegular()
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
	if mentions(unseen, "-optf", "-options-file", "-MD", "-MMD", "-MF", "-dependenc") {
		c.explain("compiling without ccache, which cannot follow the files that NVCC_PREPEND_FLAGS or NVCC_APPEND_FLAGS name")
		return nvcc, nil
	}
	nvcc.args = append(nvcc.args, "-DGOGPU_ENVIRONMENT=key"+cache.Key(unseen))
	nvcc.env = append(nvcc.env, "CCACHE_DIRECT=1", "CCACHE_DEPEND=1")
	return nvcc.behind(ccache), nil
}

// behindSccache needs no care for its keys: sccache runs nvcc's steps itself, and
// caches each by its own input, without the thread count.
func (c *call) behindSccache(sccache string, line cmdline.Line, threads int) (process, error) {
	line = withThreads(line, threads)
	nvcc, err := c.render(line)
	if err != nil {
		return process{}, err
	}
	asked, _ := line.Archs(c.Toolkit.Toolkit)
	if line.Has(cmdline.LTO) || breaksSccache(asked.Pairs) {
		c.explain("compiling without sccache, which fails on LTO code and on several SASS images from one PTX")
		return nvcc, nil
	}
	const hostFlags cmdline.Option = "compiler-options"
	// These put the output's path into the object.
	if !mentions(strings.Join(slices.Concat(line.Values(hostFlags), nvcc.args), " "), "-coverage", "-fprofile", "-gsplit-dwarf") {
		nvcc, err = c.render(c.withRevocableOutput(line))
	}
	return nvcc.behind(sccache), err
}

// breaksSccache reports code whose steps sccache does not recognise, and leaves out.
func breaksSccache(pairs []gencode.Pair) bool {
	sassFrom := map[gencode.Arch]gencode.Arch{}
	for _, pair := range pairs {
		other, taken := sassFrom[pair.Virtual]
		if pair.Kind == gencode.LTO || pair.Kind == gencode.SASS && taken && other != pair.Arch {
			return true
		}
		if pair.Kind == gencode.SASS {
			sassFrom[pair.Virtual] = pair.Arch
		}
	}
	return false
}

// withRevocableOutput names the output through a link that ends with this call.
// sccache's server finishes a compile whose client was killed, and would leave
// an object that nobody verified.
func (c *call) withRevocableOutput(line cmdline.Line) cmdline.Line {
	output := line.Outputs()[0]
	folder, name := filepath.Split(line.Resolve(output))
	link, err := c.guard.ScratchPath("output")
	if err != nil || os.Symlink(folder, link) != nil {
		return line
	}
	if line.Has(cmdline.DepsWithCompile, cmdline.OwnDepsWithCompile) && !line.Has(cmdline.DepTarget) {
		line = line.With("-MT", output)
	}
	return line.Without(cmdline.OutputFile, cmdline.OutputDir).With("-o", filepath.Join(link, name))
}

func mentions(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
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
