package nvcc

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/compile"
	"github.com/gogpu/gogpu/internal/proc"
	"github.com/gogpu/gogpu/internal/verdict"
)

// An attempt is what came of carrying out a run once. It is all that a repair may look at.
type attempt struct {
	toolkit gencode.Version

	// failed tells that nvcc did not succeed, and stderr is then what it printed.
	failed bool
	stderr string

	// pieces are the run's, with those marked that do not compile or have a flaw. It is nil if none is.
	pieces []Piece
	flaws  []flaw

	// symbols has an element for each module that was compiled in several passes.
	symbols []symbols

	// isMislabelled tells that a device link has labelled code with another pass than
	// its own, and that host code reads the label: see [withoutLTO].
	isMislabelled bool
}

// maxAttempts bounds how often one run is carried out, the trials of [blame] aside.
const maxAttempts = 4

// compileAndRepair carries out a run, and again as long as a repair proposes something
// better. It returns the run that was carried out last. The compiler's messages are
// held until then, so that those which are shown describe the output that was written.
func (c *call) compileAndRepair(ctx context.Context, r run) (run, error) {
	if len(r.pieces) < 2 && !r.linksWithLTO() {
		// Nothing could be repaired, so the messages need not wait.
		_, err := c.attempt(ctx, r, c.Stderr)
		return r, err
	}
	messages := proc.Hold(c.Stderr)
	last, err := c.attempt(ctx, r, messages)
	var warnings []verdict.Warning
	for range maxAttempts - 1 {
		proposed, found := propose(r, last)
		if !found || r.line.ReadsStdin() || ctx.Err() != nil {
			break
		}
		c.explain("compiling again, " + proposed.purpose)
		// The earlier output goes at once, so that no kill can leave it unverified.
		discardStale(r.line, r.line.OutputPaths())
		nextMessages := proc.Hold(c.Stderr)
		next, nextErr := c.attempt(ctx, proposed.run, nextMessages)
		if proposed.isGuess && next.failed {
			break
		}
		r, last, err, messages = proposed.run, next, nextErr, nextMessages
		warnings = append(warnings, proposed.warnings...)
	}
	messages.Release()
	if err != nil {
		return r, cmp.Or(context.Cause(ctx), err)
	}
	for _, warning := range warnings {
		c.log.Warn(c.Stderr, warning)
	}
	if len(last.flaws) > 0 {
		c.say(describeFlaws(c.Fleet, r, last).Error())
		return r, check.ErrRefused
	}
	return r, nil
}

// attempt carries out a run once, and looks at what came of it.
func (c *call) attempt(ctx context.Context, r run, messages io.Writer) (attempt, error) {
	a := attempt{toolkit: c.Toolkit.Version}
	err := c.compile(ctx, r.line, messages)
	if failure, ok := errors.AsType[compile.Failure](err); ok {
		a.failed, a.stderr = true, failure.Stderr
		if !r.line.ReadsStdin() {
			a.pieces = blame(r, failure, func(piece Piece) bool { return compiles(ctx, c.runner(), r, piece) })
		}
		return a, cmp.Or(context.Cause(ctx), error(Failure{Exit: failure.Exit, Job: c.Job, Pieces: a.pieces, Rule: r.scope.Rule}))
	}
	if err != nil || !r.isVerified() {
		return a, err
	}
	for _, output := range r.line.OutputPaths() {
		file := c.outputs.open(output)
		if file == nil {
			continue
		}
		if r.linksWithLTO() && !a.isMislabelled {
			a.isMislabelled = slices.ContainsFunc(file.Modules, misleadsCUB) || c.asksForOlderPass(r)
		}
		for module, pairs := range r.ownModules(file) {
			if len(virtualArchs(pairs)) > 1 && r.line.Phase() >= cmdline.Compile {
				a.symbols = append(a.symbols, symbolsOf(module, pairs))
			}
			a.flaws = append(a.flaws, unexcused(c.Fleet, r, output, flawsOf(r, module, pairs))...)
		}
	}
	if len(a.flaws) > 0 {
		a.pieces = slices.Clone(r.pieces)
		for _, flaw := range a.flaws {
			a.pieces[flaw.piece].Failed = true
		}
	}
	return a, nil
}
