package gosource

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/gocmd"
)

// A Compile is a line such as //go:generate nvcc -O3 -c k.cu -o k.o. Its paths are absolute.
type Compile struct {
	Source, Object string

	// Line lacks the input, the output, the phase and the architectures.
	Line cmdline.Line
}

// HasGenerators reports whether a Go file in dir has a //go:generate line, other than one that runs gogpu generate.
func HasGenerators(dir string) bool {
	files, _ := fs.Glob(os.DirFS(dir), "*.go")
	for _, file := range files {
		content, _ := os.ReadFile(filepath.Join(dir, file))
		for line := range strings.Lines(string(content)) {
			if strings.HasPrefix(line, "//go:generate ") && !strings.Contains(line, "gogpu generate") {
				return true
			}
		}
	}
	return false
}

// GenerateLines returns the lines of a Go file that compile one CUDA source to an object.
func GenerateLines(goFile string) []Compile {
	content, _ := os.ReadFile(goFile)
	dir, _ := filepath.Abs(filepath.Dir(goFile))
	var compiles []Compile
	for text := range strings.Lines(string(content)) {
		command, ok := strings.CutPrefix(text, "//go:generate ")
		if !ok {
			continue
		}
		words, _ := gocmd.Split(strings.TrimPrefix(command, "go tool "))
		if len(words) == 0 || filepath.Base(words[0]) != "nvcc" && words[0] != "gogpu" {
			continue
		}
		line := cmdline.Parse(words[1:], dir, func(string) string { return "" })
		sources, outputs := line.DeviceSources(), line.Outputs()
		if line.Phase() == cmdline.Compile && len(sources) == 1 && len(outputs) == 1 {
			compiles = append(compiles, Compile{
				Source: fsutil.Resolve(dir, sources[0]), Object: fsutil.Resolve(dir, outputs[0]),
				Line: line.WithoutPhase().WithoutArchs().Without(cmdline.Input, cmdline.OutputFile),
			})
		}
	}
	return compiles
}
