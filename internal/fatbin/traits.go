package fatbin

import (
	"debug/elf"
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/gencode"
)

// Traits is a set of things that a kernel or its callees do on some path. A [Body] is
// settled at the first instruction that works; for these, all the code has to be read.
type Traits uint8

// The traits.
const (
	MayTrap Traits = 1 << iota
	MayAssert
	MayUseDynamicShared
)

// Traits returns the traits of each kernel in an entry, by the kernel's mangled name.
// It returns nil for an opaque entry.
func (m *Module) Traits(entry int) (map[string]Traits, error) {
	return readImage(m, entry, cubinTraits, ptxTraits)
}

// reachedFrom joins the traits of a function with those of all that it calls.
func reachedFrom[F comparable](start F, own func(F) (Traits, []F)) (traits Traits) {
	seen := map[F]bool{}
	for queue := []F{start}; len(queue) > 0; queue = queue[1:] {
		if !seen[queue[0]] {
			seen[queue[0]] = true
			more, callees := own(queue[0])
			traits, queue = traits|more, append(queue, callees...)
		}
	}
	return traits
}

func cubinTraits(f *elfFile, capability gencode.Capability) map[string]Traits {
	r := newSASSReader(f, capability)
	r.readCallGraph()
	scanned := map[elf.SectionIndex]Traits{}
	own := func(function uint32) (Traits, []uint32) {
		if int(function) >= len(r.symbols) {
			return 0, nil
		}
		symbol := r.symbols[function]
		if symbol.section == elf.SHN_UNDEF || int(symbol.section) >= len(r.sections) {
			return traitsOfExternal(symbol.name), nil
		}
		if _, done := scanned[symbol.section]; !done {
			scanned[symbol.section] = r.traitsOf(r.data(r.sections[symbol.section]))
		}
		return scanned[symbol.section], r.callees[function]
	}
	shared := r.sectionsAfter(sharedSectionPrefix)
	const symbolIsShared = 0x40 // in st_other
	declaresDynamic := slices.ContainsFunc(r.symbols, func(s elfSymbol) bool { return s.section == elf.SHN_UNDEF && s.other&symbolIsShared != 0 })
	kernels := map[string]Traits{}
	for index, symbol := range r.kernels {
		traits := reachedFrom(index, own)
		// Only relocatable code has a symbol for dynamic shared memory. In other code, the only
		// sign is that the static shared memory is aligned for a dynamic part to follow.
		const dynamicAlignment = 16
		if shared[symbol.name].alignment < dynamicAlignment && !declaresDynamic {
			traits &^= MayUseDynamicShared
		}
		kernels[strings.Clone(symbol.name)] = traits
	}
	return kernels
}

func traitsOfExternal(name string) Traits {
	if bodyOfExternal(name) == Asserts {
		return MayAssert
	}
	return 0
}

// traitsOf counts every access that can reach shared memory as one of the dynamic part.
func (r *sassReader) traitsOf(code []byte) (traits Traits) {
	size, classify, reachesShared := 16, voltaKind, voltaReachesShared
	if r.capability < 50 {
		return 0
	} else if r.capability < 70 {
		size, classify, reachesShared = 8, maxwellKind, maxwellReachesShared
	}
	for at := 0; at+size <= len(code); at += size {
		switch instruction := code[at : at+size]; {
		case size == 8 && at%32 == 0: // every fourth word schedules the next three
		case classify(instruction) == trap:
			traits |= MayTrap
		case reachesShared(instruction):
			traits |= MayUseDynamicShared
		}
	}
	return traits
}

func voltaReachesShared(instruction []byte) bool {
	switch le.Uint16(instruction) & 0x1ff {
	case 0x184, 0x188, 0x18c, 0x18d, 0x03b, 0x1ae, 0x180, 0x185: // LDS, STS, both ATOMS, LDSM, LDGSTS, and the generic LD and ST
		return true
	}
	return false
}

func maxwellReachesShared(instruction []byte) bool {
	top := le.Uint64(instruction) >> 48
	isGeneric := top >= 0x8000 && top < 0xc000
	return isGeneric || top&^7 == 0xef48 || top&^7 == 0xef58 // LDS, STS
}

func ptxTraits(source string) map[string]Traits {
	outlines := outlinePTX(source)
	own := func(name string) (Traits, []string) {
		if outline, found := outlines[name]; found {
			return outline.traits | traitsOfExternal(name), outline.uses
		}
		return 0, nil
	}
	kernels := map[string]Traits{}
	for name, outline := range outlines {
		if outline.isKernel {
			kernels[strings.Clone(name)] = reachedFrom(name, own)
		}
	}
	return kernels
}

// A ptxOutline describes a function, or an array in dynamic shared memory.
type ptxOutline struct {
	isKernel bool
	bound    int
	traits   Traits

	// uses are the device functions and the arrays that a function's body names.
	uses []string
}

// outlinePTX relies on PTX declaring each name before its use.
func outlinePTX(source string) map[string]ptxOutline {
	outlines := map[string]ptxOutline{}
	s := ptxScanner{text: source}
	for previous, token := "", s.next(); token != ""; previous, token = token, s.next() {
		isDynamicArray := previous == ".extern" && token == ".shared"
		if token != ".entry" && token != ".func" && !isDynamicArray {
			continue
		}
		var outline ptxOutline
		if isDynamicArray {
			outline.traits = MayUseDynamicShared
		}
		d := ptxDeclaration{kind: token}
		for ; token != "" && token != "{"; previous, token = token, s.next() {
			if token == ";" && !d.endsPragma(previous) {
				break
			} else if token == ".maxntid" || token == ".reqntid" {
				outline.bound = productOfList(s)
			}
			d.note(token)
		}
		if token == "{" {
			outline.isKernel = d.kind == ".entry"
			outline.readBody(&s, outlines)
		}
		outlines[d.name] = outline
	}
	return outlines
}

// productOfList multiplies numbers such as "128, 1, 1".
func productOfList(ahead ptxScanner) int {
	product := 1
	for separator := ","; separator == ","; separator = ahead.next() {
		extent, _ := strconv.ParseUint(ahead.next(), 0, 16)
		product *= int(extent)
	}
	return product
}

func (o *ptxOutline) readBody(s *ptxScanner, declared map[string]ptxOutline) {
	for depth := 1; depth > 0; {
		switch token := s.next(); token {
		case "":
			return
		case "{":
			depth++
		case "}":
			depth--
		case "trap", "brkpt":
			o.traits |= MayTrap
		default:
			if other, found := declared[token]; found && !other.isKernel {
				o.uses = append(o.uses, token)
			}
		}
	}
}
