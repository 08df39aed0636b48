package wrap

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/files"
)

// linkInputs are the objects and archives of a link. They tell where a module
// of the output came from, and so whether it is the project's own. They are
// read only when that matters.
type linkInputs struct {
	call            *call
	files           []string
	libraries, dirs []string
	parts           []step
	loaded          bool
	opened          []*fatbin.File
	unreadable      []unreadableInput

	// A module moves from unread to origins, which is keyed by fingerprint,
	// when one of its size is looked for.
	unread  map[int64][]origin
	origins map[string]origin
}

type unreadableInput struct {
	path  string
	cause error
}

type origin struct {
	module  *fatbin.Module
	name    string
	foreign bool

	// ruled tells that this call compiled it under a rule, and verified it for the rule's targets.
	ruled bool
}

func isLinkInput(word string) bool {
	return slices.Contains([]string{".o", ".obj", ".a", ".lib", ".lo", ".cubin", ".fatbin"}, filepath.Ext(word))
}

func (c *call) inputsOf(s step) *linkInputs {
	line, inputs := s.line, &linkInputs{call: c, parts: s.parts}
	if line.Phase() < cmdline.DeviceLink && !line.EndsInDeviceLink() {
		return inputs
	}
	inputs.files = slices.DeleteFunc(line.Values(cmdline.Input), func(input string) bool { return !isLinkInput(input) })
	inputs.libraries = cmdline.SplitList(strings.Join(line.Values(cmdline.Library), ","))
	inputs.dirs = slices.Concat(cmdline.SplitList(strings.Join(line.Values(cmdline.LibraryPath), ",")), c.Toolkit.LibDirs)
	inputs.addLinkerWords(strings.FieldsFunc(strings.Join(line.Values(cmdline.LinkerFlags), ","), func(r rune) bool { return r == ',' || r == ' ' }))
	if line.Phase() == cmdline.Link {
		// nvcc adds it unasked.
		inputs.libraries = append(inputs.libraries, "cudadevrt")
	}
	return inputs
}

// addLinkerWords picks the inputs out of a host linker's arguments.
func (l *linkInputs) addLinkerWords(words []string) {
	for i, word := range words {
		if (word == "-l" || word == "-L") && i+1 < len(words) {
			word += words[i+1]
		}
		switch {
		case i > 0 && words[i-1] == "-o":
		case strings.HasPrefix(word, "-Wl,"):
			l.addLinkerWords(strings.Split(word, ",")[1:])
		case strings.HasPrefix(word, "-l"):
			l.libraries = append(l.libraries, word[2:])
		case strings.HasPrefix(word, "-L"):
			l.dirs = append(l.dirs, word[2:])
		case isLinkInput(word) && !strings.HasPrefix(word, "-"):
			l.files = append(l.files, word)
		}
	}
}

// findArchive returns the static form of a -l library.
func (l *linkInputs) findArchive(library string) (string, bool) {
	name, exact := strings.CutPrefix(library, ":")
	if !exact {
		name = "lib" + name + ".a"
	}
	system, _ := filepath.Glob("/usr/lib/*-linux-gnu")
	for _, dir := range slices.Concat(l.dirs, filepath.SplitList(os.Getenv("LIBRARY_PATH")), system, []string{"/usr/local/lib", "/usr/lib64", "/usr/lib"}) {
		path := filepath.Join(files.Resolve(l.call.Dir, dir), name)
		if _, err := os.Stat(path); err == nil {
			return path, true
		}
	}
	return "", false
}

