package check

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/lists"
)

// A Link is what a link command says of its inputs and its output.
type Link struct {
	// Dir is the absolute folder that relative paths start from, and ShownFrom the one that messages start from.
	Dir, ShownFrom string

	// Libraries are the values of -l, and LibDirs those of -L.
	Files, Libraries, LibDirs []string

	// Shared are the shared libraries that the command names by their paths.
	Shared []string

	// Output is the file that the command names, or empty.
	Output string

	// ProjectDirs hold the project's own files, as does the folder of gpu.toml.
	// Dependencies hold those of others, even where they lie inside.
	ProjectDirs, Dependencies []string

	// LinksDeviceCode tells that the command does a device link too, as nvcc's does.
	LinksDeviceCode bool
}

// IsInput reports whether a file name is that of an object or archive, which may bring device code to a link.
func IsInput(name string) bool {
	return slices.Contains([]string{".o", ".obj", ".a", ".lib", ".lo", ".cubin", ".fatbin"}, filepath.Ext(name))
}

// AddLinkerWords reads the arguments of a host compiler that links.
func (l *Link) AddLinkerWords(words []string) {
	var own, forLinker []string
	for i := 0; i < len(words); i++ {
		if list, found := strings.CutPrefix(words[i], "-Wl,"); found {
			forLinker = append(forLinker, strings.Split(list, ",")...)
		} else if words[i] == "-Xlinker" && i+1 < len(words) {
			i++
			forLinker = append(forLinker, words[i])
		} else {
			own = append(own, words[i])
		}
	}
	// The compiler gives the linker its own -o first, and the last one counts.
	l.addWords(own)
	l.addWords(cmdline.ExpandResponseFiles(forLinker, l.Dir))
}

func (l *Link) addWords(words []string) {
	var named, joined string
	spellings := map[string]string{"-o": "--output=", "--output": "--output=", "-l": "-l", "--library": "-l", "-L": "-L", "--library-path": "-L"}
	for i := 0; i < len(words); i++ {
		word := words[i]
		if option, value, _ := strings.Cut(word, "="); spellings[word] != "" && i+1 < len(words) {
			i++
			word = spellings[word] + words[i]
		} else if option != word && strings.HasPrefix(option, "--") && spellings[option] != "" {
			word = spellings[option] + value
		}
		switch {
		case strings.HasPrefix(word, "--output="):
			named = strings.TrimPrefix(word, "--output=")
		case strings.HasPrefix(word, "-o") && !strings.HasPrefix(word, "-oformat"):
			joined = word[2:]
		case strings.HasPrefix(word, "-l"):
			l.Libraries = append(l.Libraries, word[2:])
		case strings.HasPrefix(word, "-L"):
			l.LibDirs = append(l.LibDirs, word[2:])
		case strings.HasPrefix(word, "-"):
		case IsInput(word):
			l.Files = append(l.Files, word)
		case fsutil.NamesSharedLibrary(word):
			l.Shared = append(l.Shared, word)
		}
	}
	// Other options begin with -o too, so "-oFILE" counts only when nothing else names one.
	l.Output = cmp.Or(named, joined, l.Output)
}

// paths returns each file and static library once.
func (l *Link) paths() []string {
	system, _ := filepath.Glob("/usr/lib/*-linux-gnu")
	folders := slices.Concat(l.libraryFolders(), system, []string{"/usr/local/lib", "/usr/lib64", "/usr/lib"})
	paths := lists.Map(l.Files, func(file string) string { return fsutil.Resolve(l.Dir, file) })
	paths = append(paths, l.findLibraries(l.Libraries, ".a", folders)...)
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (l *Link) libraryFolders() []string {
	return slices.Concat(l.LibDirs, filepath.SplitList(os.Getenv("LIBRARY_PATH")))
}

// isStubs reports the folder whose files stand in for the toolkit's shared libraries at a link, and have no code.
func isStubs(folder string) bool { return filepath.Base(folder) == "stubs" }

// RememberLibraries notes the shared libraries that a linker's words name, for [LibrariesOf].
func RememberLibraries(words []string) {
	link := Link{Dir: fsutil.RealPath(".")}
	link.addWords(words)
	output := fsutil.Resolve(link.Dir, cmp.Or(link.Output, "a.out"))
	cache.Open[[]string]("libraries").Save(linkKey(output), link.namedShared())
}

// LibrariesOf returns the shared libraries that the last link of a file named, if gogpu saw that link.
func LibrariesOf(output string) []string {
	paths, _ := cache.Open[[]string]("libraries").Load(linkKey(output))
	return paths
}

// linkKey resolves only the folder, since the output may not exist yet.
func linkKey(output string) string {
	return cache.Key("link", fsutil.RealPath(filepath.Dir(output)), filepath.Base(output))
}

// namedShared returns the shared libraries that the command names, by path or with -l and -L, and those that linker scripts among them name.
func (l *Link) namedShared() []string {
	var paths []string
	seen := map[string]bool{}
	var follow func(dir string, files, libraries []string)
	follow = func(dir string, files, libraries []string) {
		found := l.findLibraries(libraries, ".so", slices.DeleteFunc(l.libraryFolders(), isStubs))
		for _, file := range slices.Concat(files, slices.DeleteFunc(found, IsInput)) {
			path := fsutil.Resolve(dir, file)
			if seen[path] {
				continue
			}
			seen[path] = true
			if script, isScript := readLinkerScript(path); isScript {
				follow(filepath.Dir(path), script.Shared, script.Libraries)
			} else {
				paths = append(paths, path)
			}
		}
	}
	follow(l.Dir, l.Shared, l.Libraries)
	return paths
}

// findLibraries returns the files of -l libraries, in their form with one extension.
func (l *Link) findLibraries(libraries []string, extension string, folders []string) (paths []string) {
	for _, library := range libraries {
		name, exact := strings.CutPrefix(library, ":")
		if !exact {
			name = "lib" + name + extension
		}
		for _, folder := range folders {
			if path := filepath.Join(fsutil.Resolve(l.Dir, folder), name); fsutil.Exists(path) {
				paths = append(paths, path)
				break
			}
		}
	}
	return paths
}

// readLinkerScript returns the inputs of a file that stands in for a library, such as "INPUT(libv.so.1 -lw)".
func readLinkerScript(path string) (script Link, isScript bool) {
	const largestScript = 4 << 10
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > largestScript {
		return Link{}, false
	}
	content, err := os.ReadFile(path)
	if err != nil || slices.Contains(content, 0) {
		return Link{}, false
	}
	for _, word := range regexp.MustCompile(`(?s)/\*.*?\*/|"[^"]*"|[^\s(),]+`).FindAllString(string(content), -1) {
		if !strings.HasPrefix(word, "/*") {
			script.addWords([]string{strings.Trim(word, `"`)})
		}
	}
	return script, true
}
