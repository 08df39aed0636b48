package fleet

import (
	"cmp"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/kernels"
	"github.com/gogpu/gogpu/internal/text"
)

// A Scope is the part of the fleet that some code is for, with its settings.
type Scope struct {
	Targets     []gencode.Target
	PTX         config.Setting[bool]
	CallerArchs config.Setting[config.CallerArchs]

	// Rule is nil when no rule applies.
	Rule *config.Rule
}

// DefaultScope returns the scope of code that no rule matches.
func (f *Fleet) DefaultScope() Scope {
	return Scope{Targets: f.Targets(), PTX: f.Config.Build.PTX, CallerArchs: f.Config.Build.CallerArchs}
}

// ForSource returns the scope of a source file, given by its absolute path.
func (f *Fleet) ForSource(path string) Scope {
	if len(f.Config.Rules) == 0 {
		return f.DefaultScope()
	}
	file := locate(f.Config.Dir(), path)
	for i := range f.Config.Rules {
		if rule := &f.Config.Rules[i]; file.matchesAny(rule.Files) {
			return Scope{Targets: f.targetsOf(rule), PTX: rule.PTX, CallerArchs: rule.CallerArchs, Rule: rule}
		}
	}
	return f.DefaultScope()
}

func (f *Fleet) targetsOf(rule *config.Rule) []gencode.Target {
	var targets []gencode.Target
	for _, target := range f.Targets() {
		targets = append(targets, f.underRule(rule, target)...)
	}
	if len(targets) == 0 {
		// The file must still compile, and may do so for these GPUs only.
		return slices.Clone(rule.Targets)
	}
	return targets
}

// underRule returns the target in each variant that a rule asks for, or nothing
// when the rule leaves it out. Targets of gpu.toml go by name, and others by capability.
func (f *Fleet) underRule(rule *config.Rule, target gencode.Target) []gencode.Target {
	if len(rule.Targets) == 0 {
		return []gencode.Target{target}
	}
	byName := !target.Local && slices.ContainsFunc(f.Config.TargetsWithCapability(target), func(t config.Target) bool { return t.Name == target.Name })
	var variants []gencode.Target
	for _, wanted := range rule.Targets {
		if !config.SameGPU(wanted, target) || byName && wanted.Name != target.Name {
			continue
		}
		variant := target
		variant.Arch.Variant = cmp.Or(wanted.Arch.Variant, target.Arch.Variant)
		variants = append(variants, variant)
	}
	return text.Distinct(variants)
}

// Excuses reports whether the rules say that none of a module's kernels is
// meant for the target. For each kernel, the first rule that matches it decides.
func (f *Fleet) Excuses(target gencode.Target, demangledKernels []string) bool {
	for _, kernel := range demangledKernels {
		names := kernels.Spellings(kernel)
		i := slices.IndexFunc(f.Config.Rules, func(rule config.Rule) bool { return matchesKernel(rule.Kernels, names) })
		if i < 0 || len(f.underRule(&f.Config.Rules[i], target)) > 0 {
			return false
		}
	}
	return len(demangledKernels) > 0
}

// AllowsPartial reports whether allow_partial names the file at path.
func (f *Fleet) AllowsPartial(path string) bool {
	globs := f.Config.Verify.AllowPartial
	return len(globs) > 0 && locate(f.Config.Dir(), path).matchesAny(globs)
}

// Covers reports whether a rule for shipped files means them for a target.
func (f *Fleet) Covers(rule *config.Rule, target gencode.Target) bool {
	return len(rule.Targets) > 0 && len(f.underRule(rule, target)) > 0
}

// TargetsWithout returns the words for a rule's targets that leave out the failing ones and as
// little else as they can: the rest of the fleet, and the other GPUs that the file was built for.
func (f *Fleet) TargetsWithout(failing []gencode.Target, builtFor []gencode.Capability) []string {
	var words []string
	var covered []gencode.Target
	offer := func(word string) {
		meant, err := f.Config.RuleTargets(word)
		rule := &config.Rule{Targets: meant}
		isNew := slices.ContainsFunc(meant, func(target gencode.Target) bool { return !f.Covers(&config.Rule{Targets: covered}, target) })
		if err == nil && isNew && !slices.ContainsFunc(failing, func(target gencode.Target) bool { return f.Covers(rule, target) }) {
			words, covered = append(words, word), append(covered, meant...)
		}
	}
	for _, target := range f.Config.Targets {
		offer(target.Name)
	}
	for _, target := range f.Targets() {
		if target.Local || target.Name == "" {
			target.Name = target.Arch.Capability.String()
		}
		offer(target.Name)
	}
	// Without a declared fleet, the next command may ask about any GPU.
	if len(words) == 0 || len(f.Config.Targets) == 0 {
		for _, capability := range builtFor {
			offer(capability.String())
		}
	}
	return words
}
