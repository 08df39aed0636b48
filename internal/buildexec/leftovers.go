package buildexec

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/ledger"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
)

// leftovers are the files from before a build that are not known to serve its fleet.
type leftovers struct {
	// waiting files will be made again by the build that wants them.
	waiting []string

	// due are those among them that hold gogpu's code, and that gogpu may not date back.
	due []string

	// stale files are outputs that do not serve the fleet, and that nothing will make again.
	stale []string

	// faults are those of outputs that were refused for something else than their code, such as a run path.
	faults []error

	// strangers do not serve the fleet either, but nothing says that the project builds them.
	strangers []string
}

// mayBeLeftover goes by a file's name and place, since opening every file would slow each build.
func (s *search) mayBeLeftover(path string, info fs.FileInfo) bool {
	isOfThisFolder := func(writer ledger.Build) bool { return writer.Folder == s.parts[0].Build.Folder }
	if s.entries[path].Built && len(s.builtIn) > 0 && slices.ContainsFunc(s.known.writers[path], isOfThisFolder) {
		return true
	}
	// cpack empties this folder before it packs anything.
	isStaged := slices.Contains(foldersIn(path), "_CPack_Packages")
	if !isBinary(path, info) || s.builtFolderOf(path) == "" || isStaged {
		return false
	}
	// A tree with the CMake module follows its own stamp, whenever it is built.
	stamp := buildtree.ModuleStamp(filepath.Dir(path))
	return stamp == "" || ledger.Beside(stamp) == s.partOf(path).Ledger
}

func isBinary(path string, info fs.FileInfo) bool {
	return info.Mode()&0o100 != 0 || check.IsInput(path) || hasOneArchitecture(path) || strings.Contains(info.Name(), ".so")
}

// builtFolderOf returns the folder of s.builtIn that holds a file, or "".
func (s *search) builtFolderOf(path string) string {
	for _, folder := range s.builtIn {
		if fsutil.Within(folder, s.nameOf(path)) {
			return folder
		}
	}
	return ""
}

// describeLeftover returns the entry for a file that differs from what the ledgers say. It is not ok for one that is no output with device code.
func (s *search) describeLeftover(path string, info fs.FileInfo) (entry ledger.Entry, ok bool) {
	was := s.entries[path]
	if !was.Built && isVendored(s.builtFolderOf(path), s.nameOf(path)) {
		return entry, false
	}
	made := s.traceModules(path, was.Built)
	isBuilt := was.Built || made.byGogpu
	if !made.hasCode {
		return entry, false
	}
	if hasOneArchitecture(path) {
		if isFromBefore := !isBuilt && s.isSoleImageOfSource(path); !isFromBefore {
			return entry, false
		}
	}
	// The objects of such a link may be in the ledger of another folder's snippet.
	isLaterSnippetBuild := s.began.IsZero() && !s.isFirstBuild
	isLinkedFromUnknown := isLaterSnippetBuild && made.isLinked && !made.byGogpu && was.Digest == ""
	entry = ledger.Entry{
		Path: path, Version: ledger.VersionOf(info), Build: was.Build, Built: isBuilt,
		Derived: made.input != "" || isLinkedFromUnknown, Input: cmp.Or(was.Input, made.input),
	}
	// No build has been seen to write here, so the file is a spare copy, whatever its date.
	if !was.Built && made.isStale && !s.isDue(entry, info) {
		entry.Input = ""
	}
	// Making it again has not helped, as when an archive keeps the member of a renamed source.
	if made.isStale && made.isPartlyCurrent && s.isUnderPresentStamp(info) {
		entry.Derived = false
	}
	return entry, true
}

func (s *search) examineLeftover(ctx context.Context, path string, info fs.FileInfo, unchanged bool) error {
	entry, part, name := s.entries[path], s.partOf(path), s.nameOf(path)
	if !unchanged {
		// The Make snippet has no end of its build at which to notice a new name.
		renamed, from := s.renamed(path, info)
		var ok bool
		switch isRenamed := from != "" && s.began.IsZero(); {
		case isRenamed && s.isBuildsRenaming(from, path):
			renamed.Undated = false // it must never be removed, since the signs may mislead
			s.record(renamed)
			return nil
		case isRenamed:
			entry = ledger.Entry{Path: path, Version: renamed.Version, Origins: renamed.Origins, Built: true, Derived: true}
		default:
			if entry, ok = s.describeLeftover(path, info); !ok {
				return nil
			}
		}
	}
	wasKept := s.wasKept(entry)
	isOwn := entry.Digest != ""
	if isOwn && ledger.IsDatedBack(info) && !wasKept {
		s.waiting = append(s.waiting, name)
		return nil
	}
	result, serves, err := s.judge(ctx, path, entry.Built)
	plan := part.Plan.For(s.fleet)
	wasReplaced := !unchanged && s.isGogpusToWrite(path)
	// While a replacement fails, the ledger must still tell what it has replaced.
	isNews := !unchanged && !wasReplaced
	isDue := s.isDue(entry, info) && !wasReplaced
	canWait := isDue || s.isKeyed(path) || s.isByHand || s.runsBazel()
	switch {
	case err != nil:
		return err
	case serves && isOwn:
		s.waiting = append(s.waiting, name)
		return nil
	case serves:
		entry.Plan, entry.KeptBy = plan, ""
	case s.isByHand && !entry.Built:
		return nil
	case canWait && !wasKept:
		s.waiting = append(s.waiting, name)
		if entry.Built {
			s.due = append(s.due, path)
		}
	case !isOwn && buildtree.IsTracked(path), s.isExcusedLibrary(path, result):
		entry.Plan = plan
	case entry.Built && result.Err != nil:
		s.faults = append(s.faults, result.Err)
	case entry.Built || !s.isSetAside(name) && s.isFromSources(path):
		s.stale = append(s.stale, name)
		if wasKept && entry.KeptBy == "" {
			entry.KeptBy, isNews = part.Build.Program, !wasReplaced
		}
	default:
		s.strangers = append(s.strangers, name)
	}
	if isNews || entry.Plan == plan {
		s.record(entry)
	}
	return nil
}

