package buildexec

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/ledger"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A search compares the files of a build with its ledgers, and judges the device
// code that these do not vouch for. It changes none of the files.
//
// A new file is one that was written during the build, as by a link with g++. It
// is judged like any output. A leftover is a file that the build has taken as up
// to date, or does not make at all; leftovers.go tells which of those count.
type search struct {
	fleet *fleet.Fleet

	// parts are the run under each of its ledgers, its own first.
	parts []ledger.Run

	// began is zero when the search comes before the build, as in the Make snippet.
	began time.Time

	// folders are searched for new files, and builtIn for leftovers too.
	folders, builtIn []string

	// stamp is the Make snippet's. isFirstBuild tells that the snippet has not run here before.
	stamp        string
	isFirstBuild bool

	// goals are the files that the command has asked make for.
	goals []string

	// isByHand marks a command that runs the compiler itself. The folder's other files are not its outputs.
	isByHand bool

	// ranSCons tells that the command has run SCons, whatever it is called itself.
	ranSCons bool

	// isAwayFromUser tells that the working folder is the build's own, so a command for the user needs full paths.
	isAwayFromUser bool

	// reportsIdleness asks for a closing line even if nothing was built.
	reportsIdleness bool

	// installed are the files that the build has installed, with whatever date and in whatever folder.
	installed map[string]fs.FileInfo

	// keyedFolder holds the outputs of a build system that makes each again, when it is wanted, for a new plan.
	keyedFolder string

	// linked holds the outputs that lie behind symbolic links, each with its path through the link.
	linked map[string]string

	// unsearched are the links behind which the search gave up.
	unsearched []string

	// These are read only when a file needs them.
	sources     func() map[string][]string
	kernelNames func() map[string]bool
	buildWords  func() string

	found   map[string]fs.FileInfo
	entries map[string]ledger.Entry
	known   modules

	// link holds for every link of the build: the libraries that it has made or installed are the project's.
	link check.Link

	checker *check.Checker
	result  *verdict.Result // of the file that was judged last

	// current are the outputs that the ledgers vouch for.
	current []string

	// hasProduct tells that this command has made something for the fleet that is more than an object.
	hasProduct bool

	// These new files have failed. gogpu has compiled their code for other targets,
	// gogpu fit has made them for other targets, or their code has gone around gogpu.
	outdated, fitted, bypassed []string

	leftovers
}

func (s *search) run(ctx context.Context) error {
	s.entries = map[string]ledger.Entry{}
	for _, part := range s.parts {
		maps.Copy(s.entries, part.Ledger.Entries())
	}
	s.sources, s.kernelNames = sync.OnceValue(s.findSources), sync.OnceValue(s.findKernelNames)
	files := s.files()
	s.found = files
	s.learnModules(files)
	for _, info := range files {
		// SCons writes its database even if it has nothing to do.
		if strings.HasPrefix(info.Name(), ".sconsign") && s.isNew(info) {
			s.ranSCons = true
		}
	}
	s.startChecker()
	defer s.checker.Close()
	// Leftovers come last, since what the build has made tells which of them it no longer wants.
	earlier := map[string]bool{} // whether each is unchanged
	for _, path := range slices.Sorted(maps.Keys(files)) {
		info, entry := files[path], s.entries[path]
		wasWritten := entry.Version != ledger.VersionOf(info) && s.isNew(info)
		switch unchanged := isUnchanged(entry, info); {
		case unchanged && s.isCurrent(entry) && !s.isExpired(entry, info):
			s.keep(entry)
		case wasWritten || s.installed[path] != nil || s.isStaleCopy(path, info, unchanged):
			if err := s.examineNew(ctx, path, info); err != nil {
				return err
			}
		case s.mayBeLeftover(path, info):
			earlier[path] = unchanged
		}
	}
	for _, path := range slices.Sorted(maps.Keys(earlier)) {
		if err := s.examineLeftover(ctx, path, files[path], earlier[path]); err != nil {
			return err
		}
	}
	s.parts[0].Ledger.Compact()
	return nil
}

// isExpired reports an output that was dated back, and must be made again. Bazel goes
// by content, and so leaves the old date on an output that suits the plan once more.
func (s *search) isExpired(entry ledger.Entry, info fs.FileInfo) bool {
	if !ledger.IsDatedBack(info) {
		return false
	}
	return !s.isKeyed(entry.Path) || !entry.IsExact()
}

