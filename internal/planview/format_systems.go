package planview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
)

// A code is what a plan builds for one architecture. Build systems list these, not pairs.
type code struct {
	gencode.Arch
	sass, ptx bool
}

func codesOf(pairs []gencode.Pair) []code {
	var codes []code
	for _, pair := range pairs {
		i := slices.IndexFunc(codes, func(c code) bool { return c.Arch == pair.Arch })
		if i < 0 {
			i, codes = len(codes), append(codes, code{Arch: pair.Arch})
		}
		codes[i].sass = codes[i].sass || pair.Kind == gencode.SASS
		codes[i].ptx = codes[i].ptx || pair.Kind == gencode.PTX
	}
	slices.SortFunc(codes, func(a, b code) int { return a.Compare(b.Arch) })
	return codes
}

// formatPlan writes a plan so that the build system builds all of it. The notes
// say what else that system builds, and what it must be told apart.
func formatPlan(format Format, plan gencode.Plan, toolkit gencode.Toolkit) (written string, notes []string) {
	codes := codesOf(plan.Pairs)
	switch format {
	case clangFormat:
		return formatClang(plan, toolkit)
	case cmakeFormat:
		written, notes = formatCMake(codes)
	case torchFormat:
		written, notes = formatTorch(plan.Pairs, toolkit)
	case bazelFormat:
		written = joinCodes(codes, ";", bazelSpec)
	case spackFormat:
		written, notes = formatSpack(plan.Pairs, toolkit)
	case listFormat:
		written, notes = formatList(plan.Pairs, toolkit)
	default:
		return strings.Join(plan.Args(), " "), nil
	}
	notes = append(notes, noteUnknownArchs(format, codes)...)
	if len(plan.Flags) > 0 {
		notes = append(notes, "this format names architectures only; also give nvcc "+strings.Join(plan.Flags, " "))
	}
	return written, notes
}

// noteUnknownArchs names the architectures that another tool stops at, since its
// own list lacks them. The lists are those of its source in the middle of 2026.
func noteUnknownArchs(format Format, codes []code) []string {
	tool := map[Format]struct {
		name  string
		lacks []gencode.Capability
	}{
		torchFormat: {"PyTorch's extension builder", []gencode.Capability{88, 101}},
		bazelFormat: {"rules_cuda", []gencode.Capability{88, 107}},
		spackFormat: {"Spack", []gencode.Capability{88, 107}},
	}[format]
	unknown := numbersWhere(codes, func(c code) bool { return slices.Contains(tool.lacks, c.Capability) })
	if unknown == "" {
		return nil
	}
	return []string{fmt.Sprintf("%s may not know %s yet, and then stops; update it, or pass it the flags of --format nvcc", tool.name, unknown)}
}

// formatClang says which PTX to embed either way, since clang's default changed in version 19.
func formatClang(plan gencode.Plan, toolkit gencode.Toolkit) (string, []string) {
	codes, notes := spellOutFamilies(plan.Pairs, toolkit, "most versions of clang have no family architectures", func(gencode.Arch) bool { return true })
	if extra := numbersWhere(codes, func(c code) bool { return !c.sass }); extra != "" {
		notes = append(notes, "clang builds no PTX without SASS, so it also builds SASS for "+extra)
	}
	words := []string{joinCodes(codes, " ", func(c code) string { return "--offload-arch=" + c.String() }), "--no-cuda-include-ptx=all"}
	for _, c := range codes {
		if c.ptx {
			words = append(words, "--cuda-include-ptx="+c.String())
		}
	}
	for _, flag := range plan.CompressionFlags {
		words = append(words, "-Xcuda-fatbinary", strings.TrimPrefix(flag, "-Xfatbin="))
	}
	if plan.SharedRuntime {
		notes = append(notes, "also link the shared CUDA runtime, with -lcudart")
	}
	return strings.Join(words, " "), notes
}

