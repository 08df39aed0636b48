package wrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/guard"
	"github.com/gogpu/gogpu/internal/load"
	"github.com/gogpu/gogpu/internal/report"
	"github.com/gogpu/gogpu/internal/verify"
)

// startLoader lets the driver start while nvcc runs, and returns what stops it.
func (c *call) startLoader() (stop func()) {
	if c.Fleet.Config.Verify.Load.Value == config.LoadOff {
		return func() {}
	}
	c.loader = load.Start(c.Fleet.Machine())
	return c.loader.Close
}

// check verifies one output of a step.
func (c *call) check(ctx context.Context, s step, output string) error {
	name := cmp.Or(s.label, c.Label, c.shorten(output))
	inputs := c.inputsOf(s.line)
	defer inputs.close()
	return c.open(output, name, func(file *fatbin.File) error {
		compiled := len(s.line.DeviceSources()) > 0
		if compiled && len(file.Modules) == 0 && s.line.Phase() <= cmdline.Compile {
			c.warn(name + " was not verified: its device code is not in readable form, as happens with the host compiler's -flto; verify the linked file")
		}
		if s.line.Phase() == cmdline.DeviceLink {
			file = inputs.withDeviceLink(file)
		}
		result, err := c.judge(ctx, file, name, s.targets, inputs, compiled && s.scope.CallerArchs.Value != config.Keep)
		if err != nil {
			return err
		}
		if s.scope.CallerArchs.Value == config.Keep && (compiled || s.line.Phase() == cmdline.DeviceLink) {
			c.blameKeep(result, s.scope.CallerArchs.At)
		}
		if err := c.conclude(result); err != nil || !compiled {
			return err
		}
		return c.provePTX(ctx, s, file, name, inputs)
	})
}

// open hands an output to examine. Until that approves, the file looks older
// than any source, in case this process and its guard both die.
func (c *call) open(output, name string, examine func(*fatbin.File) error) error {
	path, regular := guard.RegularFile(output)
	if _, err := os.Lstat(output); errors.Is(err, fs.ErrNotExist) {
		c.warn(name + " was not verified: no such file was written")
	}
	if !regular {
		return nil
	}
	written, err := os.Stat(path)
	if err != nil {
		return err
	}
	_ = os.Chtimes(path, time.Time{}, time.Unix(1, 0))
	file, err := fatbin.Open(path)
	if errors.Is(err, fatbin.ErrUnknownFormat) && written.Size() > 0 {
		c.warn(name + " was not verified: it is not a kind of file that gogpu reads")
		err = nil
	} else if err == nil {
		defer file.Close()
		err = examine(file)
	}
	if err == nil {
		_ = os.Chtimes(path, time.Time{}, written.ModTime())
	}
	return err
}

// judge gives the verdicts. jitWasPlanned tells that the plan has warned of JIT already.
func (c *call) judge(ctx context.Context, file *fatbin.File, name string, targets []gencode.Target, inputs *linkInputs, jitWasPlanned bool) (*verify.Result, error) {
	options := verify.Options{
		Fleet: c.Fleet, Targets: targets, Building: true, QuietJIT: jitWasPlanned,
		Foreign: inputs.isForeign, Loader: c.loader,
	}
	result, err := verify.Judge(ctx, file, options)
	if err == nil && (!result.OK() || len(result.Warnings) > 0) && inputs.label(file.Modules) {
		// Again, now that the modules have their files' names.
		result, err = verify.Judge(ctx, file, options)
	}
	if cause := context.Cause(ctx); cause != nil {
		return nil, cause
	}
	if err != nil {
		return nil, err
	}
	result.Path = name
	for i, warning := range result.Warnings {
		result.Warnings[i] = strings.Replace(warning, file.Path, name, 1)
	}
	return result, nil
}

func (c *call) conclude(result *verify.Result) error {
	for _, verdict := range result.Targets {
		c.explain(fmt.Sprintf("%s on %s: %s %v", result.Path, verdict.Target, verdict.Status, verdict.Images))
	}
	for _, loaded := range result.Load {
		c.explain(strings.TrimSpace(fmt.Sprintf("%s load check: %s %s %s", result.Path, loaded.Status, loaded.GPU, loaded.Reason)))
	}
	report.Problems(c.Stderr, result)
	if !result.OK() {
		return ErrUnverified
	}
	return nil
}

// blameKeep points at the setting that kept gogpu from mending a hole.
func (c *call) blameKeep(result *verify.Result, at config.Position) {
	_, inCMake := c.cmakeTree()
	for i, verdict := range result.Targets {
		if verdict.Passes {
			continue
		}
		other := verdict.Fix
		if inCMake && slices.Contains([]gencode.Code{gencode.NoKernelImage, gencode.UnsupportedPTXVersion}, verdict.Code) {
			other = fmt.Sprintf("add %s to CMAKE_CUDA_ARCHITECTURES", verdict.Target.Arch.Number())
		}
		result.Targets[i].Fix = fmt.Sprintf(`remove caller_archs = "keep" (%s), or %s`, at, other)
	}
}

// shorten returns a path from the working folder, if it is inside.
func (c *call) shorten(path string) string {
	if relative, err := filepath.Rel(c.Dir, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return filepath.Clean(path)
}
