// Package nvcc makes one nvcc call: it decides the flags, runs nvcc and
// verifies what comes out.
package nvcc

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/ledger"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/proc/guard"
	"github.com/gogpu/gogpu/internal/proc/slots"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/toolchain"
)

// A Job is one nvcc call.
type Job struct {
	Fleet   *fleet.Fleet
	Toolkit *toolchain.Toolkit
	Dir     string // absolute
	Args    []string

	// Label names the output in messages, if its path would mean nothing to the user.
	Label string

	// LinkTargets replace the fleet in a device link whose objects were compiled under a rule.
	LinkTargets []gencode.Target

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Compile runs a job as the wrapper does, as one of several at once. If nvcc
// fails, the error is a [Failure].
func Compile(ctx context.Context, job Job) error {
	c := newCall(job)
	c.hasSiblings = true
	return c.build(ctx, cmdline.Parse(job.Args, job.Dir, os.Getenv))
}

// Passes returns the virtual architectures that [Compile] would compile a job's one source for.
func Passes(job Job) ([]gencode.Arch, error) {
	runs, err := newCall(job).decider().runs(cmdline.Parse(job.Args, job.Dir, os.Getenv))
	if err != nil {
		return nil, err
	}
	archs, err := runs[0].line.Archs(job.Toolkit.Toolkit)
	return virtualArchs(archs.Pairs), err
}

// A call is a job in progress.
type call struct {
	Job
	hasSiblings    bool
	hasOuterCcache bool
	findTree       func() (buildtree.Tree, bool)
	log            ledger.Run
	said           []string

	guard    *guard.Guard
	lease    *slots.Lease
	outputs  openOutputs
	checker  *check.Checker
	recorder *ledger.Recorder
}

func newCall(job Job) *call {
	job.Stdout, job.Stderr = cmp.Or(job.Stdout, io.Discard), cmp.Or(job.Stderr, io.Discard)
	findTree := sync.OnceValues(func() (buildtree.Tree, bool) { return buildtree.FindTree(job.Dir) })
	return &call{Job: job, findTree: findTree, log: ledger.Join(job.Dir), outputs: openOutputs{}}
}

// tree returns the build tree around the job's folder, or the zero value.
func (c *call) tree() buildtree.Tree {
	tree, _ := c.findTree()
	return tree
}

// build runs a command line under guard. Only verified outputs outlive it.
func (c *call) build(ctx context.Context, line cmdline.Line) error {
	c.lease = slots.Open()
	defer c.lease.Release()
	outputs := line.OutputPaths()
	c.guard = guard.Start(outputs, c.lease.TokenPipes())
	defer c.guard.Finish()

	if c.tree().IsCMake() && !buildtree.ProbesCompiler(line) {
		_, _ = io.WriteString(c.Stderr, c.tree().TakeNote())
	}
	runs, err := c.decider().runs(line)
	if err != nil {
		discardStale(line, outputs)
		return err
	}
	defer c.startChecker()()
	if slices.ContainsFunc(runs, run.isVerified) {
		c.checker.WarmUp()
	}
	err = c.performAll(ctx, runs)
	switch {
	case errors.Is(err, check.ErrRefused):
		discardStale(line, slices.DeleteFunc(outputs, c.guard.Approved))
	case err == nil && line.Has(cmdline.Run) && !line.WritesNoCode():
		return c.runProgram(ctx, line)
	}
	return err
}

func (c *call) decider() decider {
	return decider{Job: c.Job, tree: c.tree, scratchPath: c.guard.ScratchPath, explain: c.explain}
}

func (c *call) performAll(ctx context.Context, runs []run) error {
	var givenUp []gencode.Target
	for _, planned := range runs {
		for _, note := range planned.notes {
			c.tell(note)
		}
		if len(planned.parts) > 0 {
			// A link has no code for the local GPUs that its compiles went without.
			planned = planned.withoutLocals(givenUp)
		}
		perform := c.perform
		if planned.isVerified() && writesToStream(planned.line) {
			perform = c.performThroughFile
		}
		done, err := perform(ctx, planned)
		if err != nil {
			return err
		}
		givenUp = append(givenUp, lists.Without(planned.targets, done.targets)...)
	}
	return nil
}

// perform carries out a run and has its outputs approved. It returns the run as it was repaired.
func (c *call) perform(ctx context.Context, r run) (run, error) {
	defer c.outputs.close()
	r, err := c.compileAndRepair(ctx, r)
	if err != nil {
		return r, err
	}
	for _, output := range r.line.OutputPaths() {
		if r.isVerified() {
			if err := c.check(ctx, r, output); err != nil {
				return r, err
			}
		}
		if err := context.Cause(ctx); err != nil {
			return r, err
		}
		c.record(r.describe(output))
		c.guard.Approve(output)
	}
	return r, nil
}

// discardStale removes what an earlier build left at the outputs' paths, which
// may look up to date although the fleet has changed. It keeps what somebody has
// edited, which the next build judges instead.
func discardStale(line cmdline.Line, outputs []string) {
	for _, output := range outputs {
		isInput := slices.ContainsFunc(line.Values(cmdline.Input), func(input string) bool {
			return fsutil.Same(line.Resolve(input), output)
		})
		if !isInput && !ledger.Join(line.Dir).Ledger.WasEdited(output) {
			guard.Discard(output)
		}
	}
}

// say prints a message once.
func (c *call) say(message string) {
	if !slices.Contains(c.said, message) {
		c.said = append(c.said, message)
		text.Say(c.Stderr, message)
	}
}

// tell prints a note or a warning, unless another call of the same build has.
func (c *call) tell(message string) {
	if c.log.IsFirst(message) {
		c.say(message)
	}
}

func (c *call) warn(message string) { c.tell("warning: " + message) }

// explain prints a decision under GOGPU_VERBOSE.
func (c *call) explain(message string) {
	if text.Verbose() {
		c.say(message)
	}
}
