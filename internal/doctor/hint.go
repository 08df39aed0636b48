package doctor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/toolchain"
)

// A Call is a run of nvcc, or of the host linker, that failed.
type Call struct {
	Toolkit *toolchain.Toolkit // nil for the host linker
	Fleet   *fleet.Fleet       // may be nil
	Args    []string
	Dir     string
}

// Hint returns one hint for a failure that gogpu knows, or "". Like an error,
// it is printed after "gogpu: ", and has no final newline.
func Hint(stderr string, call Call) string {
	if call.Fleet == nil {
		call.Fleet = &fleet.Fleet{Config: config.Default()}
	}
	for _, hint := range []func(string, Call) string{hintCompiler, hintInstruction, hintNamespace, hintLinkSize} {
		if message := hint(stderr, call); message != "" {
			return text.PrintableLines("hint: " + message)
		}
	}
	return ""
}

func (c Call) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}

// words returns the arguments without the output, and with response files read.
func (c Call) words() []string {
	var words []string
	previous := ""
	for _, arg := range c.Args {
		file, isResponse := strings.CutPrefix(arg, "@")
		switch {
		case previous == "-o" || previous == "--output-file":
		case isResponse || previous == "--options-file" || previous == "-optf":
			content, _ := os.ReadFile(c.resolve(file))
			more, _ := shellquote.Split(string(content))
			words = append(words, more...)
		default:
			words = append(words, arg)
		}
		previous = arg
	}
	return words
}

// sources returns the CUDA files that the call compiles.
func (c Call) sources() []string {
	return slices.DeleteFunc(c.words(), func(word string) bool { return filepath.Ext(word) != ".cu" || strings.HasPrefix(word, "-") })
}

// linkInputs returns the objects and libraries that the call names, each once.
func (c Call) linkInputs() []string {
	var dirs, inputs []string
	words := c.words()
	for _, word := range words {
		if dir, ok := strings.CutPrefix(word, "-L"); ok {
			dirs = append(dirs, dir)
		}
	}
	for _, word := range words {
		var paths []string
		if name, ok := strings.CutPrefix(word, "-l"); ok {
			for _, dir := range dirs {
				paths = append(paths, filepath.Join(dir, "lib"+name+".so"), filepath.Join(dir, "lib"+name+".a"))
			}
		} else if isShared(word) || slices.Contains([]string{".o", ".obj", ".a", ".lib"}, filepath.Ext(word)) {
			paths = []string{word}
		}
		if i := slices.IndexFunc(paths, c.isFile); i >= 0 {
			inputs = append(inputs, paths[i])
		}
	}
	slices.Sort(inputs)
	return slices.Compact(inputs)
}

func (c Call) isFile(path string) bool {
	info, err := os.Stat(c.resolve(path))
	return err == nil && info.Mode().IsRegular()
}

func isShared(path string) bool {
	return filepath.Ext(path) == ".so" || strings.Contains(filepath.Base(path), ".so.")
}
