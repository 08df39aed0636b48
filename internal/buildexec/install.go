package buildexec

import (
	"context"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/ledger"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// CheckModuleInstall is the last step of installing a tree with the CMake module, which CMake does without
// building it. It fails if a file of the manifest has code from a build for other targets, and does not serve the fleet.
// An empty manifest stands for all the tree's outputs. The tree stays as it is, since this may run as root.
func CheckModuleInstall(ctx context.Context, stamp string, where fleet.Search, manifest io.Reader) error {
	if ledger.OfExec().Build.ID != "" {
		return nil // "gogpu exec" judges the installed files itself
	}
	loaded, err := fleet.Load(ctx, fleet.Options{Search: where})
	if err != nil {
		text.Warn(os.Stderr, "the installed code was not checked: "+err.Error())
		return nil
	}
	listed, err := io.ReadAll(manifest)
	if err != nil || len(loaded.Declared) == 0 {
		return err
	}
	run := ledger.OfModule(stamp)
	run.Plan = run.Plan.For(loaded)
	s := search{fleet: loaded, parts: []ledger.Run{run}, builtIn: []string{run.Ledger.Root()}, entries: run.Ledger.Entries()}
	if s.installed = regularFiles(strings.Split(string(listed), "\n")); len(listed) == 0 {
		s.installed = regularFiles(slices.Collect(maps.Keys(s.entries)))
	}
	s.sources, s.kernelNames = sync.OnceValue(s.findSources), sync.OnceValue(s.findKernelNames)
	s.buildWords = func() string { return "" }
	s.learnModules(nil)
	// A third party's code is still that in the link of another plan.
	for _, entry := range s.entries {
		maps.Copy(s.known.origins, entry.Origins)
	}
	s.startChecker()
	defer s.checker.Close()
	for _, path := range slices.Sorted(maps.Keys(s.installed)) {
		made := s.traceModules(path, true)
		// The ledger lacks the outputs of external projects, and those from before "cmake --fresh".
		isUnrecorded := made.hasCode && made.isLinked && !made.byGogpu && s.isMostlyFromSources(path)
		if !made.isStale && !isUnrecorded {
			continue
		}
		result, serves, err := s.judge(ctx, path, true)
		if err != nil {
			return err
		}
		if !serves && result.FailsATarget() {
			s.outdated = append(s.outdated, path)
		}
	}
	if len(s.outdated) == 0 {
		return nil
	}
	text.Say(os.Stderr, problem.New("the installed code was built for other targets, and does not serve the fleet: %s", firstAndCount(s.outdated)).
		Fix("build the project for the fleet first, then install it again; or give the installation the build's GOGPU_TARGETS").
		Fix("if that build does not make the file again, build its target by name or from clean, or remove it from the build folder").Error())
	return check.ErrRefused
}

// installedFiles returns what CMake has installed since a command began. It gives each
// copy the date of its original, so only its own list tells that the copy is new.
func installedFiles(command []string, began time.Time) map[string]fs.FileInfo {
	folder, _ := foldersOf(command)
	staging := os.Getenv("DESTDIR")
	for _, word := range command {
		if value, ok := strings.CutPrefix(word, "DESTDIR="); ok {
			staging = value
		}
	}
	var paths []string
	manifests, _ := fs.Glob(os.DirFS(folder), "install_manifest*.txt")
	for _, name := range manifests {
		if list := filepath.Join(folder, name); cache.ChangedSince(list, began) {
			content, _ := os.ReadFile(list)
			for path := range strings.SplitSeq(string(content), "\n") {
				paths = append(paths, staging+path)
			}
		}
	}
	return regularFiles(slices.DeleteFunc(paths, func(path string) bool { return !cache.ChangedSince(path, began) }))
}

// regularFiles names each file by its real path.
func regularFiles(paths []string) map[string]fs.FileInfo {
	files := map[string]fs.FileInfo{}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			files[fsutil.RealPath(path)] = info
		}
	}
	return files
}
