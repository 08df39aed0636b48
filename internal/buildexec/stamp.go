package buildexec

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/ledger"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/proc/guard"
	"github.com/gogpu/gogpu/internal/text"
)

// BeginModuleBuild is the first target of a tree with the CMake module.
func BeginModuleBuild(ctx context.Context, stamp string, where fleet.Search, compiler buildtree.Compiler) error {
	if _, _, err := updateStamp(ctx, stamp, where, compiler); err != nil {
		return err
	}
	return ledger.BeginModule(stamp)
}

// FinishModuleBuild is its last target. Below "gogpu exec", that ends the build instead.
func FinishModuleBuild(ctx context.Context, stamp string, where fleet.Search) error {
	if ledger.OfExec().Build.ID != "" {
		return nil
	}
	run := ledger.OfModule(stamp)
	began, err := run.Began()
	if err != nil {
		return problem.New("no build has begun in %s: %w", run.Ledger.Root(), err).Fix("build the target gogpu_stamp first")
	}
	loaded, err := fleet.Load(ctx, fleet.Options{Search: where})
	if err != nil {
		return err
	}
	s := search{fleet: loaded, parts: []ledger.Run{run}, began: began, builtIn: []string{run.Ledger.Root()}, isAwayFromUser: true}
	// The line goes with CMake's own progress, so that a clean build leaves stderr empty.
	return s.finish(ctx, os.Stdout, false)
}

// Stamp comes before a build that has no end at which gogpu runs, as with the Make snippet.
// So it looks for stale outputs now, and returns check.ErrRefused if it finds any.
func Stamp(ctx context.Context, stamp string, where fleet.Search, compiler buildtree.Compiler) error {
	isFirstBuild := !fsutil.Exists(stamp)
	run, loaded, err := updateStamp(ctx, stamp, where, compiler)
	isSnippets := filepath.Base(stamp) == ledger.SnippetStamp
	// A build that records nothing beside its stamp must depend on the stamp itself.
	recordsOutputs := isSnippets || fsutil.Exists(string(run.Ledger))
	if !recordsOutputs || loaded == nil {
		return err
	}
	run.Build = ledger.Build{}
	s := search{fleet: loaded, parts: []ledger.Run{run}, builtIn: []string{run.Ledger.Root()}, stamp: stamp, isFirstBuild: isFirstBuild}
	err = cmp.Or(s.run(ctx), err)
	// The search has entered the outputs that were renamed.
	run.Expire(isAny)
	if isSnippets {
		err = cmp.Or(err, listExpired(stamp+".expired", run.Ledger, s.due), markOverride(stamp+".override", loaded))
	}
	messages := os.Stderr
	// Versions 1 and 2 of the snippet, which name the stamp in full, discard its messages and its status.
	if isOldSnippet := isSnippets && filepath.IsAbs(stamp); isOldSnippet && len(s.stale) > 0 {
		if stream, ok := buildtree.MakesStderr(); ok {
			defer stream.Close()
			messages = stream
			defer text.Say(stream, problem.New("this version of gogpu.mk cannot stop make").Fix("run gogpu init").Error())
		}
	}
	return cmp.Or(s.report(messages, nil), err)
}

// listExpired names the outputs that are dated back or due, for the Make snippet, in both the
// ways that a rule may spell them. It leaves out a name in which make would see its own syntax.
func listExpired(list string, book ledger.Ledger, due []string) error {
	isPlain := regexp.MustCompile(`^[\pL\pN_./+@,-]+$`).MatchString
	var names []string
	for path, entry := range book.Entries() {
		info, err := os.Lstat(path)
		if isDatedBack := err == nil && entry.Digest != "" && ledger.IsDatedBack(info); isDatedBack || slices.Contains(due, path) {
			relative, _ := filepath.Rel(book.Root(), path)
			names = append(names, relative, path)
		}
	}
	if names = slices.DeleteFunc(names, func(name string) bool { return !isPlain(name) }); len(names) == 0 {
		guard.Discard(list)
		return nil
	}
	return fsutil.WriteUnsynced(list, []byte(strings.Join(names, "\n")))
}

// markOverride tells a later make, which may not find gogpu, that this build is for other targets than those of gpu.toml.
func markOverride(marker string, loaded *fleet.Fleet) error {
	if loaded.ReplacesDeclared() {
		return os.WriteFile(marker, nil, 0o666)
	}
	guard.Discard(marker)
	return nil
}

func isAny(ledger.Entry) bool { return true }

// updateStamp expires the outputs of other plans, and leaves the stamp untouched if nothing has changed.
func updateStamp(ctx context.Context, path string, where fleet.Search, compiler buildtree.Compiler) (ledger.Run, *fleet.Fleet, error) {
	loaded, err := fleet.Load(ctx, fleet.Options{Search: where})
	tree, _ := buildtree.FindTree(where.Dir)
	previous := ledger.ReadStamp(path)
	stamp := ledger.NewStamp(loaded, compiler, tree, previous)
	run := ledger.OfExec()
	run.Ledger, run.Plan = ledger.Beside(path), stamp.Plan()
	run.Announce()
	// Ninja has read the outputs' dates by now, and looks again only at the stamp's.
	if expired := run.Expire(isAny); expired || stamp != previous {
		err = cmp.Or(err, stamp.Write(path))
	}
	return run, loaded, err
}
