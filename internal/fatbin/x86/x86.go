// Package x86 finds calls in x86-64 code, and the constants that they are given.
package x86

import (
	"encoding/binary"
	"iter"

	"golang.org/x/arch/x86/x86asm"
)

// A Call is a call or a jump at an address. Its target is the function, or the
// pointer through which it goes.
type Call struct{ Address, Target uint64 }

// Calls yields the calls and tail calls of wanted targets, in code that begins at an
// address. It looks at every byte, since other bytes hardly ever spell a wanted target.
func Calls(code []byte, address uint64, wanted func(target uint64) bool) iter.Seq[Call] {
	return func(yield func(Call) bool) {
		for i := 0; i+5 <= len(code); i++ {
			end := i + 5
			switch {
			case code[i]&0xfe == 0xe8:
			case code[i] == 0xff && (code[i+1] == 0x15 || code[i+1] == 0x25) && end < len(code):
				end++
			default:
				continue
			}
			target := address + uint64(end) + uint64(int32(binary.LittleEndian.Uint32(code[end-4:])))
			if wanted(target) && !yield(Call{address + uint64(i), target}) {
				return
			}
		}
	}
}

// References yields the [Calls] of wanted targets, and the instructions that load their addresses.
func References(code []byte, address uint64, wanted func(target uint64) bool) iter.Seq[Call] {
	return func(yield func(Call) bool) {
		for i := 1; i+5 <= len(code); i++ {
			target := uint64(int32(binary.LittleEndian.Uint32(code[i+1:])))
			isLEAOrMOV, isRelative := code[i-1] == 0x8d || code[i-1] == 0x8b, code[i]&0xc7 == 0x05
			switch {
			case isLEAOrMOV && isRelative:
				target += address + uint64(i+5)
			case code[i]&0xf8 != 0xb8: // code that is not position-independent moves the address as a constant
				continue
			}
			if wanted(target) && !yield(Call{address + uint64(i), target}) {
				return
			}
		}
		Calls(code, address, wanted)(yield)
	}
}

// A Value is what a register holds. Its Number is zero unless it is known.
type Value struct {
	Known  bool
	Number uint64
}

// Is reports whether the value is known to be a number.
func (v Value) Is(number uint64) bool { return v.Known && v.Number == number }

// LookBehind is room for the instructions that set up eight arguments.
const LookBehind = 128

// Arguments returns the six register arguments of the call at an address, as
// far as the instructions just before it make them constants.
//
// Instructions cannot be decoded backwards. But decoding that starts within one
// finds the true boundaries after a few, so this takes the earliest start that arrives at the call.
func Arguments(code []byte, address, call uint64) [6]Value {
	end := int(call - address)
	for start := max(0, end-LookBehind); start < end; start++ {
		if r, arrived := run(code[start:end], address+uint64(start)); arrived {
			return [6]Value{r.of(x86asm.RDI), r.of(x86asm.RSI), r.of(x86asm.RDX), r.of(x86asm.RCX), r.of(x86asm.R8), r.of(x86asm.R9)}
		}
	}
	return [6]Value{}
}

type registers [16]Value

func run(code []byte, address uint64) (r registers, arrived bool) {
	const padding = "\x67" // a linker puts this prefix before a call that it has shortened
	for len(code) > 0 && string(code) != padding {
		// An unknown instruction, such as ENDBR64, comes back as a prefix without an operation.
		instruction, err := x86asm.Decode(code, 64)
		if err != nil || instruction.Op == 0 {
			return r, false
		}
		code, address = code[instruction.Len:], address+uint64(instruction.Len)
		r.execute(instruction, address)
	}
	return r, true
}

func (r *registers) execute(instruction x86asm.Inst, next uint64) {
	to, from := instruction.Args[0], instruction.Args[1]
	switch instruction.Op {
	case x86asm.MOV:
		if immediate, ok := from.(x86asm.Imm); ok {
			r.set(to, Value{true, uint64(immediate)})
		} else {
			r.set(to, r.of(from))
		}
	case x86asm.LEA:
		if memory, ok := from.(x86asm.Mem); ok && memory.Base == x86asm.RIP {
			r.set(to, Value{true, next + uint64(int32(memory.Disp))})
		} else {
			r.set(to, Value{})
		}
	case x86asm.XOR:
		r.set(to, Value{Known: to == from})
	case x86asm.PUSH, x86asm.NOP, x86asm.CMP, x86asm.TEST:
	case x86asm.POP, x86asm.ADD, x86asm.SUB, x86asm.AND, x86asm.OR, x86asm.SHL, x86asm.SHR, x86asm.SAR, x86asm.MOVSXD, x86asm.MOVZX,
		x86asm.MOVSX, x86asm.MOVQ, x86asm.MOVD, x86asm.MOVAPS, x86asm.MOVUPS, x86asm.MOVDQA, x86asm.MOVDQU, x86asm.PXOR, x86asm.XORPS:
		r.set(to, Value{})
	default: // it may change any register, or the code after it may be reached from elsewhere
		*r = registers{}
	}
}

func (r *registers) of(argument x86asm.Arg) Value {
	switch register, _ := argument.(x86asm.Reg); {
	case register >= x86asm.RAX && register <= x86asm.R15:
		return r[register-x86asm.RAX]
	case register >= x86asm.EAX && register <= x86asm.R15L:
		value := r[register-x86asm.EAX]
		return Value{value.Known, uint64(uint32(value.Number))}
	default:
		return Value{}
	}
}

func (r *registers) set(argument x86asm.Arg, value Value) {
	switch register, _ := argument.(x86asm.Reg); {
	case register >= x86asm.RAX && register <= x86asm.R15:
		r[register-x86asm.RAX] = value
	case register >= x86asm.EAX && register <= x86asm.R15L:
		r[register-x86asm.EAX] = Value{value.Known, uint64(uint32(value.Number))}
	case register >= x86asm.AL && register <= x86asm.R15W:
		*r = registers{}
	}
}
