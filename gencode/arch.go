// Package gencode knows which device code runs where. It holds the driver's
// rule for picking an image ([Select]) and the planner that turns a fleet into
// nvcc's -gencode pairs ([NewPlan]). The planner proves its result with the
// same rule that verification uses, so the two cannot disagree.
//
// The package reads no files and runs no programs.
package gencode

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/internal/problem"
)

// A Capability is a compute capability without its dot: 86 is 8.6.
type Capability int

// Major returns the number before the dot.
func (c Capability) Major() int { return int(c) / 10 }

// Minor returns the number after the dot.
func (c Capability) Minor() int { return int(c) % 10 }

// String returns the dotted form, such as "8.6".
func (c Capability) String() string { return fmt.Sprintf("%d.%d", c.Major(), c.Minor()) }

// A Variant narrows the GPUs that code runs on, in return for more instructions.
type Variant string

// The variants, each named by its suffix.
const (
	Plain    Variant = ""
	Family   Variant = "f" // this GPU and later members of its family
	Specific Variant = "a" // this GPU only
)

// rank orders variants from the widest to the narrowest.
func (v Variant) rank() int { return slices.Index([]Variant{Plain, Family, Specific}, v) }

// An Arch is an architecture as nvcc names it: a capability and a variant.
type Arch struct {
	Capability Capability
	Variant    Variant
}

// ParseArch reads "8.6", "86", "sm_86", "compute_86", "9.0a" or "100f".
func ParseArch(text string) (Arch, error) {
	rest := strings.ToLower(strings.TrimSpace(text))
	for _, prefix := range []string{"sm_", "compute_", "lto_", "sm"} {
		if after, ok := strings.CutPrefix(rest, prefix); ok {
			rest = after
			break
		}
	}
	var arch Arch
	for _, variant := range []Variant{Family, Specific} {
		if before, ok := strings.CutSuffix(rest, string(variant)); ok {
			rest, arch.Variant = before, variant
			break
		}
	}
	major, minor, dotted := strings.Cut(rest, ".")
	number, err := strconv.ParseUint(major+minor, 10, 16)
	if err != nil || dotted && len(minor) != 1 || number < 20 || number > 299 || rest[0] == '0' {
		return Arch{}, problem.New("%q is not a compute capability", text).Fix("write one like 8.6, sm_86 or 90a")
	}
	arch.Capability = Capability(number)
	firstWith := map[Variant]Capability{Specific: 90, Family: 100}
	if first := firstWith[arch.Variant]; arch.Capability < first {
		return Arch{}, fmt.Errorf("%q does not exist: the %q variant begins with %s", text, arch.Variant, first)
	}
	return arch, nil
}

// Number returns the architecture without a prefix, such as "90a".
func (a Arch) Number() string { return strconv.Itoa(int(a.Capability)) + string(a.Variant) }

// String returns the name of the real architecture, such as "sm_90a".
func (a Arch) String() string { return "sm_" + a.Number() }

// Compare orders by capability, then plain before family before specific.
func (a Arch) Compare(b Arch) int {
	return cmp.Or(cmp.Compare(a.Capability, b.Capability), cmp.Compare(a.Variant.rank(), b.Variant.rank()))
}

func (a Arch) plain() Arch { return Arch{Capability: a.Capability} }
