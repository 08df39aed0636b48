package judge

import (
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/kernels"
	"github.com/gogpu/gogpu/internal/verdict"
)

// learnBodies tells each module's comparison what its compile has found out about its idle kernels.
func (t *trial) learnBodies(modules []*module, compared []*kernels.Comparison) {
	carried := map[*fatbin.Host]map[string]kernels.Bodies{}
	for i, m := range modules {
		if !compared[i].HasIdle() {
			continue
		}
		if m.Host != nil && carried[m.Host] == nil {
			carried[m.Host] = kernels.BodiesIn(m.Host)
		}
		fingerprint, _ := m.Fingerprint() // it has just been read whole
		bodies := carried[m.Host][fingerprint]
		if bodies == nil && t.Policy.BodiesOf != nil {
			bodies = t.Policy.BodiesOf(m.Module)
		}
		compared[i].LearnBodies(bodies)
	}
}

// noteUnknownBodies tells of kernels that do nothing in any image, and whose compile gogpu has not seen.
func (t *trial) noteUnknownBodies() {
	if t.isSupplied() || t.Policy.EmptyKernels.Severity == Allow {
		return
	}
	for _, m := range t.modules {
		// The inputs of a device link speak for its output.
		if m.comparison != nil && !m.DeviceLinked {
			if names := m.comparison.Doubtful(); len(names) > 0 && t.shouldKnowBodies(m) {
				t.result.Omit(unknownBodies(names[0], t.memberOf(m)))
				return
			}
		}
	}
}

// shouldKnowBodies is true, in a build, only for the project's objects that an earlier command has compiled.
func (t *trial) shouldKnowBodies(m *module) bool {
	if !t.subject.inBuild() {
		return true
	}
	isLinkInput := func() bool { return t.subject.InputOf != nil && t.subject.InputOf(m.Module) != nil }
	wasCompiledEarlier := t.subject.Route == Found || isLinkInput()
	return wasCompiledEarlier && m.Host != nil && !t.isThirdParty(m)
}

func unknownBodies(kernel, member string) verdict.Omission {
	example := kernels.BareName(kernel)
	if member != "" {
		example += " in " + member
	}
	return verdict.Omission{Reason: verdict.BodiesUnknown, Fix: "compiling its source with gogpu tells",
		Detail: "whether kernels without a body in any image, such as " + example + ", need another architecture"}
}
