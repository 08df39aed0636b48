package gobuild

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/gobuild/objcache"
	"github.com/gogpu/gogpu/internal/gosource"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
)

// unit says where the headers of some sources are, given an environment.
func (set *sourceSet) unit(getenv func(string) string, sources ...string) objcache.Unit {
	line := set.parsedFlags(getenv)
	unit := objcache.Unit{Dir: line.Dir, Sources: slices.Clone(sources)}
	unit.IncludeDirs = listItems(line, cmdline.IncludePath, cmdline.SystemInclude)
	for _, variable := range []string{"CPATH", "CPLUS_INCLUDE_PATH"} {
		for _, dir := range filepath.SplitList(getenv(variable)) {
			unit.IncludeDirs = append(unit.IncludeDirs, cmp.Or(dir, "."))
		}
	}
	for _, header := range listItems(line, cmdline.PreInclude) {
		unit.Sources = append(unit.Sources, header)
		for _, dir := range unit.IncludeDirs {
			unit.Sources = append(unit.Sources, filepath.Join(dir, header))
		}
	}
	return unit
}

// listItems returns the items of options that each take a list, such as -I a,b.
func listItems(line cmdline.Line, options ...cmdline.Option) []string {
	return slices.Concat(lists.Map(text.Distinct(line.Values(options...)), cmdline.SplitList)...)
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
	// The wrapper assembles the PTX as a test for each GPU that depends on it.
	// So another GPU calls for another compile, even where the flags are the same.
	served := lists.Map(plan.Served, func(service gencode.Service) string { return service.Target.Arch.String() })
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
			settings = append(settings, cache.Identity(findArchive(lib, input.set.libraryDirs()...)))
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
	// A compiler begins a message with a place such as k.cu(12) or k.cu:12.
	place := regexp.MustCompile(`(?m)^[^(:\n]+[(:]\d`)
	return place.ReplaceAllStringFunc(strings.NewReplacer(names...).Replace(messages), func(match string) string {
		end := strings.IndexAny(match, "(:")
		if path := t.set.abs(match[:end]); !filepath.IsAbs(match) && fsutil.Exists(path) {
			return display(path) + match[end:]
		}
		return match
	})
}

// libraryDirs returns the folders that a source set's flags name with -L.
func (set *sourceSet) libraryDirs() []string {
	line := set.parsedFlags(noEnvironment)
	return lists.Map(listItems(line, cmdline.LibraryPath), line.Resolve)
}

// findArchive returns the static library that -l would take from the folders, or "".
func findArchive(lib string, dirs ...string) string {
	for _, dir := range dirs {
		if path := filepath.Join(dir, "lib"+lib+".a"); fsutil.Exists(path) {
			return path
		}
	}
	return ""
}

func noEnvironment(string) string { return "" }
