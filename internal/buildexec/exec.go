// Package buildexec stands around a whole build. At the start it expires the outputs
// of other plans. At the end it judges the device code that the ledger does not
// vouch for, and prints one closing line. "gogpu exec" does that around any command,
// and the CMake module from the first and the last target of its tree. The Make
// snippet has only a start.
package buildexec

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/buildenv"
	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/compile/trace"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/ledger"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/proc"
	"github.com/gogpu/gogpu/internal/text"
)

// Run runs a build with gogpu in nvcc's place. If the command fails, the error is a [proc.Exit].
// A timeline of its steps goes to tracePath, unless that is empty.
func Run(ctx context.Context, options fleet.Options, tracePath string, command []string) error {
	folder, named := foldersOf(command)
	options.Search.Dir = projectOf(options.Search, named)
	loaded, err := fleet.Load(ctx, options)
	if err != nil {
		return cleanAnyway(ctx, command, err)
	}
	if len(options.Targets) > 0 {
		if err := loaded.RequireTargets(); err != nil {
			return err
		}
	}
	tree, _ := buildtree.FindTree(folder)
	book := ledger.OfProject(cmp.Or(loaded.Config.Path, fsutil.RealPath(folder)))
	env, cmd, err := inEnvironment(loaded, buildenv.Options{Tree: tree, Targets: options.Targets, Config: options.Search.Explicit, Ledger: book}, command)
	if err != nil {
		return cleanAnyway(ctx, command, err)
	}
	options.Search.Explicit = loaded.Config.Path
	if loaded, err = asCallsSeeIt(ctx, options, slices.Concat(cmd.Env, command)); err != nil {
		return err
	}
	plan := ledger.NewStamp(loaded, buildtree.Compiler{NVCC: env.NVCC}, tree, "").Plan()
	run, err := begin(ledger.Run{Plan: plan, Ledger: book}, loaded, fsutil.RealPath(folder), command)
	if err != nil {
		return problem.New("cannot record the build: %w", err).Fix("set GOGPU_CACHE to a writable folder")
	}
	defer run.End()
	began, err := run.Began()
	if err != nil {
		return err
	}
	cmd.Env = append(cmd.Env, run.Env())
	withdraw, err := env.Publish(run)
	if err != nil {
		return err
	}
	defer withdraw()
	ended := runTraced(ctx, cmd, tracePath)
	exit, exited := errors.AsType[proc.Exit](ended)
	if ranToItsEnd := exited && exit.Signal == 0; ended != nil && !ranToItsEnd {
		return ended
	}
	if _, err := run.Began(); err != nil {
		text.Warn(os.Stderr, problem.New("gogpu's cache was deleted or damaged during the build: %w", err).
			Because("only the calls that went through gogpu were verified").
			Fix("run gogpu verify on the outputs, and keep GOGPU_CACHE out of the folders that the build cleans").Error())
		return ended
	}
	if targets := run.Results().Override(); targets != "" {
		if loaded, err = asCallsSeeIt(ctx, options, append(cmd.Env, fleet.TargetsVariable+"="+targets)); err != nil {
			return cmp.Or(ended, err)
		}
	}
	s := searchAfter(run, command, ended == nil)
	s.fleet, s.began, s.installed, s.reportsIdleness = loaded, began, installedFiles(command, began), true
	return cmp.Or(ended, s.finish(ctx, os.Stderr, ended != nil))
}

// cleanAnyway runs a command that only cleans, which needs no fleet and no toolkit. For any other it returns the fault.
func cleanAnyway(ctx context.Context, command []string, fault error) error {
	if !onlyCleans(command) {
		return fault
	}
	text.Warn(os.Stderr, "cleaning without gogpu: "+fault.Error())
	return proc.PassThrough(ctx, proc.Attached(command[0], command[1:]...))
}

// runTraced writes the trace however the command ends. A fault in that does not fail the build.
func runTraced(ctx context.Context, cmd *exec.Cmd, path string) error {
	if path == "" {
		return proc.PassThrough(ctx, cmd)
	}
	steps, err := trace.Begin(path)
	if err != nil {
		return err
	}
	cmd.Env = append(cmd.Env, steps.Env())
	ended := proc.PassThrough(ctx, cmd)
	if err := steps.End(os.Stderr); err != nil {
		text.Warn(os.Stderr, err.Error())
	}
	return ended
}

