package fatbin

import (
	"debug/elf"

	"github.com/gogpu/gogpu/gencode"
)

// Telling a kernel that works from one that does nothing needs no disassembler.
// A kernel can only leave a result by touching memory, and in both encodings
// of SASS the instructions that do so have their opcodes in a few ranges. So a
// function works if it has an instruction in those ranges, other than one for
// its constants or its stack. It also works if it loops or sleeps. The scan
// stops at the first such instruction, which in real kernels comes early.
//
// What is left are functions of arithmetic, traps and calls. The cubin's call
// graph names the callees, among them vprintf and __assertfail.
//
// NVIDIA does not document the opcodes. They were read from cuobjdump's
// listings for sm_50 to sm_121. Older code is always taken to work.

// An instructionKind says what one instruction may do.
type instructionKind int

const (
	harmless instructionKind = iota
	effect
	trap
	call
	backwardBranch
)

// voltaKind classifies an instruction of sm_70 and later, which takes 16 bytes.
func voltaKind(instruction []byte) instructionKind {
	const (
		callAbsolute, branch, breakpoint, sleep = 0x143, 0x147, 0x15c, 0x15d
		firstMemory                             = 0x160
		signOfOffset                            = 1 << (81 - 64)
	)
	switch opcode := le.Uint16(instruction) & 0x1ff; opcode {
	case callAbsolute:
		return call
	case breakpoint:
		return trap
	case sleep:
		return effect
	case branch:
		if le.Uint64(instruction[8:])&signOfOffset != 0 {
			return backwardBranch
		}
	case 0x182, 0x1ac, 0x183, 0x187, 0x189, 0x1c2, 0x1c3: // LDC, LDCU, LDL, STL, SHFL, R2UR, S2UR
	case 0x18f, 0x192, 0x1ab: // CCTL, MEMBAR and ERRBAR, which end every kernel under -G
	default:
		if opcode >= firstMemory {
			return effect
		}
	}
	return harmless
}

// maxwellKind classifies an instruction of sm_50 to sm_62, which takes 8 bytes.
func maxwellKind(instruction []byte) instructionKind {
	const signOfOffset = 1 << 43
	word := le.Uint64(instruction)
	switch top := word >> 48; {
	case top>>4 == 0xe20 || top>>4 == 0xe22: // JMX, JCAL
		return call
	case top>>4 == 0xe3a:
		return trap
	case top>>4 == 0xe24 && word&signOfOffset != 0:
		return backwardBranch
	case top&^7 == 0xef90 || top&^7 == 0xef40 || top&^7 == 0xef50 || top&^7 == 0xef98: // LDC, LDL, STL, MEMBAR
		return harmless
	case top >= 0x8000 && top < 0xe000, top >= 0xe400 && top < 0xf000:
		return effect
	default:
		return harmless
	}
}

// A sassReader tells what the functions of a cubin do. A function is the index of its symbol.
type sassReader struct {
	*elfFile
	capability gencode.Capability
	symbols    []elfSymbol
	callees    map[uint32][]uint32
}

func newSASSReader(f *elfFile, capability gencode.Capability) *sassReader {
	return &sassReader{elfFile: f, capability: capability, symbols: f.symbols(elf.SHT_SYMTAB)}
}

func (r *sassReader) own(function uint32) (Body, []uint32) {
	if int(function) >= len(r.symbols) || r.err != nil || r.capability < 50 {
		return Works, nil
	}
	symbol := r.symbols[function]
	if symbol.section == elf.SHN_UNDEF {
		return bodyOfExternal(symbol.name), nil
	}
	if symbol.section >= elf.SHN_LORESERVE {
		return Works, nil
	}
	if int(symbol.section) >= len(r.sections) || !r.stores(r.sections[symbol.section]) {
		r.fail(0, "damaged: the cubin has no code for its function %.100s", symbol.name)
		return Works, nil
	}
	body, calls := r.scan(r.sections[symbol.section])
	if body&Works != 0 || !calls {
		return body, nil
	}
	if r.callees == nil {
		r.readCallGraph()
	}
	if len(r.callees[function]) == 0 {
		return Works, nil // a call through a pointer
	}
	return body, r.callees[function]
}

func (r *sassReader) scan(text elfSection) (body Body, calls bool) {
	size, classify := uint64(16), voltaKind
	if r.capability < 70 {
		size, classify = 8, maxwellKind
	}
	var backward int
	for at := uint64(0); at+size <= text.size; at += size {
		if size == 8 && at%32 == 0 {
			continue // every fourth word schedules the next three
		}
		instruction := r.peek(text.offset+at, size, "an instruction")
		if at <= 8 && le.Uint64(instruction) == 0 {
			r.fail(int64(text.offset), "damaged: the code of %.100s is zeroed", text.name)
		}
		if r.err != nil {
			return Works, false
		}
		switch classify(instruction) {
		case effect:
			return Works, false
		case trap:
			body |= Traps
		case call:
			calls = true
		case backwardBranch:
			// Every function ends with one branch to itself.
			if backward++; backward > 1 {
				return Works, false
			}
		}
	}
	return body, calls
}

// readCallGraph reads pairs of a caller and a callee. Pairs that begin with zero divide the list.
func (r *sassReader) readCallGraph() {
	r.callees = map[uint32][]uint32{}
	for pair := range records(r.data(r.named(callGraphSection)), 8) {
		caller, callee := le.Uint32(pair), le.Uint32(pair[4:])
		if caller == 0 && callee != directCalls {
			return
		}
		r.callees[caller] = append(r.callees[caller], callee)
	}
}
