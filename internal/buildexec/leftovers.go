package buildexec

import (
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/ledger"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
)

// leftovers are the files from before a build that are not known to serve its fleet.
type leftovers struct {
	// waiting files will be made again by the build that wants them.
	waiting []string

	// stale files are outputs that do not serve the fleet, and that nothing will make again.
	stale []string

	// faults are those of outputs that were refused for something else than their code, such as a run path.
	faults []error

	// strangers do not serve the fleet either, but nothing says that the project builds them.
	strangers []string

	sourceNames map[string][]string
}

// mayBeLeftover goes by a file's name and place, since opening every file would slow each build.
func (s *search) mayBeLeftover(path string, info fs.FileInfo) bool {
	if entry := s.entries[path]; entry.Built && len(s.builtIn) > 0 && entry.Build.Folder == s.parts[0].Build.Folder {
		return true
	}
	if !isBinary(path, info) || s.builtFolderOf(path) == "" {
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
	return entry, true
}

func (s *search) examineLeftover(ctx context.Context, path string, info fs.FileInfo, unchanged bool) error {
	entry, part, name := s.entries[path], s.partOf(path), s.nameOf(path)
	if !unchanged {
		// The Make snippet has no end of its build at which to notice a new name.
		if renamed, ok := s.renamed(path, info); ok && s.began.IsZero() {
			s.record(renamed)
			return nil
		}
		var ok bool
		if entry, ok = s.describeLeftover(path, info); !ok {
			return nil
		}
	}
	// Dates are no help against SCons, nor against a command that has once written the file and now keeps it.
	wasKeptBySCons := entry.IgnoresDates && s.ranSCons
	wasKept := wasKeptBySCons || part.Build.Repeats(entry.Build)
	isOwn := entry.Digest != ""
	if isOwn && ledger.IsDatedBack(info) && !wasKept {
		s.waiting = append(s.waiting, name)
		return nil
	}
	result, serves, err := s.judge(ctx, path, entry.Built)
	plan := part.Plan.For(s.fleet)
	wasReplaced := !unchanged && s.isGogpusToWrite(path)
	isDue := s.isDue(entry, info) && !wasReplaced
	isKeyed := s.keyedFolder != "" && fsutil.Within(s.keyedFolder, path)
	canWait := isDue || isKeyed || s.isByHand
	switch {
	case err != nil:
		return err
	case serves && isOwn:
		s.waiting = append(s.waiting, name)
		return nil
	case serves:
		entry.Plan = plan
	case s.isByHand && !entry.Built:
		return nil
	case canWait && !wasKept:
		s.waiting = append(s.waiting, name)
	case !isOwn && isTracked(ctx, path):
		entry.Plan = plan
	case entry.Built && result.Err != nil:
		s.faults = append(s.faults, result.Err)
	case entry.Built || s.isFromSources(path):
		s.stale = append(s.stale, name)
	default:
		s.strangers = append(s.strangers, name)
	}
	// While a replacement fails, the ledger must still tell what it has replaced.
	if isNews := !unchanged && !wasReplaced; isNews || entry.Plan == plan {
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

func isTracked(ctx context.Context, path string) bool {
	git := exec.CommandContext(ctx, "git", "--literal-pathspecs", "ls-files", "--error-unmatch", "--", filepath.Base(path))
	git.Dir = filepath.Dir(path)
	return git.Run() == nil
}

// sources returns the extensions of the project's sources, by their first names.
func (s *search) sources() map[string][]string {
	if s.sourceNames != nil {
		return s.sourceNames
	}
	s.sourceNames = map[string][]string{}
	built := slices.Concat(s.builtIn, s.folders)[0]
	tree, _ := buildtree.FindTree(built)
	for _, folder := range slices.DeleteFunc([]string{built, s.fleet.Config.Dir(), tree.Source}, func(dir string) bool { return dir == "" }) {
		for source := range buildtree.Files(folder, nil) {
			if name, extension := firstName(source), filepath.Ext(source); slices.Contains([]string{".cu", ".cpp", ".cc", ".cxx", ".ptx"}, extension) {
				s.sourceNames[name] = append(s.sourceNames[name], extension)
			}
		}
	}
	return s.sourceNames
}

// isSoleImageOfSource reports a k.ptx or k.cubin that nvcc has compiled from the project's k.cu. Any other
// such file may be one of a set with one for each GPU, a source itself, or something that nvcc -keep has left.
func (s *search) isSoleImageOfSource(path string) bool {
	name, stem := firstName(path), fsutil.Stem(path)
	isNamedAfterSource := stem == name || stem == name+".cu"
	hasSource := isNamedAfterSource && slices.Contains(s.sources()[name], ".cu")
	if !hasSource || fsutil.Exists(filepath.Join(filepath.Dir(path), name+".module_id")) {
		return false
	}
	content, _ := os.ReadFile(path)
	return filepath.Ext(path) == ".cubin" || bytes.Contains(content, []byte("Generated by NVIDIA NVVM Compiler"))
}

// isFromSources reports whether a binary was compiled from a source that the project has.
func (s *search) isFromSources(path string) bool {
	names, isStripped := compiledFrom(path)
	if isStripped {
		// Projects link against others' libraries, but seldom keep their programs.
		return len(s.sources()) > 0
	}
	return slices.ContainsFunc(names, s.hasSource)
}

func (s *search) hasSource(name string) bool { return s.sources()[firstName(name)] != nil }

// compiledFrom returns the names that hint at the sources of a file with device code. A stripped program has none.
func compiledFrom(path string) (names []string, isStripped bool) {
	file, err := fatbin.Open(path)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	if len(file.Modules) == 0 {
		return nil, false
	}
	names = compiledNames(path)
	for _, module := range file.Modules {
		if module.Member != "" {
			names = append(names, module.Member)
		}
	}
	if check.IsInput(path) || hasOneArchitecture(path) {
		names = append(names, path)
	}
	return names, file.Format == fatbin.Program && len(names) == 0
}

// firstName is the same for k.cu, k.o and k.cu.o.
func firstName(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	return name
}

// compiledNames returns the names of a binary's CUDA sources. nvcc hands k.cu to the host
// compiler as tmpxft_00007b7a_00000000-6_k.cudafe1.cpp, and the symbol table keeps that name.
func compiledNames(path string) (names []string) {
	file, err := elf.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	symbols, _ := file.Symbols()
	temporary := regexp.MustCompile(`^tmpxft_\w+-\d+_`)
	for _, symbol := range symbols {
		if strings.HasSuffix(symbol.Name, ".cudafe1.cpp") {
			names = append(names, temporary.ReplaceAllString(filepath.Base(symbol.Name), ""))
		}
	}
	return names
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
	remove := append([]string{"rm", "-f"}, lists.Map(s.stale[:min(len(s.stale), shown)], asOperand)...)
	stale := problem.New("code from an earlier build does not serve the fleet: %s", firstAndCount(s.stale)).
		Because("the build takes it as up to date, and gogpu cannot make it build again; gogpu verify --follow tells what it lacks")
	return withReconfigure(stale, s.stale[0]).
		Fix(`run "make clean" or its like, and build again; or run: %s`, shellquote.Join(remove...)).
		Fix(ifNoOutput)
}

// withReconfigure adds a fix for a file in a CMake tree that was configured without gogpu. Cleaning
// such a tree does not help, since CMake has recorded the real nvcc.
func withReconfigure(p *problem.Problem, path string) *problem.Problem {
	if tree, _ := buildtree.FindTree(filepath.Dir(path)); tree.IsCMake() && !buildtree.HasModule(tree.Dir) {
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
