package nvcc

import (
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/lists"
)

// A codeForm is how a phase spells "machine code for this architecture". The
// planner speaks of SASS; a compile for link-time optimisation wants LTO-IR.
type codeForm struct {
	lto bool

	// alsoSASS tells that the caller wants SASS beside the LTO-IR.
	alsoSASS bool

	// needsSASS tells that LTO-IR alone would not do: no driver loads it from a
	// fatbin, and it hides the kernels, by which a link knows a rule's code and an
	// added pass is checked.
	needsSASS bool

	// shorthand tells that the caller said -dlto, which nvcc refuses beside
	// -gencode when it compiles, or -arch=lto_XX, which needs no -rdc only by itself.
	shorthand bool
}

func formOf(r run, asked []gencode.Pair) codeForm {
	if len(r.line.DeviceSources()) == 0 {
		return codeForm{}
	}
	rule := r.scope.Rule
	isKnownByKernels := rule != nil && len(rule.Kernels) > 0 && !r.scope.PTX.Value
	needsSASS := r.line.Phase() == cmdline.Fatbin || isKnownByKernels
	if r.line.Has(cmdline.LTO) {
		return codeForm{lto: true, needsSASS: needsSASS, shorthand: true}
	}
	if strings.HasPrefix(r.line.Value(cmdline.Arch), "lto_") && !r.line.IsRelocatable() {
		// The link may come without -dlto, and then needs SASS.
		return codeForm{lto: true, needsSASS: true, shorthand: true}
	}
	has := func(kind gencode.Kind) bool {
		return slices.ContainsFunc(asked, func(pair gencode.Pair) bool { return pair.Kind == kind })
	}
	return codeForm{lto: has(gencode.LTO), alsoSASS: has(gencode.LTO) && has(gencode.SASS), needsSASS: needsSASS}
}

// spelt returns the line with what a shorthand stands for, architectures aside.
func (f codeForm) spelt(line cmdline.Line) cmdline.Line {
	if !f.shorthand {
		return line
	}
	return line.Without(cmdline.LTO, cmdline.RDC).With("-rdc=true")
}

// plain returns pairs as the planner knows them.
func (f codeForm) plain(pairs []gencode.Pair) []gencode.Pair {
	var plain []gencode.Pair
	for _, pair := range pairs {
		if f.shorthand && pair.Kind == gencode.PTX {
			// With -dlto, -arch=compute_80 yields LTO-IR as well.
			plain = append(plain, gencode.Pair{Virtual: pair.Virtual, Kind: gencode.SASS, Arch: pair.Arch})
		}
		if pair.Kind == gencode.LTO {
			pair.Kind = gencode.SASS
		}
		plain = append(plain, pair)
	}
	return plain
}

// apply returns planned pairs in this form. The caller's own keep the form that they had.
func (f codeForm) apply(planned, kept []gencode.Pair) []gencode.Pair {
	var pairs []gencode.Pair
	for _, pair := range planned {
		ir := gencode.Pair{Virtual: pair.Virtual, Kind: gencode.LTO, Arch: pair.Arch}
		callers := lists.Filter([]gencode.Pair{pair, ir}, func(p gencode.Pair) bool { return slices.Contains(kept, p) })
		switch {
		case pair.Kind != gencode.SASS:
			pairs = append(pairs, pair)
		case f.lto && f.needsSASS:
			pairs = append(pairs, pair, ir)
		case len(callers) > 0 && !f.shorthand:
			pairs = append(pairs, callers...)
		case f.alsoSASS:
			pairs = append(pairs, pair, ir)
		case f.lto:
			pairs = append(pairs, ir)
		default:
			pairs = append(pairs, pair)
		}
	}
	return pairs
}
