package buildtree

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/toolchain"
)

// AsksForSettings reports the call by which CMake learns nvcc's settings. It fails by design.
func AsksForSettings(args []string) bool { return slices.Contains(args, "__cmake_determine_cuda") }

// IdentifiesCompiler reports the build whose output CMake freezes in its cache.
func IdentifiesCompiler(line cmdline.Line) bool {
	return slices.ContainsFunc(line.Values(cmdline.Input), func(input string) bool {
		return filepath.Base(input) == "CMakeCUDACompilerId.cu"
	})
}

// IsScratch reports a folder in which CMake or Meson tests the compiler.
func IsScratch(dir string) bool {
	dir = filepath.ToSlash(dir) + "/"
	// Not all of CMakeFiles: FindCUDA compiles real objects there.
	return slices.ContainsFunc([]string{"/CMakeFiles/CMakeScratch/", "/CMakeFiles/CMakeTmp/", "/CMakeFiles/_CMakeLTOTest-", "/CompilerIdCUDA/", "/meson-private/"},
		func(part string) bool { return strings.Contains(dir, part) })
}

// IsCMake reports whether the tree is CMake's, and its first configure has ended.
func (t Tree) IsCMake() bool { return t.Value("CMAKE_CACHE_MAJOR_VERSION") != "" }

// IsDefaultArch reports whether the line's only architecture is the one that
// CMake falls back on, and the user did not choose it.
func (t Tree) IsDefaultArch(line cmdline.Line, pairs []gencode.Pair, toolkit gencode.Toolkit) bool {
	fallback := defaultArch(toolkit)
	hasOneFlag := !line.Has(cmdline.Arch) && len(line.Values(cmdline.Gencode)) == 1
	if !hasOneFlag || slices.ContainsFunc(pairs, func(pair gencode.Pair) bool { return pair.Arch != fallback }) {
		return false
	}
	// A -D on the command line has another type or help text.
	entry, _ := t.Entry("CMAKE_CUDA_ARCHITECTURES")
	if entry != (CacheEntry{Type: "STRING", Value: fallback.Number(), Help: "CUDA architectures"}) {
		return false
	}
	isFromVariable := fsutil.Exists(filepath.Join(platformDir(t), "CompilerIdCUDA", chosenArchsFile))
	return !isFromVariable && !t.namesArchs(line, []string{fallback.Number()})
}

// listFiles returns the CMake files that are likely to set up the line's target.
// They follow from the output's folder, which a compile and its device link share.
func listFiles(tree Tree, line cmdline.Line) []string {
	paths := []string{filepath.Join(tree.Source, "CMakeLists.txt")}
	modules, _ := fs.Glob(os.DirFS(tree.Source), "cmake/*.cmake")
	for _, module := range modules {
		paths = append(paths, filepath.Join(tree.Source, module))
	}
	binaryDir, _, _ := strings.Cut(filepath.ToSlash(line.Resolve(line.Value(cmdline.OutputFile))), "/CMakeFiles/")
	for dir := fsutil.RelativeTo(tree.Dir, binaryDir); filepath.IsLocal(dir) && dir != "."; dir = filepath.Dir(dir) {
		paths = append(paths, filepath.Join(tree.Source, dir, "CMakeLists.txt"))
	}
	return paths
}

// platformDir is where CMake keeps what it has learnt about the compilers.
func platformDir(tree Tree) string {
	version := lists.Map([]string{"MAJOR", "MINOR", "PATCH"}, func(part string) string { return tree.Value("CMAKE_CACHE_" + part + "_VERSION") })
	return filepath.Join(tree.Dir, "CMakeFiles", strings.Join(version, "."))
}

// IsOfDroppedTarget reports an object of a target that its CMake project no longer has.
func IsOfDroppedTarget(object string) bool {
	target := regexp.MustCompile(`^.*/CMakeFiles/[^/]+\.dir\b`).FindString(object)
	if target == "" {
		return false
	}
	for folder := range fsutil.Upward(filepath.Dir(object)) {
		if listed, err := os.ReadFile(filepath.Join(folder, "CMakeFiles", "TargetDirectories.txt")); err == nil {
			return !strings.Contains(string(listed), strings.TrimPrefix(target, folder)+"\n")
		}
	}
	return false
}

// moduleStamp is the file of the CMake module that changes with the plan, from the top of the tree.
const moduleStamp = "CMakeFiles/gogpu.stamp"

// ModuleStamp returns the stamp of the CMake module in the nearest build tree, or "".
func ModuleStamp(dir string) string {
	for folder := range fsutil.Upward(dir) {
		if stamp := filepath.Join(folder, moduleStamp); fsutil.Exists(stamp) {
			return stamp
		}
	}
	return ""
}

// defaultArch is what nvcc builds without architecture flags.
func defaultArch(toolkit gencode.Toolkit) gencode.Arch {
	maxwell := gencode.Arch{Capability: 52}
	if startsAtMaxwell := toolkit.Version.Major >= 11 && toolkit.Builds(maxwell); startsAtMaxwell || len(toolkit.Archs) == 0 {
		return maxwell
	}
	return toolkit.Archs[0]
}

// CheckToolkit stops a build that would mix the headers of one toolkit with the
// runtime of the one that CMake found when it configured. Where the mixture may
// work, it returns a warning instead.
func (t Tree) CheckToolkit(toolkit *toolchain.Toolkit) (warning *problem.Problem, err error) {
	if !t.IsCMake() {
		return nil, nil
	}
	record := t.compilerRecord()
	// gogpu may be only a custom command in a tree that has its own compiler.
	if t.Value("GOGPU_EXECUTABLE") == "" && !IsGogpu(recordedValue(record, "CMAKE_CUDA_COMPILER")) {
		return nil, nil
	}
	const mixes = "the program would get the headers of one toolkit and the runtime of the other"
	if recorded := recordedValue(record, "CMAKE_CUDA_COMPILER_VERSION"); recorded != "" && recorded != toolkit.Release {
		return nil, problem.New("%s was configured with CUDA %s, but this build would use the toolkit %s at %s", t.Dir, recorded, toolkit.Release, toolkit.NVCC).
			Because(mixes).
			Fix("point GOGPU_NVCC at the nvcc %s, or delete CMakeCache.txt and CMakeFiles there and configure again", recorded)
	}
	// find_package(CUDAToolkit) makes its own search when it comes before the CUDA language.
	path := t.Value("CUDAToolkit_NVCC_EXECUTABLE")
	if path == "" || fsutil.Same(path, toolkit.NVCC) {
		return nil, nil
	}
	found, _ := toolchain.Describe(path)
	if found == nil || found.Version == toolkit.Version {
		return nil, nil
	}
	mixed := problem.New("find_package(CUDAToolkit) found %s, but the compiles use %s", found, toolkit).Because(mixes).
		Fix("delete CMakeCache.txt in %s, and configure again under \"gogpu exec\" or with -DCUDAToolkit_ROOT=%s", t.Dir, toolkit.Root)
	if found.Version.Major == toolkit.Version.Major {
		return mixed, nil
	}
	return nil, mixed
}

func (t Tree) compilerRecord() string {
	record, _ := os.ReadFile(filepath.Join(platformDir(t), "CMakeCUDACompiler.cmake"))
	return string(record)
}

func recordedValue(record, name string) string {
	_, rest, _ := strings.Cut(record, "set("+name+` "`)
	value, _, _ := strings.Cut(rest, `"`)
	return value
}
