package nvcc

import (
	"cmp"
	"fmt"
	"os"

	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/ledger"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/proc/guard"
)

// addConfigToRules makes a change of fleet rebuild the targets of a dependency file.
func (c *call) addConfigToRules(line cmdline.Line, path string) error {
	file, regular := guard.RegularFile(path)
	if !regular {
		return nil
	}
	rules, err := os.ReadFile(file)
	if err == nil {
		err = os.WriteFile(file, []byte(c.withConfig(line, string(rules))), 0o666)
	}
	if err != nil {
		return fmt.Errorf("cannot add gpu.toml to the dependency file: %w", err)
	}
	return nil
}

func (c *call) withConfig(line cmdline.Line, rules string) string {
	// The snippet rebuilds gogpu's own outputs at every make. A prerequisite would have make overwrite edited ones too.
	if c.log.Ledger.IsSnippets() {
		return rules
	}
	tree := c.tree()
	rules, ok := tree.WithFleet(rules, line, c.Fleet.Config.Path)
	if !ok {
		c.warn(fmt.Sprintf("an edit of %q will not rebuild: a dependency file cannot hold that path", c.Fleet.Config.Path))
	}
	// Under gogpu exec and the CMake module, the ledger rebuilds what was built for other targets.
	if c.Fleet.ReplacesDeclared() && c.log.Ledger == "" && tree.IsCMake() {
		c.explain("every build will compile this again, until one is for the fleet of gpu.toml")
		rules = tree.AlwaysStale(rules)
	}
	return rules
}

// record enters an approved output in the ledger, so that a change of plan rebuilds it.
func (c *call) record(out ledger.Output) {
	out.Name = cmp.Or(out.Name, c.Label, fsutil.ShortFrom(c.Dir, out.Path))
	if err := c.recorder.Record(out); err != nil {
		c.warn("a change of plan will not rebuild this output: " + err.Error())
	}
}

// describe returns what the ledger keeps of one output.
func (r run) describe(path string) ledger.Output {
	out := ledger.Output{Path: path, Name: r.label, Scope: r.scope, Lacks: r.lacks, Surplus: r.surplus}
	if r.isVerified() {
		out.Sources = lists.Map(r.line.DeviceSources(), r.line.Resolve)
	}
	return out
}
