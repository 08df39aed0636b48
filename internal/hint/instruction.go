package hint

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/problem"
)

// A need is an instruction that ptxas refused, and the architecture that has it.
type need struct {
	instruction string
	arch        gencode.Arch // plain means this one or later
}

// hintInstruction proposes the rule for a file that compiles for part of the fleet only.
func (f failure) hintInstruction() string {
	needed, ok := findNeed(f.Stderr)
	if !ok {
		return ""
	}
	names, preparation := needed.targetsIn(f.Job.Fleet.Config)
	settings := []string{`caller_archs = "replace"`}
	where := needed.arch.String() + " and later"
	if needed.arch.Variant != gencode.Plain {
		// Even the forward PTX, which is plain, would not compile.
		settings, where = append(settings, "ptx = false"), needed.arch.String()+" code"
	} else if len(f.Pieces) > 0 {
		// A newer target may fail for a reason of its own.
		names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(f.targetNames(true), name) })
	}
	for _, name := range f.targetNames(false) {
		// The source compiles for these, so the rule must not take their code away.
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	hint := problem.New("%s uses %s, which exists only in %s, and it was compiled for %s",
		f.subject(), needed.instruction, where, cmp.Or(f.describeFailedPieces(), "other architectures"))
	edit := f.proposeRule(hint, names, settings)
	return f.orTrust(hint.Fix("%s%s, or guard that code with __CUDA_ARCH__", preparation, edit))
}

// findNeed returns the narrowest need in ptxas's errors.
func findNeed(stderr string) (need, bool) {
	refusal := regexp.MustCompile(`error +: (?:Instruction|Feature|Modifier) '([^']+)' (not supported on \.target|cannot be compiled for architecture|requires \.target) '?(sm_\w+)`)
	var needs []need
	for _, match := range refusal.FindAllStringSubmatch(stderr, -1) {
		instruction := match[1]
		arch, err := gencode.ParseArch(match[3])
		switch {
		case err != nil:
		case strings.HasPrefix(instruction, "wgmma"):
			return need{instruction, specific(90)}, true
		case strings.HasPrefix(instruction, "tcgen05") && (arch.Capability < 100 || arch.Capability >= 120):
			return need{instruction, specific(100)}, true
		case strings.HasPrefix(instruction, "setmaxnreg"):
			needs = append(needs, need{instruction, specific(max(90, arch.Capability))})
		case strings.HasPrefix(match[2], "requires"):
			needs = append(needs, need{instruction, arch})
		case arch.Capability >= 90 && arch.Variant == gencode.Plain:
			needs = append(needs, need{instruction, specific(arch.Capability)})
		}
	}
	if len(needs) == 0 {
		return need{}, false
	}
	return slices.MaxFunc(needs, func(a, b need) int { return a.arch.Compare(b.arch) }), true
}

func specific(capability gencode.Capability) gencode.Arch {
	return gencode.Arch{Capability: capability, Variant: gencode.Specific}
}

// targetsIn names the declared targets that have the instruction, and says what they need first.
func (n need) targetsIn(cfg *config.Config) (names []string, preparation string) {
	plain := n.arch.Variant == gencode.Plain
	for _, target := range cfg.Targets {
		inherits := plain && target.Arch.Capability > n.arch.Capability
		if target.Arch.Capability != n.arch.Capability && !inherits {
			continue
		}
		names = append(names, target.Name)
		if !plain && target.Arch != n.arch {
			preparation += fmt.Sprintf("set arch = %q on %q (%s) and ", n.arch.Number(), target.Name, target.At)
		}
	}
	if len(names) == 0 {
		return []string{n.arch.Number()}, fmt.Sprintf("declare a [[target]] with gpu = %q and ", n.arch.Number())
	}
	return names, preparation
}
