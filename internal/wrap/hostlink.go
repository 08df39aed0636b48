package wrap

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/guard"
	"github.com/gogpu/gogpu/internal/verify"
)

// HostLink runs the link command in job.Args, which is not nvcc's, and verifies
// the file that its -o names. Any other command is only run. job.Toolkit may be nil.
func HostLink(ctx context.Context, job Job) error {
	c := newCall(job)
	words := expandResponseFiles(job.Args[1:], job.Dir)
	inputs := &linkInputs{call: c}
	defer inputs.close()
	inputs.addLinkerWords(words)
	var outputs []string
	if i := slices.Index(words, "-o"); i >= 0 && i+1 < len(words) {
		outputs = []string{inputs.absolute(words[i+1])}
	}
	c.guard = guard.Start(outputs, nil)
	defer c.guard.Finish()
	if err := c.run(ctx, process{path: job.Args[0], args: job.Args[1:]}); err != nil || len(outputs) == 0 {
		return err
	}
	name := c.shorten(outputs[0])
	err := c.open(outputs[0], name, func(file *fatbin.File) error {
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
		c.guard.Approve(outputs[0])
	}
	return err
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
