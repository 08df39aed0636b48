package nvcc

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/proc/guard"
	"github.com/gogpu/gogpu/internal/verdict"
)

// startChecker gives the call its checker, and returns the function that closes it.
func (c *call) startChecker() (stop func()) {
	c.recorder = c.log.Recorder(c.Fleet, c.Stderr)
	c.checker = check.New(c.Fleet, c.Toolkit, c.recorder.Report)
	return c.checker.Close
}

// check has one output of a run approved.
func (c *call) check(ctx context.Context, r run, path string) error {
	line := r.line
	compiles := len(line.DeviceSources()) > 0
	out := check.Output{
		Path: path, Name: cmp.Or(r.label, c.Label, fsutil.ShortFrom(c.Dir, path)),
		Targets: r.targets, Link: c.linkOf(line),
		MayBeForeign:    line.Phase() >= cmdline.Compile && line.SteersHostTools(),
		OwnArchitecture: r.hasOwnArch,
		ExpectsJIT:      r.expectsJIT && (compiles || len(r.parts) > 0),
	}
	if line.EndsInDeviceLink() {
		out.Kind = check.DeviceLinked
	} else if compiles && line.Phase() <= cmdline.Compile {
		out.Kind = check.Compiled
	}
	if line.Phase() == cmdline.Intermediate {
		return c.checker.Skip(out.Name, verdict.Omission{Reason: verdict.UnknownFormat, Detail: "gogpu does not read OptiX IR or bare LTO-IR"})
	}
	if r.isTrusted && len(r.targets) == 0 {
		// It is for GPUs outside the fleet.
		return nil
	}
	for _, part := range r.parts {
		out.Objects = append(out.Objects, check.ObjectFor(part.line.Value(cmdline.OutputFile), part.label, part.scope))
	}
	keepsCallersArchs := r.scope.CallerArchs.Value == config.Keep && line.HasArchs()
	if keepsCallersArchs && (compiles || line.EndsInDeviceLink()) {
		// The setting has kept gogpu from mending the hole.
		out.Advice = verdict.Advice{Before: fmt.Sprintf(`remove caller_archs = "keep" (%s)`, r.scope.CallerArchs.At), ViaCMake: c.tree().IsCMake()}
	}
	out.Omissions = c.lookForBodies(ctx, r, path)
	out.File = c.outputs[path]
	return c.approve(ctx, out)
}

// approve makes a fresh output look older than any source until it is approved.
// So a build does not trust it if this process and its guard both die.
func (c *call) approve(ctx context.Context, out check.Output) error {
	if _, err := os.Lstat(out.Path); err != nil {
		return c.checker.Approve(ctx, out)
	}
	file, regular := guard.RegularFile(out.Path)
	if !regular {
		// Nothing is kept of what goes to /dev/null.
		return nil
	}
	written, err := os.Stat(file)
	if err != nil {
		return err
	}
	out.MayBeForeign = out.MayBeForeign && written.Size() > 0
	_ = os.Chtimes(file, time.Time{}, time.Unix(1, 0))
	if err := c.checker.Approve(ctx, out); err != nil {
		return err
	}
	_ = os.Chtimes(file, time.Time{}, written.ModTime())
	return nil
}

// newLink returns a link in this call's folder, without inputs yet.
func (c *call) newLink() check.Link {
	return check.Link{Dir: c.Dir, ShownFrom: c.Dir, ProjectDirs: []string{c.Dir, c.tree().Dir, c.tree().Source}}
}

// linkOf is zero for a line that links nothing.
func (c *call) linkOf(line cmdline.Line) check.Link {
	if line.Phase() < cmdline.DeviceLink && !line.EndsInDeviceLink() {
		return check.Link{}
	}
	list := func(option cmdline.Option) string { return strings.Join(line.Values(option), ",") }
	link := c.newLink()
	link.LinksDeviceCode = true
	link.AddLinkerWords(line.Values(cmdline.Input))
	link.Libraries = cmdline.SplitList(list(cmdline.Library))
	link.LibDirs = slices.Concat(cmdline.SplitList(list(cmdline.LibraryPath)), c.Toolkit.LibDirs)
	// nvcc gives these to a shell, where quotes keep a path with spaces together.
	forLinker, _ := shellquote.Split(strings.ReplaceAll(list(cmdline.LinkerFlags), ",", " "))
	link.AddLinkerWords(forLinker)
	if line.Phase() == cmdline.Link {
		// nvcc adds it unasked.
		link.Libraries = append(link.Libraries, "cudadevrt")
	}
	return link
}
