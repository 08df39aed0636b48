// Package hint says why a run of nvcc or of the host linker failed, if the cause is a known one.
package hint

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/nvcc"
	"github.com/gogpu/gogpu/internal/text"
)

// A failure is the run to explain.
type failure nvcc.Failure

// For returns one hint for a failure that gogpu knows, or "". Like an error,
// it is printed after "gogpu: ", and has no final newline.
func For(failed nvcc.Failure) string {
	f := failure(failed)
	for _, hint := range []func() string{f.hintCompiler, f.hintInstruction, f.hintArchitecture, f.hintNamespace, f.hintLinkSize} {
		if message := hint(); message != "" {
			return text.PrintableLines("hint: " + message)
		}
	}
	return ""
}

func (f failure) resolve(path string) string { return fsutil.Resolve(f.Job.Dir, path) }

// line reads the arguments as nvcc does. A host linker's inputs, -L and -l are
// spelt the same, but may be in @files.
func (f failure) line() cmdline.Line {
	return cmdline.Parse(cmdline.ExpandResponseFiles(f.Job.Args, f.Job.Dir), f.Job.Dir, os.Getenv)
}

// sources returns the CUDA files that the call compiles.
func (f failure) sources() []string { return f.line().DeviceSources() }

// linkInputs returns the objects and libraries that the call names, each once.
func (f failure) linkInputs() []string {
	line := f.line()
	inputs := slices.DeleteFunc(line.Values(cmdline.Input), func(path string) bool {
		isLinkable := fsutil.NamesSharedLibrary(path) || slices.Contains([]string{".o", ".obj", ".a", ".lib"}, filepath.Ext(path))
		return !f.isFile(path) || !isLinkable
	})
	for _, name := range line.Values(cmdline.Library) {
		var paths []string
		for _, dir := range line.Values(cmdline.LibraryPath) {
			paths = append(paths, filepath.Join(dir, "lib"+name+".so"), filepath.Join(dir, "lib"+name+".a"))
		}
		if i := slices.IndexFunc(paths, f.isFile); i >= 0 {
			inputs = append(inputs, paths[i])
		}
	}
	slices.Sort(inputs)
	return slices.Compact(inputs)
}

func (f failure) isFile(path string) bool {
	info, err := os.Stat(f.resolve(path))
	return err == nil && info.Mode().IsRegular()
}
