package buildexec

import (
	"bytes"
	"debug/elf"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/kernels"
	"github.com/gogpu/gogpu/internal/lists"
)

// No ledger knows a file from before gogpu was adopted. It is taken for one of the project's
// outputs if it was compiled from the project's sources. The binary's symbols name those
// sources. Where strip has removed the symbols, its kernels are looked for in the sources.

// findSources returns the paths of the project's sources and headers, by their first names.
func (s *search) findSources() map[string][]string {
	sources := map[string][]string{}
	built := slices.Concat(s.builtIn, s.folders)[0]
	tree, _ := buildtree.FindTree(built)
	for _, folder := range lists.Without([]string{built, s.fleet.Config.Dir(), tree.Source}, []string{""}) {
		for path := range buildtree.Files(folder, nil) {
			if isCompiled(path) || slices.Contains([]string{".cuh", ".h", ".hpp", ".inl"}, filepath.Ext(path)) {
				sources[firstName(path)] = append(sources[firstName(path)], path)
			}
		}
	}
	return sources
}

func isCompiled(path string) bool {
	return slices.Contains([]string{".cu", ".cpp", ".cc", ".cxx", ".ptx"}, filepath.Ext(path))
}

func (s *search) hasSource(name string) bool {
	return slices.ContainsFunc(s.sources()[firstName(name)], isCompiled)
}

// findKernelNames returns the words that come before a bracket in the project's declarations of kernels.
func (s *search) findKernelNames() map[string]bool {
	declaration, name := regexp.MustCompile(`__global__[^;{]*`), regexp.MustCompile(`(\w+)\s*\(`)
	names := map[string]bool{}
	for _, paths := range s.sources() {
		for _, path := range paths {
			content, _ := os.ReadFile(path)
			for _, match := range name.FindAllSubmatch(bytes.Join(declaration.FindAll(content, -1), []byte(";")), -1) {
				names[string(match[1])] = true
			}
		}
	}
	return names
}

// buildWords returns the text in which a build may name a file: its command, its environment and its build files.
func buildWords(files map[string]fs.FileInfo) string {
	const largest = 1 << 20
	isBuildFile := regexp.MustCompile(`(?i)makefile|justfile|^(scons|wscript|cmakelists|build|setup)|\.(mk|mak|make|inc|sh|ninja|cmake|build)$`)
	isShellsOwn := regexp.MustCompile(`^(PWD|OLDPWD|_)=`).MatchString
	words := slices.Concat(os.Args, slices.DeleteFunc(os.Environ(), isShellsOwn))
	for path, info := range files {
		if info.Size() < largest && isBuildFile.MatchString(info.Name()) {
			content, _ := os.ReadFile(path)
			words = append(words, string(content))
		}
	}
	return strings.Join(words, "\n")
}

// isNamedByBuild reports a whole word of the command, the environment or a build file.
func (s *search) isNamedByBuild(name string) bool {
	return regexp.MustCompile(`(^|\W)` + regexp.QuoteMeta(name) + `($|\W)`).MatchString(s.buildWords())
}

// isSoleImageOfSource reports a k.ptx or k.cubin that nvcc has compiled from the project's k.cu. Any other
// such file may be one of a set with one for each GPU, a source itself, or something that nvcc -keep has left.
func (s *search) isSoleImageOfSource(path string) bool {
	name, stem := firstName(path), fsutil.Stem(path)
	isNamedAfterSource := stem == name || stem == name+".cu"
	hasSource := isNamedAfterSource && slices.ContainsFunc(s.sources()[name], func(source string) bool { return filepath.Ext(source) == ".cu" })
	if !hasSource || fsutil.Exists(filepath.Join(filepath.Dir(path), name+".module_id")) {
		return false
	}
	content, _ := os.ReadFile(path)
	return filepath.Ext(path) == ".cubin" || fatbin.IsCompiledPTX(content)
}

// isFromSources reports whether any of a binary's device code was compiled from the project's sources.
func (s *search) isFromSources(path string) bool { return s.shareFromSources(path) > 0 }

// isMostlyFromSources asks more, since another's library may share a file name or two with the project.
func (s *search) isMostlyFromSources(path string) bool { return s.shareFromSources(path) >= 0.5 }

func (s *search) shareFromSources(path string) float64 {
	file, err := fatbin.Open(path)
	if err != nil {
		return 0
	}
	defer file.Close()
	if len(file.Modules) == 0 {
		return 0
	}
	names := compiledNames(path)
	for _, module := range file.Modules {
		if module.Member != "" {
			names = append(names, module.Member)
		}
	}
	if check.IsInput(path) || hasOneArchitecture(path) {
		names = append(names, path)
	}
	if len(names) > 0 {
		return float64(lists.Count(names, s.hasSource)) / float64(len(names))
	}
	if s.isOwnStripped(path, file) {
		return 1
	}
	return 0
}

// isOwnStripped also goes by the file's name, since macros and libraries make kernels that no source declares.
func (s *search) isOwnStripped(path string, file *fatbin.File) bool {
	// A build also names the libraries that it links against, but seldom the programs of others.
	isKnownName := s.hasSource(path) || s.isNamedByBuild(filepath.Base(path))
	if file.Format == fatbin.Program && isKnownName {
		return true
	}
	var names []string
	for _, module := range file.Modules {
		mangled, _ := module.Kernels()
		for _, signature := range kernels.Signatures(mangled) {
			if name := kernels.BareName(signature); !strings.HasPrefix(name, "cub::") && !strings.HasPrefix(name, "thrust::") {
				names = append(names, name[strings.LastIndexByte(name, ':')+1:])
			}
		}
	}
	if len(names) == 0 {
		return s.hasSource(strings.TrimPrefix(filepath.Base(path), "lib"))
	}
	return 2*lists.Count(names, func(name string) bool { return s.kernelNames()[name] }) >= len(names)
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
