package nvcc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/lists"
)

// withoutGivenArchs removes the architectures that gogpu itself has given to the project.
// They are for the whole fleet, and as the caller's they would keep a rule from narrowing a file.
func (c *call) withoutGivenArchs(line cmdline.Line) cmdline.Line {
	line = c.tree().WithoutGivenArchs(line)
	given := strings.Fields(os.Getenv(buildtree.GivenPrefix + buildtree.GencodeVariable))
	if len(given) == 0 || buildtree.ProbesCompiler(line) {
		return line
	}
	asked, _ := line.Archs(c.Toolkit.Toolkit)
	flags := gencode.Plan{Pairs: asked.Pairs}.Args()
	if !slices.Equal(slices.Sorted(slices.Values(flags)), slices.Sorted(slices.Values(given))) {
		return line
	}
	hasRule := false
	for _, source := range line.DeviceSources() {
		scope := c.Fleet.ForSource(filepath.Clean(line.Resolve(source)))
		if !c.keepsPasses(scope, asked.Pairs) {
			return line
		}
		hasRule = hasRule || scope.Rule != nil
	}
	if hasRule {
		return line.WithoutArchs()
	}
	return line
}

// keepsPasses reports whether each target of a scope would run the same pass without the pairs as with
// them. Only then may they go, since the source's author may have written the very flags that gogpu gave.
func (c *call) keepsPasses(scope fleet.Scope, pairs []gencode.Pair) bool {
	plan, err := c.Fleet.Plan(scope, c.Toolkit.Toolkit, nil)
	return err == nil && lists.All(plan.Served, func(service gencode.Service) bool {
		pair, _ := pickedPair(pairs, service.Target)
		return pair.Virtual.Capability == service.Pass.Capability
	})
}
