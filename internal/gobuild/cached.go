package gobuild

import (
	"context"
	"slices"

	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
)

// checkCached has the objects that came from the cache approved; the wrapper has
// done so for the others. This cannot be left to the link, which the go command
// skips for an up-to-date program or a cached test.
func (c *compiler) checkCached(ctx context.Context, pkg *kernelPackage, tasks []*task) error {
	// Relocatable objects are judged together with their device link.
	linkIsCached := slices.ContainsFunc(tasks, func(t *task) bool { return t.source == "" && !t.compiled })
	var outputs []*check.Output
	byRule := map[*config.Rule]*check.Output{}
	for _, t := range tasks {
		isApproved := t.compiled
		if t.set.RDC {
			isApproved = !linkIsCached
		}
		if isApproved {
			continue
		}
		out := byRule[t.scope.Rule]
		if out == nil {
			out = &check.Output{Name: pkg.ImportPath, Targets: c.served(t.scope), ExpectsJIT: true}
			outputs, byRule[t.scope.Rule] = append(outputs, out), out
		}
		out.Objects = append(out.Objects, check.Object{Path: t.object.Path, Name: t.name()})
	}
	for _, out := range outputs {
		if err := c.checker.Approve(ctx, *out); err != nil {
			return err
		}
	}
	return nil
}

// startChecker gives the session its checker, until the result is called.
func (s *session) startChecker(f *fleet.Fleet) (stop func()) {
	s.checker = check.New(f, nil, check.PrintTo(s.console))
	return s.checker.Close
}
