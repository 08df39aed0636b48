package compile

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/proc"
)

// launcherVariable names a compile cache, in the environment and in a CMake cache.
const launcherVariable = "GOGPU_LAUNCHER"

// A launcher is a compile cache with the path of its program. The zero value stands for none.
type launcher struct {
	name config.Launcher
	path string
}

// behindLauncher runs a line behind a compile cache. Whether a failure is the cache's
// own shows only in a run without it, and that run's messages are the ones to print.
func (r run) behindLauncher(ctx context.Context, line cmdline.Line, via launcher) error {
	held := proc.Hold(r.Stderr)
	holding := r
	holding.Stderr = held
	err := holding.leaveToNVCC(ctx, line, via, r.usefulThreads(line))
	isFinal := err == nil && fsutil.Exists(line.OutputPaths()[0])
	if err != nil && via.name == config.Ccache {
		// ccache hands the arguments to nvcc unchanged, so an error in the source is not its fault. sccache rewrites them.
		_, status := firstReport(held.String(), line.Phase())
		isFinal = status != 0
	}
	if isFinal || ctx.Err() != nil {
		held.Release()
		return err
	}
	if err := r.withoutLauncher(ctx, line); err != nil {
		return err
	}
	r.Warn(fmt.Sprintf("%s failed where nvcc works, so gogpu compiles without it; GOGPU_VERBOSE=1 shows its messages", via.name))
	r.Explain(fmt.Sprintf("%s (%v) said:\n%s", via.name, err, strings.TrimSpace(held.String())))
	return nil
}

// command returns what to run for a line, behind a launcher or without one.
func (r run) command(ctx context.Context, line cmdline.Line, via launcher, threads int) (nvcc proc.Command, err error) {
	threaded := line
	if threads > 1 {
		threaded = line.With(fmt.Sprint("--threads=", threads))
	}
	switch via.name {
	case config.Ccache:
		nvcc, err = r.renderForCcache(ctx, line, threads)
	case config.Sccache:
		// Its keys need no care: it runs nvcc's steps itself, and caches each by its own input.
		nvcc, err = r.render(r.withRevocableOutput(threaded))
	default:
		return r.render(threaded)
	}
	nvcc.Path, nvcc.Args = via.path, append([]string{nvcc.Path}, nvcc.Args...)
	return nvcc, err
}

// findLauncher returns the cache for a line, or none.
func (r Runner) findLauncher(line cmdline.Line) launcher {
	if !isCacheable(line) {
		return launcher{}
	}
	name, origin := r.chosenLauncher()
	if name == "" {
		return launcher{}
	}
	path, notFound := exec.LookPath(name)
	switch reason := r.beyondCache(config.Launcher(name), line); {
	case !buildtree.IsCompileCache(name):
		r.Warn(fmt.Sprintf("compiling without a cache: %q (%s) is neither sccache nor ccache", name, origin))
	case reason != "":
		r.Explain("compiling without " + name + ", which " + reason)
	case notFound != nil:
		r.Warn(fmt.Sprintf("compiling without a cache: %s (%s) is not on PATH", name, origin))
	default:
		return launcher{config.Launcher(name), path}
	}
	return launcher{}
}

// isCacheable reports a compile of one source into one ordinary file.
func isCacheable(line cmdline.Line) bool {
	outputs := line.OutputPaths()
	if line.Phase() != cmdline.Compile || len(line.Values(cmdline.Input)) != 1 || len(outputs) != 1 || buildtree.ProbesCompiler(line) {
		return false
	}
	info, err := os.Lstat(outputs[0])
	return err != nil || info.Mode().IsRegular()
}

// beyondCache says why a cache would not give exactly what nvcc gives, or returns "".
func (r Runner) beyondCache(cache config.Launcher, line cmdline.Line) string {
	asked, _ := line.Archs(r.Toolkit.Toolkit)
	variables := os.Getenv("NVCC_PREPEND_FLAGS") + os.Getenv("NVCC_APPEND_FLAGS")
	switch option := sideEffectOption(line); {
	case option != "":
		return "does not know the files that go with " + option
	case cache == config.Ccache && line.Has(cmdline.OwnDepsWithCompile):
		return "would miss an edit of a system header under -MMD"
	case cache == config.Ccache && mentions(variables, "-optf", "-options-file", "-MD", "-MF", "-dependenc", "-output-file", "-o "):
		return "cannot follow the files that NVCC_PREPEND_FLAGS or NVCC_APPEND_FLAGS name"
	case cache == config.Sccache && (line.Has(cmdline.LTO) || breaksSccache(asked.Pairs)):
		return "fails on LTO code and on several SASS images from one PTX"
	}
	return ""
}

// sideEffectOption returns an option of nvcc or its tools that reads or writes a further file, or "".
func sideEffectOption(line cmdline.Line) string {
	const ofNVCC = `keep save-temps time fdevice-time-trace odir output-directory objdir-as-tempdir objtemp apply-controls`
	const ofHostCompiler = `M Wp Wa save-temps coverage ftest-coverage fprofile fauto-profile gsplit-dwarf fstack-usage fdump fcallgraph-info
		fopt-info fsave-optimization-record ftime-trace aux-info fplugin specs fsanitize-ignorelist fsanitize-blacklist include imacros`
	forwarded := strings.FieldsFunc(strings.Join(line.Values(cmdline.CompilerFlags), " "), func(r rune) bool { return strings.ContainsRune(` ,"\`, r) })
	// An option that cmdline does not know may be forwarded to the host compiler too.
	for _, word := range append(line.OtherWords(), forwarded...) {
		if mayBeOneOf(word, ofHostCompiler) {
			return word
		}
	}
	if i := slices.IndexFunc(line.Words(), func(word string) bool { return word == "-" || mayBeOneOf(word, ofNVCC) }); i >= 0 {
		return line.Words()[i]
	}
	return ""
}

// mayBeOneOf reports one of the options, a longer option of its family, or an @file, which may hold any.
func mayBeOneOf(word, options string) bool {
	if !strings.HasPrefix(word, "-") {
		return strings.HasPrefix(word, "@")
	}
	return slices.ContainsFunc(strings.Fields(options), func(option string) bool {
		rest, found := strings.CutPrefix(strings.TrimLeft(word, "-"), option)
		return found && (rest == "" || option == "M" || strings.ContainsAny(rest[:1], "-=,"))
	})
}

func (r Runner) chosenLauncher() (name, origin string) {
	if name := os.Getenv(launcherVariable); name != "" {
		return name, launcherVariable
	}
	if set := r.Settings.Launcher; set.Value != "" {
		return string(set.Value), set.At.String()
	}
	return r.Tree().Value(launcherVariable), "CMake's compiler launcher"
}

func mentions(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