func (l *linkInputs) load() {
	if l.loaded {
		return
	}
	l.loaded, l.unread, l.origins = true, map[int64][]origin{}, map[string]origin{}
	var paths []string
	for _, file := range l.files {
		paths = append(paths, files.Resolve(l.call.Dir, file))
	}
	for _, library := range l.libraries {
		if path, found := l.findArchive(library); found {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		file, err := fatbin.Open(path)
		if err != nil {
			if !errors.Is(err, fatbin.ErrUnknownFormat) && !errors.Is(err, fs.ErrNotExist) {
				l.unreadable = append(l.unreadable, unreadableInput{path, err})
			}
			continue
		}
		if len(file.Modules) == 0 {
			_ = file.Close()
			continue
		}
		l.opened = append(l.opened, file)
		l.register(path, file)
	}
}

func (l *linkInputs) register(path string, file *fatbin.File) {
	whole := origin{name: l.call.shorten(path), foreign: file.Format == fatbin.Archive && l.call.isThirdParty(path)}
	for _, part := range l.parts {
		if part.line.Value(cmdline.OutputFile) == path {
			whole.name, whole.ruled = part.label, part.scope.Rule != nil
		}
	}
	for _, module := range file.Modules {
		own := whole
		if own.module = module; module.Member != "" {
			own.name += "(" + module.Member + ")"
		}
		l.unread[module.Size()] = append(l.unread[module.Size()], own)
	}
}

// isThirdParty reports an archive that this project did not build.
func (c *call) isThirdParty(archive string) bool {
	if c.Fleet.AllowsPartial(archive) || isToolkitLibrary(archive) {
		return true
	}
	tree, _ := c.tree()
	folders := []string{c.Dir, tree.Dir, tree.Source}
	if c.Fleet.Config.Path != "" {
		folders = append(folders, c.Fleet.Config.Dir())
	}
	return !slices.ContainsFunc(folders, func(folder string) bool { return contains(folder, archive) })
}

// isToolkitLibrary knows a toolkit's libraries, even in a prefix inside the project, by the runtime beside them.
func isToolkitLibrary(archive string) bool {
	_, err := os.Stat(filepath.Join(filepath.Dir(archive), "libcudart_static.a"))
	return err == nil && (strings.HasSuffix(archive, "_static.a") || strings.HasPrefix(filepath.Base(archive), "libcu"))
}

func contains(folder, path string) bool {
	realFolder, _ := filepath.EvalSymlinks(folder)
	realPath, _ := filepath.EvalSymlinks(path)
	return folder != "" && (files.Within(folder, path) || realFolder != "" && files.Within(realFolder, realPath))
}

// originOf finds a module among the inputs. If both hold it, it is the project's own.
func (l *linkInputs) originOf(module *fatbin.Module) (origin, bool) {
	if l.load(); len(l.opened) == 0 {
		return origin{}, false
	}
	for _, candidate := range l.unread[module.Size()] {
		fingerprint, err := candidate.module.Fingerprint()
		if known, found := l.origins[fingerprint]; err == nil && (!found || known.foreign) {
			l.origins[fingerprint] = candidate
		}
	}
	delete(l.unread, module.Size())
	fingerprint, _ := module.Fingerprint()
	known, found := l.origins[fingerprint]
	return known, found
}

func (l *linkInputs) isForeign(module *fatbin.Module) bool {
	origin, _ := l.originOf(module)
	return origin.foreign
}

// dropRuled removes the modules that are settled by the rule of their source file.
// Relocatable ones are not, since the link may still leave them out.
func (l *linkInputs) dropRuled(output *fatbin.File) {
	if len(l.parts) > 0 {
		output.Modules = slices.DeleteFunc(output.Modules, func(module *fatbin.Module) bool {
			origin, _ := l.originOf(module)
			return origin.ruled && !module.Relocatable
		})
	}
}

// label names each module after the input that it came from, and reports whether it named any.
func (l *linkInputs) label(modules []*fatbin.Module) (named bool) {
	for _, module := range modules {
		if origin, found := l.originOf(module); found {
			module.Member, named = origin.name, true
		}
	}
	return named
}

// withDeviceLink returns the output of a device link as it will stand in a
// program: beside the relocatable code that went in. Alone it would hide a
// kernel that the link left out.
func (l *linkInputs) withDeviceLink(output *fatbin.File) (*fatbin.File, error) {
	l.load()
	// nvlink passes over a damaged member, and the rest of that archive would go unjudged.
	for _, input := range l.unreadable {
		if filepath.Ext(input.path) != ".a" || !l.call.isThirdParty(input.path) {
			return nil, input.cause
		}
		l.call.warn("a third-party input of the device link was not verified: " + input.cause.Error())
	}
	program := &fatbin.File{Path: output.Path, Format: fatbin.Program, OS: output.OS, Modules: slices.Clone(output.Modules)}
	for _, module := range output.Modules {
		module.DeviceLinked = !module.Relocatable
	}
	for _, input := range l.opened {
		for _, module := range input.Modules {
			// Bare device code does not say so, but a device link takes nothing else.
			if module.Relocatable || input.Format == fatbin.Fatbin || input.Format == fatbin.Cubin {
				module.Relocatable, module.Index = true, len(program.Modules)
				program.Modules = append(program.Modules, module)
			}
		}
	}
	return program, nil
}

func (l *linkInputs) close() {
	for _, input := range l.opened {
		_ = input.Close()
	}
}
