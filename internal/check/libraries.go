package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/cudalib"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/verdict"
	"github.com/gogpu/gogpu/internal/walk"
)

// A library may leave some of its modules alone on a GPU, so a gap in it is a warning. But one
// in which nothing loads is of no use there, and fails the link that names it. That holds for
// the shared libraries that the linker has kept, and for the archives that it has taken code from.

// sharedLibraries returns the paths of those that a linked file needs, and the names that were not found.
func (l *Link) sharedLibraries(file *fatbin.File) (paths, missing []string) {
	if len(file.Needed) == 0 {
		return nil, nil
	}
	origin := strings.NewReplacer("${ORIGIN}", filepath.Dir(file.Path), "$ORIGIN", filepath.Dir(file.Path))
	folders := slices.Concat(l.LibDirs, lists.Map(file.SearchPath, origin.Replace),
		filepath.SplitList(os.Getenv("LIBRARY_PATH")), filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), walk.Host().LibraryFolders())
	folders = slices.DeleteFunc(folders, func(folder string) bool { return folder == "" || isStubs(folder) })
	named := l.namedShared()
	for _, name := range slices.DeleteFunc(slices.Clone(file.Needed), cudalib.IsDriver) {
		if path := l.findShared(name, named, folders); path == "" {
			missing = append(missing, name)
		} else {
			paths = append(append(paths, path), cuDNNParts(name, path)...)
		}
	}
	return paths, missing
}

// findShared takes a library's own name, such as libv.so.1, which the command may have spelt libv.so or -lv, or quite otherwise.
func (l *Link) findShared(name string, named, folders []string) string {
	unversioned := func(path string) string {
		stem, _, _ := strings.Cut(filepath.Base(path), ".so")
		return stem + ".so"
	}
	var candidates []string
	if strings.Contains(name, "/") {
		candidates = append(candidates, name)
	}
	candidates = append(candidates, lists.Filter(named, func(path string) bool { return unversioned(path) == unversioned(name) })...)
	for _, folder := range folders {
		candidates = append(candidates, filepath.Join(folder, name))
		if slices.Contains(l.LibDirs, folder) {
			candidates = append(candidates, filepath.Join(folder, unversioned(name)))
		}
	}
	for _, candidate := range candidates {
		path := fsutil.Resolve(l.Dir, candidate)
		if _, isScript := readLinkerScript(path); !isScript && fsutil.Exists(path) {
			return path
		}
	}
	for _, path := range named {
		if library, err := needsOf(path); err == nil && library.Soname == name {
			return path
		}
	}
	return ""
}

// cuDNNParts returns the libraries beside a cuDNN that hold its kernels, or none for another library.
func cuDNNParts(name, path string) (parts []string) {
	if cudalib.FirstCuDNNPart(name) == "" {
		return nil
	}
	folder := filepath.Dir(fsutil.RealPath(path))
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if cudalib.IsCuDNNPart(entry.Name(), name) {
			parts = append(parts, filepath.Join(folder, entry.Name()))
		}
	}
	return parts
}

// librariesMayAsk reports whether a program could learn its GPU from a shared library. NVIDIA's ask only for themselves.
func (a *approval) librariesMayAsk(program *fatbin.File) bool {
	paths, missing := a.Link.sharedLibraries(program)
	mayAsk := func(path string) bool {
		file, err := fatbin.Open(path)
		if err != nil {
			return true
		}
		defer file.Close()
		may, _ := file.MayAskForGPU()
		return may
	}
	hasUnknown := len(slices.DeleteFunc(missing, cudalib.IsNVIDIA)) > 0
	return hasUnknown || slices.ContainsFunc(slices.DeleteFunc(paths, cudalib.IsNVIDIA), mayAsk)
}

// judgeLibraries adds what holds for the libraries of a linked file to its result.
func (a *approval) judgeLibraries(ctx context.Context, file *fatbin.File, result *verdict.Result) {
	if !a.isOwn || len(a.Targets) == 0 || result.FailsATarget() {
		return
	}
	shared, missing := a.Link.sharedLibraries(file)
	if missing = slices.DeleteFunc(missing, func(name string) bool { return !cudalib.MayHoldKernels(name) }); len(missing) > 0 {
		result.Omit(verdict.Omission{Reason: verdict.Libraries, Parts: missing,
			Detail: "it needs " + strings.Join(missing, ", ") + ", which gogpu did not find", Fix: "add the folder to LD_LIBRARY_PATH"})
	}
	for _, path := range slices.Concat(shared, slices.Sorted(maps.Keys(a.inputs.archivesUsed))) {
		name := fsutil.ShortFrom(a.Link.ShownFrom, path)
		useless, gaps, err := a.judgeLibrary(ctx, library{path, name, file.Processor})
		switch {
		case err != nil:
			result.Omit(verdict.Omission{Reason: verdict.Libraries, Parts: []string{name}, Detail: "a library that it links cannot be read: " + problem.Of(err).What})
		case useless != nil:
			result.Libraries = append(result.Libraries, verdict.Library{Result: useless, Glob: a.fleet.GlobFor(path)})
		case !a.inputs.archivesUsed[path]: // the gaps of an archive are in the file's own verdicts
			for _, gap := range gaps {
				result.Warn(verdict.LibraryGap, " links %s, which may not work on %s", name, gap)
			}
		}
	}
	a.warnOfIndirectLibraries(ctx, file, shared, result)
	if len(result.Libraries) > 0 {
		result.Warnings = slices.DeleteFunc(result.Warnings, func(w verdict.Warning) bool { return w.Kind == verdict.ThirdPartyCode })
	}
}

