package survey

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A host is a machine that a collection is to run on.
type host struct {
	// judged is the target that the members have verdicts for. The embedded one
	// is the same, except that an inspection tries it with newer drivers.
	judged gencode.Target
	gencode.Target
}

// An effect is what a member's surroundings do to it on one host. Each part may be empty.
type effect struct {
	// fault stops a member whose own code would run.
	fault *verdict.Verdict

	warnings  []verdict.Warning
	omissions []verdict.Omission
	note      string

	// liftsTo is the CUDA release that the member, a cuda-compat, gives the host.
	liftsTo gencode.Version
}

func warning(kind verdict.WarningKind, format string, args ...any) effect {
	return effect{warnings: []verdict.Warning{verdict.NewWarning(kind, format, args...)}}
}

func note(format string, args ...any) effect { return effect{note: fmt.Sprintf(format, args...)} }

func fault(h host, code gencode.Code, fix, format string, args ...any) effect {
	v := failure(h.judged, code, fix, fmt.Sprintf(format, args...))
	return effect{fault: &v}
}

// failure is the verdict for a fault that no file's device code shows.
func failure(target gencode.Target, code gencode.Code, fix, reason string) verdict.Verdict {
	return verdict.Verdict{Target: target, Declared: target, Status: verdict.Fails, Runs: verdict.Fails, Code: code,
		Causes: []verdict.Cause{{Text: reason, Remedy: verdict.Remedy{Action: verdict.Arrange, Text: fix}}}}
}

func (c *collection) effectOn(m *member, h host) effect {
	switch {
	case m.isImage:
		return c.requirementEffect(m.item.Root.Image.Env, h)
	case m.nvrtc != nil || !m.compiler.IsZero():
		return c.compilerEffect(m, h)
	default:
		return c.compatEffect(m, h)
	}
}

// ownVerdict returns the one of a member's verdicts that holds in its package.
func (c *collection) ownVerdict(m *member, h host) verdict.Verdict {
	own := m.aloneOn(h.judged)
	v := c.underDriver(own, m, h)
	if !v.Passes && own.IfOptional != nil && c.isOptional(m, v.Lacks, h) {
		return c.underDriver(*own.IfOptional, m, h)
	}
	return v
}

// underDriver returns what becomes of a verdict on a member under the host's driver, or under its image's cuda-compat.
func (c *collection) underDriver(own verdict.Verdict, m *member, h host) verdict.Verdict {
	v := own.Under(h.DriverCUDA())
	if v.WithDriver == nil {
		return v
	}
	if cuda := c.lift(m.item.Root, h); v.Under(cuda).Target != v.Target {
		// The verdict is that of another driver, but it is still about the user's target.
		v = v.Under(cuda)
		v.Target, v.LiftedTo = own.Target, cuda
	}
	return v
}

// isOptional reports whether a member's package has its general modules for a host, and can do without what the member lacks.
func (c *collection) isOptional(m *member, lacks verdict.Lack, h host) bool {
	code := c.codeOf[m.packageKey()]
	servesHost := func(other *member) bool { return !c.underDriver(other.aloneOn(h.judged), other, h).Lacks.General }
	return code != nil && code.IsOptional(m.Reach, lacks) && slices.ContainsFunc(code.general, servesHost)
}

// isPassedOver reports whether a verdict says that the whole file is not used on its target.
func isPassedOver(v verdict.Verdict) bool { return v.Passes && v.Status != "" && v.Runs == "" }

// standing returns the verdict on a member where it lies, leaving its alternatives aside. It has no status if there is none.
func (c *collection) standing(m *member, h host) verdict.Verdict {
	if c.hasTwinFor(m, h) {
		return verdict.Verdict{}
	}
	v := c.ownVerdict(m, h)
	if isPassedOver(v) {
		return v
	}
	// A file that cannot be loaded never gets as far as its device code.
	if fault := cmp.Or(c.platformEffect(m, h).fault, c.lackEffect(m, h).fault); fault != nil {
		return *fault
	}
	failsByItself := !v.Passes && v.Status != ""
	if fault := c.effectOn(m, h).fault; fault != nil && !failsByItself {
		return *fault
	}
	return v
}

// verdictOn returns the verdict that holds for a member. It has no status if there is none.
func (c *collection) verdictOn(m *member, h host) verdict.Verdict {
	serves := func(v verdict.Verdict) bool { return v.Passes && !isPassedOver(v) }
	v := c.standing(m, h)
	if serves(v) || v.Status == "" || m.family == nil {
		return v
	}
	sound, known := m.family.sound[h]
	if !known {
		sound, _ = lists.Find(m.family.members, func(other *member) bool { return serves(c.standing(other, h)) })
		m.family.sound[h] = sound
	}
	if sound == nil {
		return v
	}
	if v.Alternative = sound.Member; m.packageChooses() {
		return v.Excused(verdict.ByAlternative, "")
	}
	return v
}

// settle gives a member the verdicts that hold where it lies.
func (r *run) settle(c *collection, m *member) {
	// For a file with device code, platformEffect gives a verdict in place of this warning.
	m.Warnings = lists.Filter(m.Warnings, func(w verdict.Warning) bool { return w.Kind != verdict.OtherProcessor || m.Modules == 0 })
	var verdicts []verdict.Verdict
	for _, target := range c.options.Targets {
		h := host{target, target}
		v, effect := c.verdictOn(m, h), c.effectOn(m, h)
		ofPlatform := c.platformEffect(m, h)
		m.Warnings = slices.Concat(m.Warnings, effect.warnings, ofPlatform.warnings, c.lackEffect(m, h).warnings)
		for _, omission := range effect.omissions {
			m.Omit(omission)
		}
		c.note(effect.note)
		c.note(ofPlatform.note)
		hasTwin := c.hasTwinFor(m, h)
		switch {
		case hasTwin:
			m.Omit(verdict.Omission{Reason: verdict.OtherBuild, Detail: "it is for another platform than some targets', and a build of it for theirs was judged"})
		case v.Excuse == verdict.ByAlternative:
			c.note(m.item.Package.String() + " has builds of the same name for different GPUs or drivers, and is trusted to choose one that loads")
		}
		// The load check knew of optional code, but not of what else the surroundings excuse.
		own := m.aloneOn(target)
		isNewlyExcused := v.Passes && !cmp.Or(own.IfOptional, &own).Passes
		if hasTwin || isNewlyExcused {
			m.excuseLoads(target)
		}
		if v.Status != "" {
			verdicts = append(verdicts, v)
		}
	}
	// No program can do without its image or its driver, so no rule is suggested for those.
	isIndispensable := m.isImage || m.compat != nil
	isUsersOwn := c.Single && m.owner == judge.Project
	r.adopt(m, verdicts, !isIndispensable && !isUsersOwn)
}

// excuseLoads waives failed loads on local GPUs with the target's capability. If the target
// need not load a file, then a GPU of the same kind in this machine need not either.
func (m *member) excuseLoads(target gencode.Target) {
	m.Load = lists.Map(m.Load, func(load verdict.LoadVerdict) verdict.LoadVerdict {
		if load.Status == verdict.LoadFailed && load.Capability == target.Arch.Capability {
			load.Passes, load.Status = true, verdict.LoadSkipped
		}
		return load
	})
}