// asCallsSeeIt loads the fleet under the NAME=value words of a build's environment and
// command, as in "make GOGPU_TARGETS=T4".
func asCallsSeeIt(ctx context.Context, options fleet.Options, words []string) (*fleet.Fleet, error) {
	values := map[string]string{}
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		values[name] = value
	}
	if targets := values[fleet.TargetsVariable]; targets != os.Getenv(fleet.TargetsVariable) && targets != "" {
		options.Targets = []string{targets}
	}
	loaded, err := fleet.Load(ctx, options)
	if mode := values[fleet.CallerArchsVariable]; err == nil && mode != "" {
		loaded.Config.Build.CallerArchs.Value = config.CallerArchs(mode)
	}
	return loaded, err
}

// begin expires what was built in or from the folder for another plan, and starts a run.
func begin(run ledger.Run, loaded *fleet.Fleet, folder string, command []string) (ledger.Run, error) {
	words := essentialWords(command)
	run.Build = ledger.Build{
		Folder: cache.Key(folder), Command: cache.Key(words...), Includes: cache.Key(withoutGoalAll(words)...), HasOwnTargets: loaded.Override() != "",
		Program: programOf(command), IgnoresDates: buildtree.IgnoresDates(command), OnlyAsks: onlyAsks(command),
	}
	run.Expire(func(entry ledger.Entry) bool {
		isInFolder := fsutil.Within(folder, entry.Path) || fsutil.Within(folder, entry.Via)
		return isInFolder || entry.Build.Folder == run.Build.Folder
	})
	return run.Begin()
}

// searchAfter returns the search that follows a command. Leftovers count only
// where it has built, so that a project can always be cleaned and configured.
func searchAfter(run ledger.Run, command []string, succeeded bool) *search {
	// The command may have made its folder.
	folder, _ := foldersOf(command)
	folder = fsutil.RealPath(folder)
	program := buildtree.ProgramName(command[0])
	s := &search{parts: run.Parts(), folders: []string{fsutil.RealPath("."), folder}, isByHand: runsCompilerByHand(command), goals: filesWanted(command, folder)}
	if workspace := buildtree.BazelWorkspace(folder); workspace != "" {
		// Bazel writes behind this link, also what it takes from a cache.
		s.folders = append(s.folders, fsutil.RealPath(filepath.Join(workspace, "bazel-bin")))
		s.keyedFolder = fsutil.RealPath(filepath.Join(workspace, "bazel-out"))
	}
	followed := lists.Map(s.parts[1:], func(part ledger.Run) string { return part.Ledger.Root() })
	s.folders = append(s.folders, followed...)
	_, inTree := buildtree.FindTree(folder)
	asksToBuild := slices.Contains(command, "--build") || slices.Contains(command, "compile")
	buildsTree := inTree && asksToBuild
	switch {
	case !succeeded || cleans(command):
	case slices.Contains([]string{"cmake", "ctest", "cpack", "meson"}, program) && !buildsTree:
		s.builtIn = followed
	default:
		s.builtIn = append([]string{folder}, followed...)
	}
	return s
}

func inEnvironment(loaded *fleet.Fleet, options buildenv.Options, command []string) (*buildenv.Environment, *exec.Cmd, error) {
	program := command[0]
	name := buildtree.ProgramName(program)
	if name == "cmake" && program != name && fsutil.Exists(program) {
		options.CMake, _ = filepath.Abs(program)
	}
	env, err := buildenv.New(loaded, options)
	if err == nil {
		err = env.Install()
	}
	if err != nil {
		return nil, nil, err
	}
	env.RenewArchs(options.Tree)
	// The command is looked up as a shell in the new environment would do it.
	isLookedUp := program == name || options.CMake != ""
	if standIn := env.Program(name); isLookedUp && fsutil.Exists(standIn) {
		program = standIn
	}
	cmd := proc.Attached(program, command[1:]...)
	cmd.Env = append(cmd.Environ(), env.Assignments()...)
	return env, cmd, nil
}

// projectOf returns the first named folder that has a gpu.toml in or above it, or "" for the working folder.
func projectOf(search fleet.Search, named []string) string {
	for _, search.Dir = range named {
		if found, err := fleet.FindConfig(search); err != nil || found.Path != "" {
			return search.Dir
		}
	}
	return ""
}