// warnOfIndirectLibraries follows what the shared libraries need in turn. The program may never
// reach one of those, so nothing in them fails the link. NVIDIA's need only each other.
func (a *approval) warnOfIndirectLibraries(ctx context.Context, file *fatbin.File, direct []string, result *verdict.Result) {
	seen := slices.Clone(file.Needed)
	for queue := slices.Clone(direct); len(queue) > 0; queue = queue[1:] {
		if cudalib.IsNVIDIA(filepath.Base(queue[0])) {
			continue
		}
		needs, err := needsOf(queue[0])
		if err != nil {
			continue
		}
		needs.Needed = slices.DeleteFunc(needs.Needed, func(name string) bool { return slices.Contains(seen, name) || cudalib.IsNVIDIA(name) })
		seen = append(seen, needs.Needed...)
		paths, _ := a.Link.sharedLibraries(needs)
		for _, path := range paths {
			name := fsutil.ShortFrom(a.Link.ShownFrom, path)
			useless, gaps, _ := a.judgeLibrary(ctx, library{path, name, file.Processor})
			if useless != nil {
				gaps = lists.Map(useless.Targets, describeGap)
			}
			for _, gap := range gaps {
				result.Warn(verdict.LibraryGap, " needs %s through %s, and it may not work on %s", name, filepath.Base(queue[0]), gap)
			}
		}
		queue = append(queue, paths...)
	}
}

// needsOf returns just the part of a library that names itself and other libraries. It is cached, since a large one is slow to open.
func needsOf(path string) (*fatbin.File, error) {
	type needs struct {
		Soname             string
		Needed, SearchPath []string
	}
	store, key := cache.Open[needs]("libraries"), cache.Key("names", path, cache.Identity(path))
	known, found := store.Load(key)
	if !found {
		file, err := fatbin.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		known = needs{file.Soname, file.Needed, file.SearchPath}
		store.Save(key, known)
	}
	return &fatbin.File{Path: path, Soname: known.Soname, Needed: known.Needed, SearchPath: known.SearchPath}, nil
}

func describeGap(v verdict.Verdict) string { return fmt.Sprintf("%s: %s", v.Target, v.Reason()) }

// A library is a file that a link for some processor is taken to use.
type library struct {
	path, name string
	processor  fatbin.Processor
}

// A usableLibrary is the cached answer for a library that fails no link.
// Identity changes with anything that the answer depends on.
type usableLibrary struct {
	Identity string
	Gaps     []string
}

// judgeLibrary returns the verdicts for the targets on which nothing of a library loads, or else its lesser faults.
func (a *approval) judgeLibrary(ctx context.Context, l library) (useless *verdict.Result, gaps []string, err error) {
	self, _ := os.Executable()
	settings := a.fleet.Config
	store, key := cache.Open[usableLibrary]("libraries"), cache.Key(l.path, string(l.processor), settings.Path, fmt.Sprintf("%#v", a.Targets))
	identity := cache.Key(cache.Identity(l.path), cache.Identity(self), cache.Identity(settings.Path), string(settings.Build.CallerArchs.Value))
	if known, found := store.Load(key); found && known.Identity == identity {
		return nil, known.Gaps, nil
	}
	result, err := a.verdictsOnLibrary(ctx, l)
	if err != nil {
		return nil, nil, err
	}
	var failures []verdict.Verdict
	for _, v := range result.Targets {
		// Kernels and JIT are for the library's own build to judge, or for gogpu verify.
		if v.Passes || result.Modules == 0 || v.RefusedJIT || len(v.Refused) > 0 {
			continue
		}
		if v.Runs == verdict.Fails && !a.fleet.AllowsPartial(l.path) {
			failures = append(failures, v)
		}
		gaps = append(gaps, describeGap(v))
	}
	if len(failures) > 0 {
		result.Adopt(failures, false)
		return result, nil, nil
	}
	store.Save(key, usableLibrary{identity, gaps})
	return nil, gaps, nil
}

func (a *approval) verdictsOnLibrary(ctx context.Context, l library) (*verdict.Result, error) {
	headers, err := fatbin.Open(l.path)
	if errors.Is(err, fatbin.ErrUnknownFormat) {
		return &verdict.Result{}, nil // a linker script
	} else if err != nil {
		return nil, err
	}
	defer headers.Close()
	file, err := headers.WithDataIfQuick()
	if err != nil || len(file.Modules) == 0 {
		return &verdict.Result{}, err
	}
	if file.Processor != l.processor && file.Processor != "" && l.processor != "" {
		return nil, problem.New("gogpu found only %s, which is for %s processors", l.path, file.Processor)
	}
	policy := Policy(a.fleet)
	policy.TrustsArchs = policy.TrustsArchs && !a.inputs.isThirdParty(l.path, true)
	subject := judge.Subject{Name: l.name, Route: judge.Found, Installed: walk.IsInstalled(l.path)}
	return judge.File(ctx, file, subject, judge.Options{Targets: a.Targets, Policy: policy, Quick: true})
}
