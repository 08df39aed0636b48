package wrap

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/guard"
	"github.com/gogpu/gogpu/internal/verify"
)

// Link runs a link command and verifies the file that it writes. A link by nvcc
// gets the fleet's architectures too, and a command that links nothing is only run.
func Link(ctx context.Context, configPath string, command []string) error {
	if isGogpu(command[0]) || programName(command[0]) == "nvcc" || slices.Contains(command, "-dlink") {
		return Launch(ctx, configPath, command)
	}
	dir, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("cannot find the working folder: %w", err)
	}
	loaded, err := fleet.Load(ctx, fleet.Options{Search: config.Search{Explicit: configPath, Dir: dir}})
	if err != nil {
		return err
	}
	return newCall(Job{Fleet: loaded, Dir: dir, Args: command, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}).hostLink(ctx)
}

func (c *call) hostLink(ctx context.Context) error {
	args := c.withRuntimeForFleet(c.Args[1:])
	words := expandResponseFiles(args, c.Dir)
	inputs := &linkInputs{call: c}
	defer inputs.close()
	inputs.addLinkerWords(words)
	named := namedOutput(words)
	output := inputs.absolute(cmp.Or(named, "a.out"))
	before := cache.Stamp(output)
	c.guard = guard.Start([]string{output}, nil)
	defer c.guard.Finish()
	if err := c.run(ctx, process{path: c.Args[0], args: args}); err != nil || named == "" && cache.Stamp(output) == before {
		return err
	}
	name := c.shorten(output)
	err := c.open(output, name, func(file *fatbin.File) error {
		if len(file.Modules) == 0 {
			return nil
		}
		if err := c.Fleet.RequireTargets(); err != nil {
			return err
		}
		defer c.startLoader()()
		result, err := c.judge(ctx, file, name, c.targetsBuiltFor(ctx, file, inputs), inputs, false)
		if err != nil {
			return err
		}
		return c.conclude(result)
	})
	if err == nil {
		c.guard.Approve(output)
	}
	return err
}

// namedOutput returns the value of the last -o, or "".
func namedOutput(words []string) (output string) {
	for i, word := range words {
		switch {
		case i > 0 && (words[i-1] == "-o" || words[i-1] == "--output"):
			output = word
		case strings.HasPrefix(word, "--output="):
			output = strings.TrimPrefix(word, "--output=")
		case strings.HasPrefix(word, "-o") && output == "":
			// Only when nothing else names one, since other options begin like this.
			output = word[2:]
		}
	}
	return output
}

// withRuntimeForFleet replaces CMake's default, the static runtime, where a
// virtualiser or simulator has to substitute its own.
func (c *call) withRuntimeForFleet(args []string) []string {
	i := slices.IndexFunc(c.Fleet.Declared, func(target gencode.Target) bool { return target.Via != gencode.Direct })
	if i < 0 || !slices.Contains(args, "-lcudart_static") {
		return args
	}
	tree, inCMake := c.cmakeTree()
	if _, chosen := tree.Entry("CMAKE_CUDA_RUNTIME_LIBRARY"); chosen || !inCMake {
		return args
	}
	c.explain(fmt.Sprintf("linking the shared CUDA runtime, which %s needs", c.Fleet.Declared[i]))
	args = slices.Clone(args)
	for i, arg := range args {
		if arg == "-lcudart_static" {
			args[i] = "-lcudart"
		}
	}
	return args
}

// targetsBuiltFor leaves out local GPUs that the file does not serve, since they are best effort.
func (c *call) targetsBuiltFor(ctx context.Context, file *fatbin.File, inputs *linkInputs) []gencode.Target {
	return slices.DeleteFunc(c.Fleet.Targets(), func(target gencode.Target) bool {
		if !target.Local || len(c.Fleet.Declared) == 0 {
			return false
		}
		result, err := verify.Judge(ctx, file, verify.Options{
			Fleet: c.Fleet, Targets: []gencode.Target{target}, Building: true, Foreign: inputs.isForeign,
		})
		if err != nil || len(result.Targets) == 0 || result.Targets[0].Passes {
			return false
		}
		c.warn(fmt.Sprintf("%s is not built for %s: %s", c.shorten(file.Path), target, result.Targets[0].Reason))
		return true
	})
}

func expandResponseFiles(args []string, dir string) []string {
	var words []string
	for _, arg := range args {
		path, isFile := strings.CutPrefix(arg, "@")
		if !isFile {
			words = append(words, arg)
			continue
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		content, _ := os.ReadFile(path)
		inside, _ := shellquote.Split(string(content))
		words = append(words, inside...)
	}
	return words
}
