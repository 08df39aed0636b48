package gencode

import (
	"cmp"
	"fmt"
	"slices"
)

// A Pair is one -gencode argument: the code to embed, and the virtual
// architecture that it is compiled from.
type Pair struct {
	Virtual Arch
	Kind    Kind
	Arch    Arch
}

// NewPair returns the pair that compiles an architecture from its own virtual one.
func NewPair(kind Kind, arch Arch) Pair { return Pair{Virtual: arch, Kind: kind, Arch: arch} }

// Flag returns the pair as one nvcc argument.
func (p Pair) Flag() string {
	return fmt.Sprintf("-gencode=arch=compute_%s,code=%s", p.Virtual.Number(), Image{Kind: p.Kind, Arch: p.Arch})
}

// Image returns what a toolkit makes of the pair, compression aside.
func (p Pair) Image(toolkit Version) Image {
	image := Image{Kind: p.Kind, Arch: p.Arch, Toolkit: toolkit}
	if p.Arch.Variant == Plain && p.Virtual.Variant == Family {
		image.Arch.Variant = Family
	}
	if p.Kind == PTX {
		image.ISA = isaOf(toolkit)
	}
	return image
}

// compare orders pairs as a plan lists them: by pass, and within one SASS, LTO-IR, then PTX.
func (p Pair) compare(q Pair) int {
	return cmp.Or(p.Virtual.Compare(q.Virtual), cmp.Compare(p.Kind.rank(), q.Kind.rank()), p.Arch.Compare(q.Arch))
}

func (k Kind) rank() int { return slices.Index([]Kind{SASS, LTO, PTX}, k) }