func formatCMake(codes []code) (string, []string) {
	var notes []string
	if slices.ContainsFunc(codes, func(c code) bool { return c.Variant == gencode.Family }) {
		notes = append(notes, "CMake reads family architectures, such as 100f, from 3.31.8 and 4.0.2")
	}
	return joinCodes(codes, ";", func(c code) string {
		switch {
		case !c.ptx:
			return c.Number() + "-real"
		case !c.sass:
			return c.Number() + "-virtual"
		default:
			return c.Number()
		}
	}), notes
}

func bazelSpec(c code) string {
	virtual := "compute_" + c.Number()
	var outputs []string
	if c.ptx {
		outputs = append(outputs, virtual)
	}
	if c.sass {
		outputs = append(outputs, c.String())
	}
	return virtual + ":" + strings.Join(outputs, ",")
}

func formatTorch(pairs []gencode.Pair, toolkit gencode.Toolkit) (string, []string) {
	codes, notes := spellOutFamilies(pairs, toolkit, "PyTorch's extension builder has no family architectures", func(gencode.Arch) bool { return true })
	if extra := numbersWhere(codes, func(c code) bool { return !c.sass }); extra != "" {
		notes = append(notes, "PyTorch builds no PTX without SASS, so it also builds SASS for "+extra)
	}
	return joinCodes(codes, ";", func(c code) string {
		entry := c.Capability.String() + string(c.Variant)
		if c.ptx {
			entry += "+PTX"
		}
		return entry
	}), notes
}

func formatSpack(pairs []gencode.Pair, toolkit gencode.Toolkit) (string, []string) {
	codes, notes := withoutClashes(pairs, toolkit)
	if slices.ContainsFunc(codes, func(c code) bool { return !c.sass || !c.ptx }) {
		notes = append(notes, "Spack builds both SASS and PTX for each architecture, which is more than the plan")
	}
	return "cuda_arch=" + joinCodes(codes, ",", code.Number), notes
}

func formatList(pairs []gencode.Pair, toolkit gencode.Toolkit) (string, []string) {
	codes, notes := withoutClashes(pairs, toolkit)
	if ptx := numbersWhere(codes, func(c code) bool { return c.ptx }); ptx != "" {
		notes = append(notes, "a bare list does not tell SASS from PTX; the plan has PTX for "+ptx)
	}
	return joinCodes(codes, " ", code.Number), notes
}

// withoutClashes prepares a plan for a system that builds SASS for every entry.
func withoutClashes(pairs []gencode.Pair, toolkit gencode.Toolkit) ([]code, []string) {
	return spellOutFamilies(pairs, toolkit, "nvcc refuses plain and family SASS of one number", func(family gencode.Arch) bool {
		return slices.ContainsFunc(pairs, func(p gencode.Pair) bool { return p.Arch == gencode.Arch{Capability: family.Capability} })
	})
}

// spellOutFamilies replaces family code with the "a" code of each member, which
// has all of the family's instructions.
func spellOutFamilies(pairs []gencode.Pair, toolkit gencode.Toolkit, why string, mustGo func(gencode.Arch) bool) (codes []code, notes []string) {
	var spelled []gencode.Pair
	for _, pair := range pairs {
		if pair.Arch.Variant != gencode.Family || !mustGo(pair.Arch) {
			spelled = append(spelled, pair)
			continue
		}
		family := []gencode.Image{{Kind: gencode.SASS, Arch: pair.Arch}}
		var members []string
		for _, arch := range toolkit.Archs {
			if arch.Variant == gencode.Specific && gencode.Select(family, gencode.Target{Arch: arch}).Fit.Loads() {
				spelled, members = append(spelled, gencode.NewPair(pair.Kind, arch)), append(members, arch.Number())
			}
		}
		notes = append(notes, fmt.Sprintf("%s, so %s is written as %s", why, pair.Arch.Number(), strings.Join(members, " and ")))
	}
	return codesOf(spelled), slices.Compact(notes)
}

func joinCodes(codes []code, separator string, spell func(code) string) string {
	return strings.Join(lists.Map(codes, spell), separator)
}

func numbersWhere(codes []code, keep func(code) bool) string {
	return joinCodes(lists.Filter(codes, keep), " and ", code.Number)
}