// keep notes a file that the ledgers vouch for.
func (s *search) keep(entry ledger.Entry) {
	if entry.Built && !isObject(entry.Path) && s.parts[0].Build.Repeats(entry.Build) {
		s.hasProduct = true
	}
	hasOwnCode := entry.Digest != "" || entry.Input != ""
	isOfBuild := s.runsBazel() || s.builtFolderOf(entry.Path) != ""
	if hasOwnCode && isOfBuild && len(s.builtIn) > 0 {
		s.current = append(s.current, entry.Path)
	}
}

func (s *search) startChecker() {
	dir := fsutil.RealPath(".")
	s.link = check.Link{Dir: dir, ShownFrom: dir, ProjectDirs: slices.AppendSeq(s.searched(), maps.Keys(s.installed))}
	s.link.ProjectDirs = slices.AppendSeq(s.link.ProjectDirs, maps.Keys(s.linked))
	s.checker = check.New(s.fleet, nil, func(result *verdict.Result) { s.result = result })
}

func (s *search) searched() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.folders, s.builtIn))))
}

// files returns those in the build's folders, and the outputs that it has written elsewhere.
func (s *search) files() map[string]fs.FileInfo {
	files := map[string]fs.FileInfo{}
	maps.Copy(files, s.installed)
	var links []string
	for _, folder := range s.searched() {
		for path, info := range buildtree.Files(folder, s.isUnderOtherSnippet) {
			if info.Mode().IsRegular() {
				files[path] = info
			} else {
				links = append(links, path)
			}
		}
	}
	s.buildWords = sync.OnceValue(func() string { return buildWords(files) })
	s.followLinks(links, files)
	for path, entry := range s.entries {
		isOfBuild := entry.Build.Folder == s.parts[0].Build.Folder && !s.isUnderOtherSnippet(filepath.Dir(path))
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() || !isOfBuild {
			continue
		}
		// An output may have become a link. It counts under its own name unless it leads to another output.
		if behind := fsutil.RealPath(path); behind == path || !s.entries[behind].Built {
			files[path] = info
		}
	}
	return files
}

// isUnderOtherSnippet reports a subfolder whose own Make snippet has yet to expire its outputs.
func (s *search) isUnderOtherSnippet(dir string) bool {
	root := s.parts[0].Ledger.Root()
	for ; s.began.IsZero() && dir != root && fsutil.Within(root, dir); dir = filepath.Dir(dir) {
		if fsutil.Exists(filepath.Join(dir, ledger.SnippetStamp)) {
			return true
		}
	}
	return false
}

// partOf returns the part of the run whose ledger is nearest to a file.
func (s *search) partOf(path string) ledger.Run {
	nearest := s.parts[0]
	for _, part := range s.parts[1:] {
		if fsutil.Within(part.Ledger.Root(), s.nameOf(path)) {
			nearest = part
		}
	}
	return nearest
}

func (s *search) isOfThisRun(entry ledger.Entry) bool {
	return !s.began.IsZero() && entry.Build.ID == s.parts[0].Build.ID
}

func (s *search) isCurrent(entry ledger.Entry) bool {
	return s.isOfThisRun(entry) || entry.Plan.Fleet == s.partOf(entry.Path).Plan.Fleet
}

func isUnchanged(entry ledger.Entry, info fs.FileInfo) bool {
	if entry.Version.Size != info.Size() {
		return false
	}
	// It would be slow to read every file that gogpu has dated back, and such a file is never taken as current.
	wasExpired := entry.Digest != "" && ledger.IsDatedBack(info)
	return entry.Version == ledger.VersionOf(info) || wasExpired || entry.IsExact()
}

// isNew is false for a file that is dated in the future, which would be new to every build.
func (s *search) isNew(info fs.FileInfo) bool {
	const clockSkew = 5 * time.Minute // of a file server
	return !s.began.IsZero() && !info.ModTime().Before(s.began) && time.Until(info.ModTime()) < clockSkew
}

