package fleet

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/lists"
)

// A ProposedRule is a [[rule]] for the user to paste.
type ProposedRule struct {
	Files, Kernels, Targets []string

	// before is the rule that applies today, or nil. The first rule that matches decides.
	before *config.Rule
}

// ProposeRule returns a rule for some targets, to take the place of the current one, which may be nil.
func (f *Fleet) ProposeRule(current *config.Rule, targets []string) ProposedRule {
	// Targets that this command leaves out have not been tried, and keep their code.
	for _, declared := range f.Config.Targets {
		tried := slices.ContainsFunc(f.Targets(), func(t gencode.Target) bool { return t.Arch.Capability == declared.Arch.Capability })
		if !tried && current == nil && !slices.Contains(targets, declared.Name) {
			targets = append(targets, declared.Name)
		}
	}
	return ProposedRule{Targets: targets, before: current}
}

// GlobFor returns the pattern by which a rule names a source, given by its absolute path.
func (f *Fleet) GlobFor(source string) string {
	// These are the characters that gpu.toml lets a backslash escape.
	escape := strings.NewReplacer("[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`, "?", `\?`).Replace
	if relative, err := filepath.Rel(f.Config.Dir(), source); f.Config.Path != "" && err == nil && filepath.IsLocal(relative) {
		return escape(filepath.ToSlash(relative))
	}
	return "**/" + escape(filepath.Base(source))
}

// Lines returns the rule as TOML.
func (r ProposedRule) Lines() []string {
	lines := []string{"[[rule]]"}
	add := func(key string, items []string) {
		if len(items) > 0 {
			lines = append(lines, key+" = ["+strings.Join(lists.Map(items, strconv.Quote), ", ")+"]")
		}
	}
	add("files", r.Files)
	add("kernels", r.Kernels)
	add("targets", r.Targets)
	return lines
}

// Place returns words that say where in gpu.toml the rule must stand, or "" if that does not matter.
func (r ProposedRule) Place() string {
	if r.before == nil {
		return ""
	}
	return fmt.Sprintf(", before the one at %s", r.before.At)
}
