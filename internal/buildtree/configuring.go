package buildtree

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/fsutil"
)

// During a first configure nothing on disk names the source folder, yet the
// compiler must be identified with the same gpu.toml as later compiles. The
// command line of the running cmake or meson has it.

// configuringTree asks the ancestors which project the build folder is for.
// Without a build folder, only the parent is asked.
func configuringTree(buildDir string) (Tree, bool) {
	for p := range ancestors() {
		if command, ok := parseConfigure(p.words("cmdline")); ok {
			if tree, ok := command.locate(p.startDirs(buildDir), buildDir); ok {
				return tree, true
			}
		}
		if buildDir == "" {
			break
		}
	}
	return Tree{}, false
}

// startDirs lists where p may have been started, likeliest first. CMake leaves
// that folder while it runs try_compile.
func (p process) startDirs(buildDir string) []string {
	var dirs []string
	if cwd := p.cwd(); !strings.Contains(cwd, "/CMakeFiles/") {
		dirs = append(dirs, cwd)
	}
	for _, entry := range p.words("environ") {
		if dir, ok := strings.CutPrefix(entry, "PWD="); ok {
			dirs = append(dirs, dir)
		}
	}
	dirs = append(dirs, p.parent().cwd())
	dirs = slices.AppendSeq(dirs, fsutil.Upward(buildDir))
	return slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) })
}

// A configure is a cmake or meson command line that sets up a build tree.
type configure struct {
	projectFile string
	sources     []string // the arguments that may name the source folder
	build       string   // empty when the arguments do not tell
	cache       string   // the -D arguments, as lines of CMakeCache.txt
}

func parseConfigure(args []string) (configure, bool) {
	// Meson is a script, so its name follows the interpreter's, or "python -m".
	for i, arg := range args[:min(len(args), 3)] {
		switch name := filepath.Base(arg); {
		case i == 0 && (name == "cmake" || name == "cmake3" || name == "ccmake"):
			return parseCMake(args[1:])
		case name == "meson" || name == "meson.py" || name == "mesonbuild.mesonmain":
			return configure{projectFile: "meson.build", sources: append(slices.Clone(args[i+1:]), ".", "..")}, true
		}
	}
	return configure{}, false
}

func parseCMake(args []string) (configure, bool) {
	command := configure{projectFile: "CMakeLists.txt"}
	var source, positional string
	usesPreset := false
	for i := 0; i < len(args); i++ {
		option, value := splitCMakeOption(args[i])
		takesValue := slices.Contains(strings.Fields("-S -B -D -C -U -G -T -A --preset --toolchain --install-prefix"), option)
		if takesValue && value == "" && i+1 < len(args) {
			i++
			value = args[i]
		}
		switch option {
		case "--build", "--install", "-E", "-P":
			return configure{}, false
		case "-S", "-H":
			source = value
		case "-B":
			command.build = value
		case "-D":
			command.cache = cacheLine(value) + command.cache // the last one wins
		case "--preset", "--workflow":
			usesPreset = true
		case "":
			positional = value
		}
	}
	command.sources = []string{cmp.Or(source, positional, ".")}
	positionalIsBuild := source != "" && positional != ""
	if command.build == "" && !usesPreset && !positionalIsBuild {
		command.build = "."
	}
	return command, true
}

func splitCMakeOption(arg string) (option, value string) {
	switch {
	case strings.HasPrefix(arg, "--"):
		option, value, _ = strings.Cut(arg, "=")
		return option, value
	case len(arg) >= 2 && arg[0] == '-':
		return arg[:2], strings.TrimPrefix(arg[2:], "=")
	default:
		return "", arg
	}
}

func cacheLine(definition string) string {
	name, value, _ := strings.Cut(definition, "=")
	if !strings.Contains(name, ":") {
		name += ":UNINITIALIZED"
	}
	return name + "=" + value + "\n"
}

// locate finds the start folder from which the arguments name both a project and this build folder.
func (c configure) locate(startDirs []string, buildDir string) (Tree, bool) {
	for _, start := range startDirs {
		if c.build != "" && buildDir != "" && !fsutil.Same(fsutil.Resolve(start, c.build), buildDir) {
			continue
		}
		for _, source := range c.sources {
			source = strings.TrimSuffix(fsutil.Resolve(start, source), "/"+c.projectFile)
			if fsutil.Exists(filepath.Join(source, c.projectFile)) {
				return Tree{Dir: buildDir, Source: source, cache: c.cache}, true
			}
		}
	}
	return Tree{}, false
}
