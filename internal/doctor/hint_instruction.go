package doctor

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
)

// A need is an instruction that ptxas refused, and the architecture that has it.
type need struct {
	instruction string
	arch        gencode.Arch // plain means this one or later
}

// hintInstruction proposes the rule for a file that compiles for part of the fleet only.
func hintInstruction(stderr string, call Call) string {
	needed, ok := findNeed(stderr)
	if !ok {
		return ""
	}
	subject, files := "this file", []string{"kernels/**"}
	if sources := call.sources(); len(sources) > 0 {
		subject, files = strings.Join(sources, " or "), nil
		for _, source := range sources {
			files = append(files, ruleGlob(call.Fleet.Config, call.resolve(source)))
		}
	}
	names, preparation := needed.targetsIn(call.Fleet.Config)
	rule := []string{"[[rule]]", "files = " + tomlList(files), "targets = " + tomlList(names), `caller_archs = "replace"`}
	where := needed.arch.String() + " and later"
	if needed.arch.Variant != gencode.Plain {
		// Even the forward PTX, which is plain, would not compile.
		rule, where = append(rule, "ptx = false"), needed.arch.String()+" code"
	}
	return fmt.Sprintf("%s uses %s, which exists only in %s, and it was compiled for other architectures\n    %s\n  fix: %sadd the rule above to gpu.toml, or guard that code with __CUDA_ARCH__",
		subject, needed.instruction, where, strings.Join(rule, "\n    "), preparation)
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
func (n need) targetsIn(c *config.Config) (names []string, preparation string) {
	plain := n.arch.Variant == gencode.Plain
	for _, target := range c.Targets {
		if target.Arch.Capability != n.arch.Capability && (!plain || target.Arch.Capability < n.arch.Capability) {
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

func ruleGlob(c *config.Config, source string) string {
	if relative, err := filepath.Rel(c.Dir(), source); c.Path != "" && err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative)
	}
	return "**/" + filepath.Base(source)
}

func tomlList(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