func (s *search) examineNew(ctx context.Context, path string, info fs.FileInfo) error {
	if renamed, from := s.renamed(path, info); from != "" && s.isOfThisRun(renamed) {
		s.record(renamed)
		return nil
	}
	result, serves, err := s.judge(ctx, path, true)
	if err != nil {
		return err
	}
	part := s.partOf(path)
	if result == nil {
		// No build links a program without device code again for a new fleet. Its entry has the search judge its libraries then.
		if s.traceModules(path, false).isLinked {
			s.record(ledger.Entry{Path: path, Version: ledger.VersionOf(info), Built: true, Derived: true, Build: part.Build, Plan: part.Plan.For(s.fleet)})
		}
		return nil
	}
	made := s.traceModules(path, true)
	if !serves && s.isExcusedLibrary(path, result) {
		part.Warn(os.Stderr, verdict.NewWarning(verdict.LibraryGap, "%s does not serve every target, which allow_partial allows", result.Path))
		s.record(ledger.Entry{Path: path, Version: ledger.VersionOf(info), Plan: part.Plan.For(s.fleet)})
		return nil
	}
	// A program that was stripped after its link has been counted once already.
	if !serves || !s.isOfThisRun(s.entries[path]) {
		part.Recorder(s.fleet, os.Stderr).Report(result)
	}
	entry := ledger.Entry{Path: path, Version: ledger.VersionOf(info), Built: true, Build: part.Build, Origins: result.Origins}
	isDerived := made.input != "" || s.installed[path] != nil
	switch {
	case serves:
		entry.Plan, entry.Derived, entry.Input = part.Plan.For(s.fleet), isDerived, made.input
		if made.isLinked {
			s.hasProduct = true
		}
		// No other output would make the build link this one again, so gogpu takes the verified link as its own.
		if made.isLinked && made.inThisRun && !isDerived {
			entry.Digest, entry.Undated, entry.IgnoresDates = ledger.Digest(path), made.undated, made.ignoresDates
		}
	case !result.FailsATarget() || result.Supplier != "":
		// An installed program may fail for its libraries alone. It must not stop the build that comes before the next installation.
		entry.Derived = s.installed[path] != nil
	case part.Results().WasFitted(path):
		s.fitted = append(s.fitted, path)
	case made.isStale:
		// It must not stop the build that mends it.
		entry.Derived, entry.Input = isDerived && !s.isGogpusToWrite(path), cmp.Or(s.entries[path].Input, made.input)
		s.outdated = append(s.outdated, path)
	default:
		s.bypassed = append(s.bypassed, path)
	}
	s.record(entry)
	return nil
}

// renamed returns the entry of an output that has moved to path. If there is none, from is empty.
func (s *search) renamed(path string, info fs.FileInfo) (entry ledger.Entry, from string) {
	for from, entry := range s.entries {
		if entry.Version == ledger.VersionOf(info) && !fsutil.Exists(from) {
			if entry.Path = path; entry.IsExact() {
				return entry, from
			}
		}
	}
	return ledger.Entry{}, ""
}

// judge returns no result for a file without device code. A known output may have been
// compiled for one architecture on purpose, and then need not serve every target.
func (s *search) judge(ctx context.Context, path string, isOutput bool) (result *verdict.Result, serves bool, err error) {
	s.result = nil
	link := s.link
	link.Shared = check.LibrariesOf(path)
	out := check.Output{
		Path: path, Name: fsutil.Short(path), Kind: check.Found, Targets: s.fleet.Targets(), Known: s.known.origins,
		OwnArchitecture: isOutput && hasOneArchitecture(path), MayLackTargets: true,
		Link:       link,
		CompiledTo: func(module string) string { return s.known.compiledTo[module].Path },
	}
	switch err = s.checker.Approve(ctx, out); {
	case errors.Is(err, fatbin.ErrUnknownFormat):
		err = nil
	case err != nil && !errors.Is(err, check.ErrRefused) && ctx.Err() == nil:
		err = s.checker.Skip(out.Name, verdict.Omission{Reason: verdict.Unreadable, Detail: problem.Of(err).What})
	}
	if errors.Is(err, check.ErrRefused) {
		return s.result, false, nil
	}
	return s.result, true, err
}

func hasOneArchitecture(path string) bool {
	return filepath.Ext(path) == ".cubin" || filepath.Ext(path) == ".ptx"
}

// record may fail, as when another user owns the ledger. The next search then judges the file again.
func (s *search) record(entry ledger.Entry) { _ = s.partOf(entry.Path).Ledger.Add(entry) }
