package check

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/gogpu/gogpu/internal/cudalib"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/verdict"
)

// inputs are the objects and archives that went into an output. Linking leaves a
// module's bytes as they are, so its fingerprint finds it among them. They are
// read only when an answer depends on them.
type inputs struct {
	out   Output
	fleet *fleet.Fleet

	// hasEmbedded is set when the output holds code as data, which the inputs must then be searched for.
	hasEmbedded bool

	loaded  bool
	opened  []*fatbin.File
	damaged []damagedInput

	// consulted are the objects that were opened for a link that gogpu did not see.
	consulted []*fatbin.File

	// A module moves from bySize to byFingerprint when one of its size is looked for.
	bySize        map[int64][]inputModule
	byFingerprint map[string]inputModule
	byModule      map[*fatbin.Module]inputModule

	// archivesUsed holds the paths of the third parties' archives to which a module was traced.
	archivesUsed map[string]bool

	// traced holds the answers of originOf by fingerprint.
	traced map[string]verdict.Origin
}

type inputModule struct {
	*fatbin.Module
	from verdict.Origin

	// archive is the path of the archive that holds it, or empty.
	archive string
}

type damagedInput struct {
	path  string
	cause error
}

func (c *Checker) openInputs(out Output) *inputs {
	return &inputs{out: out, fleet: c.fleet, bySize: map[int64][]inputModule{}, byFingerprint: map[string]inputModule{},
		byModule: map[*fatbin.Module]inputModule{}, archivesUsed: map[string]bool{}, traced: map[string]verdict.Origin{}}
}

func (l *inputs) close() {
	for _, input := range slices.Concat(l.opened, l.consulted) {
		_ = input.Close()
	}
}

// load opens the inputs that hold device code, once.
func (l *inputs) load() {
	if l.loaded {
		return
	}
	l.loaded = true
	built := map[string]bool{}
	for i, object := range l.out.Objects {
		built[object.Path] = true
		l.read(object.Path, &l.out.Objects[i])
	}
	for _, path := range l.out.Link.paths() {
		if !built[path] {
			l.read(path, nil)
		}
	}
}

func (l *inputs) read(path string, object *Object) {
	file, err := fatbin.Open(path)
	if err == nil && l.hasEmbedded && file.Format != fatbin.SharedLibrary {
		headers := file
		if file, err = headers.WithData(); err != nil {
			_ = headers.Close()
		}
	}
	if err != nil {
		if !errors.Is(err, fatbin.ErrUnknownFormat) && !errors.Is(err, fs.ErrNotExist) {
			l.damaged = append(l.damaged, damagedInput{path, err})
		}
		return
	}
	if len(file.Modules) == 0 {
		_ = file.Close()
		return
	}
	l.opened = append(l.opened, file)
	var whole verdict.Origin
	if object != nil {
		whole = verdict.Origin{Name: object.Name, Planned: true, Targets: object.Targets, Rule: object.Rule}
	} else {
		whole = verdict.Origin{Name: fsutil.ShortFrom(l.out.Link.ShownFrom, path), ThirdParty: l.isThirdParty(path, file.Format == fatbin.Archive)}
	}
	for _, module := range file.Modules {
		input := inputModule{Module: module, from: whole}
		if module.Member != "" {
			input.from.Name, input.archive = whole.Name+"("+module.Member+")", path
		}
		l.bySize[sizeOf(module)] = append(l.bySize[sizeOf(module)], input)
	}
}

// sizeOf is the same for modules with the same fingerprint.
func sizeOf(module *fatbin.Module) int64 {
	if module.IsBarePTX() {
		return 0
	}
	return module.Size()
}

// isThirdParty reports an input that the project did not build: anything of a
// dependency's, and an archive from outside the project or from the toolkit.
// An object from outside is still the project's, since builds put those anywhere.
func (l *inputs) isThirdParty(path string, isArchive bool) bool {
	holds := func(folder string) bool { return fsutil.WithinResolved(folder, path) }
	link := l.out.Link
	if slices.ContainsFunc(link.Dependencies, holds) {
		return true
	}
	// A toolkit may lie inside the project. Its libraries are known by their names and the runtime beside them.
	inToolkit := cudalib.HoldsKernels(path) && fsutil.Exists(filepath.Join(filepath.Dir(path), "libcudart_static.a"))
	inProject := slices.ContainsFunc(link.ProjectDirs, holds) || holds(l.fleet.Config.Dir())
	isOthersArchive := isArchive && (inToolkit || !inProject)
	return isOthersArchive || l.fleet.AllowsPartial(path)
}

func (l *inputs) originOf(module *fatbin.Module) verdict.Origin { return l.trace(module).from }

// inputOf returns a module as it stands in the object that brought it, or nil.
func (l *inputs) inputOf(module *fatbin.Module) *fatbin.Module {
	if l.out.CompiledTo == nil {
		return l.trace(module).Module
	}
	fingerprint, _ := module.Fingerprint()
	object, err := fatbin.Open(l.out.CompiledTo(fingerprint))
	if err != nil {
		return nil
	}
	l.consulted = append(l.consulted, object)
	if object.Format != fatbin.Object || len(object.Modules) != 1 {
		return nil
	}
	return object.Modules[0]
}

// trace finds a module among the inputs, or else its origin among those of earlier links. If
// both the project and a third party hold it, it is the project's. So is a module that
// cannot be traced, since third-party code is judged more mildly.
func (l *inputs) trace(module *fatbin.Module) inputModule {
	if input, known := l.byModule[module]; known {
		return input
	}
	if l.load(); len(l.opened) == 0 && len(l.out.Known) == 0 {
		return inputModule{}
	}
	for _, candidate := range l.bySize[sizeOf(module)] {
		fingerprint, err := candidate.Fingerprint()
		known, found := l.byFingerprint[fingerprint]
		if isProjects := found && !known.from.ThirdParty; err == nil && !isProjects {
			l.byFingerprint[fingerprint] = candidate
		}
	}
	delete(l.bySize, sizeOf(module))
	// A module that cannot be read has no origin, and is reported when it is judged.
	fingerprint, _ := module.Fingerprint()
	input, found := l.byFingerprint[fingerprint]
	if !found {
		input.from, found = l.out.Known[fingerprint]
	}
	if module.Relocatable && l.out.Link.LinksDeviceCode {
		// A device link is for the whole fleet, so its inputs must be too.
		input.from.Targets = nil
	}
	if input.from.ThirdParty && input.archive != "" {
		l.archivesUsed[input.archive] = true
	}
	if l.byModule[module] = input; found {
		l.traced[fingerprint] = input.from
	}
	return input
}

// archiveWithHole returns the path of an archive from which a failed result has a hole, or "".
// An archive inside the project counts as its own, although it may have come prebuilt.
func (l *inputs) archiveWithHole(result *verdict.Result) string {
	archives := map[string]string{}
	for _, input := range l.byModule {
		if !input.from.ThirdParty {
			archives[input.from.Name] = input.archive
		}
	}
	for _, v := range result.Targets {
		for _, hole := range v.Holes.Shown {
			if !v.Passes && archives[hole.Member] != "" {
				return archives[hole.Member]
			}
		}
	}
	return ""
}

// openForDeviceLink opens the inputs, and returns why those of third parties went unread.
func (l *inputs) openForDeviceLink() (unread []error, err error) {
	l.load()
	// nvlink passes over a damaged member, and the rest of that archive would go unjudged.
	for _, input := range l.damaged {
		if !l.isThirdParty(input.path, filepath.Ext(input.path) == ".a") {
			return nil, input.cause
		}
		unread = append(unread, input.cause)
	}
	return unread, nil
}
