package nvcc

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/ledger"
	"github.com/gogpu/gogpu/internal/proc"
	"github.com/gogpu/gogpu/internal/proc/guard"
	"github.com/gogpu/gogpu/internal/verdict"
)

// Link runs a link command and verifies the file that it writes. A link by nvcc
// gets the fleet's architectures too, and a command that links nothing is only run.
func Link(ctx context.Context, configPath string, command []string) error {
	if buildtree.IsGogpu(command[0]) || buildtree.ProgramName(command[0]) == "nvcc" || slices.Contains(command, "-dlink") {
		return Launch(ctx, configPath, command)
	}
	dir, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("cannot find the working folder: %w", err)
	}
	job := Job{Dir: dir, Args: command, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	if buildtree.IsScratch(dir) || os.Getenv(linkingVariable) != "" {
		job.Args = command[1:]
		return runBeside(ctx, command[0], job)
	}
	job.Fleet, err = fleet.Load(ctx, fleet.Options{Search: fleet.Search{Explicit: configPath, Dir: dir}})
	if err != nil {
		return err
	}
	return newCall(job).hostLink(ctx)
}

// linkingVariable is set for the command of a link that gogpu will verify, which may lead to gogpu again.
const linkingVariable = "GOGPU_IN_LINK"

func (c *call) hostLink(ctx context.Context) error {
	args := c.Args[1:]
	words := cmdline.ExpandResponseFiles(args, c.Dir)
	if slices.Contains(words, staticRuntime) && c.needsSharedRuntime() {
		for i, word := range words {
			if word == staticRuntime {
				words[i] = "-lcudart"
			}
		}
		args = words
	}
	link := c.newLink()
	link.AddLinkerWords(words)
	output := fsutil.Resolve(c.Dir, cmp.Or(link.Output, "a.out"))
	before := cache.Identity(output)
	c.guard = guard.Start([]string{output}, nil)
	defer c.guard.Finish()
	if err := c.execute(ctx, proc.Command{Path: c.Args[0], Args: args, Env: []string{linkingVariable + "=1"}}); err != nil {
		return err
	}
	defer c.startChecker()()
	var err error
	switch {
	case link.Output != "" || cache.Identity(output) != before:
		err = c.approve(ctx, check.Output{Path: output, Name: fsutil.ShortFrom(c.Dir, output), Targets: c.Fleet.Targets(), Link: link, MayBeForeign: true})
		if err == nil && c.recorder.HasResult() && cache.Identity(output) != before {
			c.record(ledger.Output{Path: output})
		}
	case len(link.Files) > 0 && writesLinkedFile(c.Args[0], words):
		err = c.checker.Skip("the output of "+buildtree.ProgramName(c.Args[0]), verdict.Omission{Reason: verdict.OutputNotFound,
			Detail: "gogpu did not find its name in the command", Fix: "name it with -o"})
	}
	if err == nil {
		c.guard.Approve(output)
	}
	return err
}

// writesLinkedFile tells a linker or a compiler that links from other tools that take objects, such as ar.
func writesLinkedFile(program string, words []string) bool {
	name := buildtree.ProgramName(program)
	isOtherTool := slices.ContainsFunc([]string{"ar", "ranlib", "strip", "objcopy", "nm", "cmake", "rm", "cp", "mv", "echo"}, func(tool string) bool {
		return slices.Contains(strings.Split(name, "-"), tool)
	})
	return !isOtherTool && !slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"-c", "-E", "-S", "-###", "--version", "--help"}, word)
	})
}

// staticRuntime is how CMake links the CUDA runtime by default.
const staticRuntime = "-lcudart_static"

// needsSharedRuntime reports whether that default must give way, because a
// virtualiser or simulator substitutes its own runtime.
func (c *call) needsSharedRuntime() bool {
	i := slices.IndexFunc(c.Fleet.Declared, func(target gencode.Target) bool { return target.Via != gencode.Direct })
	if i < 0 {
		return false
	}
	if _, chosen := c.tree().Entry("CMAKE_CUDA_RUNTIME_LIBRARY"); chosen || !c.tree().IsCMake() {
		return false
	}
	c.explain(fmt.Sprintf("linking the shared CUDA runtime, which %s needs", c.Fleet.Declared[i]))
	return true
}