// isVendored reports a file in a folder that by custom holds the work of others.
func isVendored(project, path string) bool {
	folders := strings.Split(strings.ToLower(filepath.Dir(strings.TrimPrefix(path, project))), string(filepath.Separator))
	return slices.ContainsFunc(folders, func(name string) bool {
		return slices.Contains([]string{"vendor", "vendored", "thirdparty", "3rdparty", "extern", "external", "externals", "deps", "prebuilt",
			"downloads", "nodemodules", "sitepackages"}, strings.NewReplacer("-", "", "_", "").Replace(name))
	})
}

// isSetAside reports a file whose folder or extension has a name such as "backup". That name
// may be the project's own, as when src/snapshot/k.cu is compiled to build/snapshot/k.o.
func (s *search) isSetAside(path string) bool {
	sources := slices.Concat(slices.Collect(maps.Values(s.sources()))...)
	return slices.ContainsFunc(append(foldersIn(path), filepath.Ext(path)), func(name string) bool {
		holdsSource := func(source string) bool { return slices.Contains(foldersIn(source), name) }
		return namesBackup(name) && !s.isNamedByBuild(name) && !slices.ContainsFunc(sources, holdsSource)
	})
}

func foldersIn(path string) []string {
	return strings.Split(filepath.Dir(path), string(filepath.Separator))
}

// warning is nil unless there are strangers.
func (l leftovers) warning() error {
	if len(l.strangers) == 0 {
		return nil
	}
	return problem.New("device code that no build under gogpu has written does not serve the fleet: %s", firstAndCount(l.strangers)).
		Fix("if the project builds it, clean and build again; gogpu verify tells what it lacks").Fix(ifNoOutput)
}

const ifNoOutput = "if the project does not build it, add it to git or move it to a folder named vendor"

// staleOutputs is nil unless there are stale files.
func (s *search) staleOutputs() error {
	if len(s.stale) == 0 {
		return nil
	}
	const shown = 20
	operands := s.stale[:min(len(s.stale), shown)]
	if !s.isAwayFromUser {
		operands = lists.Map(operands, asOperand)
	}
	remove := append([]string{"rm", "-f"}, operands...)
	stale := problem.New("code from an earlier build does not serve the fleet: %s", firstAndCount(s.stale)).
		Because("the build takes it as up to date, and gogpu cannot make it build again; gogpu verify --follow tells what it lacks")
	if dir := filepath.Dir(s.stale[0]); s.began.IsZero() && dir != s.parts[0].Ledger.Root() && fsutil.Exists(filepath.Join(dir, "Makefile")) {
		stale.Fix("if %s compiles it, first include gogpu.mk there too", fsutil.Short(filepath.Join(dir, "Makefile")))
	}
	return withReconfigure(s.withCacheFix(stale), s.stale[0]).
		Fix(`run "make clean" or its like, and build again; or run: %s`, shellquote.Join(remove...)).
		Fix(ifNoOutput)
}

// withReconfigure adds a fix for a file in a CMake tree that was configured without gogpu. Cleaning
// such a tree does not help, since CMake has recorded the real nvcc.
func withReconfigure(p *problem.Problem, path string) *problem.Problem {
	if tree, _ := buildtree.FindTree(filepath.Dir(path)); tree.IsCMake() && tree.Value("GOGPU_EXECUTABLE") == "" {
		return p.Fix("configure under gogpu, and build again: gogpu exec -- cmake %s", shellquote.Join(asOperand(tree.Dir)))
	}
	return p
}

// asOperand returns a short path that no command takes for an option.
func asOperand(path string) string {
	if path = fsutil.Short(path); strings.HasPrefix(path, "-") {
		return "./" + path
	}
	return path
}

func firstAndCount(paths []string) string {
	if len(paths) == 1 {
		return fsutil.Short(paths[0])
	}
	return fmt.Sprintf("%s and %d more", fsutil.Short(paths[0]), len(paths)-1)
}
