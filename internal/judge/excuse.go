package judge

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
)

// excuse finds the modules that the target may do without.
func (t *trial) excuse(s *selection) error {
	excuseOptional := func(isNeeded func(*module) bool, why verdict.Excuse) {
		for _, i := range s.optional(isNeeded) {
			if s.fits[i].status == verdict.Fails && s.fits[i].excuse == "" {
				s.fits[i].excuse = why
			}
		}
	}
	if t.allowsPartial() {
		// A user who allows partial coverage may know that even the general modules are not needed.
		excuseOptional(func(*module) bool { return false }, verdict.ByPermission)
	}
	if t.isSupplied() {
		for _, i := range s.optionalStrings() {
			s.fits[i].excuse = verdict.ByDriverCheck
		}
	}
	// Without its general modules a library chooses nothing, and a failure should count all that is missing.
	if t.isSupplied() && !s.lacksGeneral() {
		excuseOptional(s.neededBy(t.owner), verdict.ByDesign)
	}
	// A part of a program may hold no code for a target, but a finished file must hold some.
	isPartial := statusOf(s.fits) == verdict.Partial
	for _, i := range s.blamed() {
		isHole := isPartial && s.fits[i].status == verdict.Fails
		why, err := t.excuseModule(s, i, isHole || t.subject.inBuild())
		if err != nil {
			return err
		}
		s.fits[i].excuse = why
	}
	return nil
}

// excuseModule says why one module need not load, if there is a reason. A rule's kernel names
// are tried before its files, because gogpu verify can see the names later, and the files not.
func (t *trial) excuseModule(s *selection, i int, rulesApply bool) (verdict.Excuse, error) {
	m := s.modules[i]
	if t.isThirdParty(m) {
		return verdict.ByOrigin, nil
	}
	if rulesApply && t.Policy.ExcusesKernels != nil {
		names, err := m.signatures(true)
		if err != nil || t.Policy.ExcusesKernels(s.declared, names) {
			return verdict.ByRule, err
		}
	}
	switch {
	case t.takesAsOptional && s.wasBuiltForOthers(i):
		return verdict.ByPackage, nil
	case !t.originOf(m).IsMeantFor(s.declared):
		return verdict.ByFileRule, nil
	case t.Policy.TrustsArchs && !t.isSupplied() && s.hasNothingFor(i):
		return verdict.ByTrust, nil
	default:
		return "", nil
	}
}

// hasNothingFor reports whether a module has no image for the target's GPU, under any driver.
func (s *selection) hasNothingFor(i int) bool {
	m := s.modules[i]
	if s.isRelocatable(m) && gencode.Linkable(m.images, s.target.Arch) {
		return false
	}
	return s.fits[i].status == verdict.Fails && s.selected(m).code == gencode.NoKernelImage
}

// blamed returns the indexes of the modules that may not load, and have no excuse.
func (s *selection) blamed() []int {
	return s.indexes(func(_ *module, f fit) bool { return !f.status.Loads() && f.excuse == "" })
}

func (s *selection) excused() []int {
	return s.indexes(func(_ *module, f fit) bool { return f.excuse != "" })
}

func (t *trial) allowsPartial() bool {
	return t.Policy.AllowsPartial != nil && t.Policy.AllowsPartial(filepath.Join(t.file.Path, t.file.Member))
}

// warnOfRulesByFile warns of an output that passes only because this build knows
// which source each module came from. Anyone else who checks it would fail it.
func (t *trial) warnOfRulesByFile() error {
	const shown = 5
	quoted := map[string][]string{}
	for i, m := range t.modules {
		isExempt := func(s *selection) bool { return s.fits[i].excuse == verdict.ByFileRule && !s.target.Local }
		if !slices.ContainsFunc(t.selections, isExempt) || t.originOf(m).Rule == "" {
			continue
		}
		names, err := m.signatures(true)
		if err != nil {
			return err
		}
		if rule := t.originOf(m).Rule; len(names) > 0 {
			quoted[rule] = append(quoted[rule], lists.Map(names, strconv.Quote)...)
		}
	}
	for _, rule := range slices.Sorted(maps.Keys(quoted)) {
		names := slices.Compact(slices.Sorted(slices.Values(quoted[rule])))
		if len(names) > shown {
			names = append(names[:shown], "...")
		}
		t.result.Warn(verdict.RuleLacksKernels, " passes by the files of the [[rule]] at %s, and gogpu verify sees only kernel names; "+
			"to pass there too, add kernels = [%s] to that rule", rule, strings.Join(names, ", "))
	}
	return nil
}
