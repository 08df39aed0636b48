package gobuild

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/gobuild/objcache"
	"github.com/gogpu/gogpu/internal/gosource"
	"github.com/gogpu/gogpu/internal/text"
)

// unit says where the headers of some sources are, given an environment.
func (set *sourceSet) unit(getenv func(string) string, sources ...string) objcache.Unit {
	line := cmdline.Parse(set.Flags.Value, set.from.Dir(), getenv)
	unit := objcache.Unit{Dir: line.Dir, Sources: slices.Clone(sources)}
	for _, list := range text.Distinct(line.Values(cmdline.IncludePath, cmdline.SystemInclude)) {
		unit.IncludeDirs = append(unit.IncludeDirs, cmdline.SplitList(list)...)
	}
	for _, variable := range []string{"CPATH", "CPLUS_INCLUDE_PATH"} {
		for _, dir := range filepath.SplitList(getenv(variable)) {
			unit.IncludeDirs = append(unit.IncludeDirs, cmp.Or(dir, "."))
		}
	}
	for _, list := range line.Values(cmdline.PreInclude) {
		for _, header := range cmdline.SplitList(list) {
			unit.Sources = append(unit.Sources, header)
			for _, dir := range unit.IncludeDirs {
				unit.Sources = append(unit.Sources, filepath.Join(dir, header))
			}
		}
	}
	return unit
}

func (t *task) unit() objcache.Unit {
	if t.source == "" {
		return objcache.Unit{Dir: t.set.from.Dir()}
	}
	return t.set.unit(os.Getenv, t.source)
}

// settings returns all that decides a task's output, other than its source files.
func (c *compiler) settings(t *task) []string {
	plan := c.plans[t.scope.Rule]
	settings := slices.Concat(plan.Args(), []string{t.source, string(t.scope.CallerArchs.Value)})
	// The wrapper proves PTX for the GPUs that depend on it, so these count even where the plan is the same.
	var served []string
	for _, service := range plan.Served {
		served = append(served, service.Target.Arch.String())
	}
	slices.Sort(served)
	settings = append(settings, slices.Compact(served)...)

	line := cmdline.Parse(t.flags, t.set.from.Dir(), os.Getenv)
	settings = append(settings, line.Words()...)
	if line.Has(cmdline.HostDebug, cmdline.DeviceDebug, cmdline.LineInfo) {
		settings = append(settings, line.Dir) // debug information names it
	}
	for _, name := range []string{"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "INCLUDES", "PTXAS_FLAGS", "CUDAFE_FLAGS"} {
		settings = append(settings, os.Getenv(name))
	}
	for _, input := range t.inputs {
		settings = append(settings, input.object.Sum)
		for _, lib := range input.set.Libs {
			settings = append(settings, cache.Identity(input.set.ownArchive(lib)))
		}
	}
	return append(settings, c.identity(cmp.Or(line.Value(cmdline.HostCompiler), os.Getenv("NVCC_CCBIN")))...)
}

// identity tells apart toolkits and host compilers, without starting either.
func (c *compiler) identity(ccbin string) []string {
	programs := []string{c.toolkit.NVCC, c.toolkit.PTXAS, filepath.Join(filepath.Dir(c.toolkit.NVCC), "nvcc.profile")}
	// nvcc looks in its own folder before PATH.
	for _, name := range []string{"gcc", "g++"} {
		programs = append(programs, name, filepath.Join(filepath.Dir(c.toolkit.NVCC), name), filepath.Join(ccbin, name))
	}
	identity := []string{c.toolkit.Release, c.toolkit.Root, ccbin}
	for _, program := range text.Distinct(append(programs, ccbin)) {
		if path, err := exec.LookPath(program); err == nil {
			program = path
		}
		identity = append(identity, lastingDigest(program))
	}
	return identity
}

// lastingDigest digests a compiler or a library. All files that cannot be read count as the same.
func lastingDigest(path string) string {
	digest, _ := cache.LastingDigest(path)
	return digest
}

// reword makes a compile's messages name the user's files: sources in place of
// their objects, and paths that lead there from the working folder.
func (t *task) reword(messages string) string {
	var names []string
	for _, input := range t.inputs {
		// The wrapper shortens a path that is below its working folder.
		names = append(names, input.object.Path, input.name(), gosource.Relative(t.set.from.Dir(), input.object.Path), input.name())
	}
	var reworded strings.Builder
	for line := range strings.Lines(strings.NewReplacer(names...).Replace(messages)) {
		if end := strings.IndexAny(line, "(:"); end > 0 && !filepath.IsAbs(line) && line[end+1:] != "" && '0' <= line[end+1] && line[end+1] <= '9' {
			if path := t.set.abs(line[:end]); fsutil.Exists(path) {
				line = display(path) + line[end:]
			}
		}
		reworded.WriteString(line)
	}
	return reworded.String()
}

// libraryDirs returns the folders that a source set's flags name with -L.
func (set *sourceSet) libraryDirs() []string {
	line := cmdline.Parse(set.Flags.Value, set.from.Dir(), noEnvironment)
	var dirs []string
	for _, list := range line.Values(cmdline.LibraryPath) {
		for _, dir := range cmdline.SplitList(list) {
			dirs = append(dirs, line.Resolve(dir))
		}
	}
	return dirs
}

// ownArchive returns the static library of that name in the source set's -L folders, or "".
func (set *sourceSet) ownArchive(lib string) string {
	for _, dir := range set.libraryDirs() {
		if path := filepath.Join(dir, "lib"+lib+".a"); fsutil.Exists(path) {
			return path
		}
	}
	return ""
}

func noEnvironment(string) string { return "" }
