package buildenv

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/proc"
)

// LinkerCommand is the hidden command that calls [RunLinker].
const LinkerCommand = "__ld"

// RunLinker runs a linker with the real toolkit's folders in place of a stand-in's. Makefiles
// often link with -rpath $(CUDA_HOME)/lib64, and their programs must start on machines without gogpu.
// It also notes the link's shared libraries, which the output names without their folders.
func RunLinker(ctx context.Context, command []string) error {
	args := command[1:]
	words := cmdline.ExpandResponseFiles(args, ".")
	check.RememberLibraries(words)
	if mended := WithRealFolders(words); !slices.Equal(mended, words) {
		args = mended
	}
	cmd := proc.Attached(command[0], args...)
	if path := os.Getenv("LD_RUN_PATH"); path != "" {
		cmd.Env = append(cmd.Environ(), "LD_RUN_PATH="+withRealFolders(path))
	}
	return proc.PassThrough(ctx, cmd)
}

// isPaddedByCMake reports a run path that ends in colons. CMake is going to replace it at
// installation, and fails then unless it finds its own text. The CMake module mends those.
func isPaddedByCMake(word string) bool { return strings.HasSuffix(word, ":") }

// WithRealFolders returns a command in which each folder of a stand-in toolkit that may
// hold libraries is replaced by the real one that it links to.
func WithRealFolders(command []string) []string {
	mended := slices.Clone(command)
	for i, word := range command {
		if strings.Contains(word, "/"+buildtree.StandInFolder+"/") && !isPaddedByCMake(word) {
			mended[i] = withRealFolders(word)
		}
	}
	return mended
}

func withRealFolders(word string) string {
	folder := regexp.MustCompile(`(/` + buildtree.StandInFolder + `)(?:/+bin/+\.\.)?/+(lib64|lib|targets|extras|nvvm)\b`)
	for _, match := range slices.Backward(folder.FindAllStringSubmatchIndex(word, -1)) {
		rootEnd, name, end := match[3], word[match[4]:match[5]], match[1]
		// Any character may stand in a path, so only the file system can tell where it begins.
		for start := range match[0] {
			if word[start] != '/' {
				continue
			}
			if target, err := os.Readlink(word[start:rootEnd] + "/" + name); err == nil {
				word = word[:start] + target + word[end:]
				break
			}
		}
	}
	return word
}
