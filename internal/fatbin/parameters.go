package fatbin

import (
	"strconv"
	"strings"
)

// Parameters returns the size in bytes of each parameter of each kernel in an
// entry, by the kernel's mangled name. It returns none for an opaque entry.
func (m *Module) Parameters(entry int) (map[string][]int, error) {
	code, err := m.code(entry)
	sizes := map[string][]int{}
	for _, kernel := range code.Kernels {
		if kernel.Parameters != nil {
			sizes[kernel.Name] = kernel.Parameters
		}
	}
	return sizes, err
}

// cubinParameters reads the attributes that each function has in a section of its own.
func cubinParameters(f *elfFile) map[string][]int {
	const (
		parameter      = 0x17 // the size is in the top 14 bits of the last word
		largeParameter = 0x45 // the size is in its low half
		recordSize     = 12
	)
	kernels := map[string][]int{}
	for _, section := range f.sections {
		name, isOfFunction := strings.CutPrefix(section.name, ".nv.info.")
		if !isOfFunction {
			continue
		}
		byOrdinal := map[int]int{}
		for attribute := range attributes(f.data(section)) {
			if len(attribute.data) != recordSize {
				continue
			}
			switch ordinal := int(le.Uint16(attribute.data[4:])); attribute.number {
			case parameter:
				byOrdinal[ordinal] = int(le.Uint32(attribute.data[8:]) >> 18)
			case largeParameter:
				byOrdinal[ordinal] = int(le.Uint16(attribute.data[8:]))
			}
		}
		for ordinal := range len(byOrdinal) {
			kernels[name] = append(kernels[name], byOrdinal[ordinal])
		}
	}
	return kernels
}

// ptxParameters reads declarations such as ".param .u64 a" and ".param .align 4 .b8 b[20]".
type ptxParameters struct {
	sizes    []int
	previous string
}

func (p *ptxParameters) note(token string) {
	if count, err := strconv.Atoi(token); p.previous == "[" && err == nil && len(p.sizes) > 0 {
		p.sizes[len(p.sizes)-1] *= count
	}
	if p.previous = token; token[0] != '.' {
		return
	}
	for directive := range strings.SplitSeq(token[1:], ".") {
		if bits, err := strconv.Atoi(strings.TrimLeft(directive, "bsuf")); err == nil {
			p.sizes = append(p.sizes, bits/8)
		}
	}
}
