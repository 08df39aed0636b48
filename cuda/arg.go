package cuda

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"unsafe"
)

// An Arg is one argument of a kernel, or one field of a [Struct].
type Arg struct {
	offset, size uintptr

	// It is one of these three.
	value   unsafe.Pointer
	pointer location
	fields  []Arg

	name string // of a pointer
}

// Value passes the bytes of *v, whose type must have the layout of the kernel's parameter.
func Value[T any](v *T) Arg { return Arg{value: unsafe.Pointer(v), size: unsafe.Sizeof(*v)} }

// Pointer passes the address of a buffer. Errors call it by name.
func Pointer(name string, m Memory) Arg {
	arg := Arg{name: name, size: 8}
	if m != nil {
		arg.pointer = m.location()
	}
	return arg
}

// Struct passes a struct of size bytes that holds pointers. Each field is placed with [Arg.At].
func Struct(size uintptr, fields ...Arg) Arg { return Arg{size: size, fields: fields} }

// At returns the argument as a field at that offset of a [Struct].
func (a Arg) At(offset uintptr) Arg {
	a.offset = offset
	return a
}

// parameters are arguments as cuLaunchKernel takes them: the address of each.
// The driver copies them during the call.
type parameters struct {
	bytes     []byte
	addresses []uintptr
	blocks    []*block // in use until the kernel is queued
}

var parameterPool = sync.Pool{New: func() any { return new(parameters) }}

func (p *parameters) fill(s *Stream, args []Arg) error {
	// Each gets whole 16-byte units, which keeps all of them aligned.
	room := func(a *Arg) int { return int(a.size/16+1) * 16 }
	total := 0
	for i := range args {
		total += room(&args[i])
	}
	p.bytes, p.addresses = slices.Grow(p.bytes[:0], total)[:total], p.addresses[:0]
	clear(p.bytes)
	rest := p.bytes
	for i := range args {
		if err := p.write(s, &args[i], rest); err != nil {
			return err
		}
		p.addresses = append(p.addresses, uintptr(unsafe.Pointer(&rest[0])))
		rest = rest[room(&args[i]):]
	}
	return nil
}

func (p *parameters) write(s *Stream, a *Arg, to []byte) error {
	to = to[:a.size]
	switch {
	case a.value != nil:
		copy(to, unsafe.Slice((*byte)(a.value), a.size))
	case a.pointer.allocation != nil:
		if err := a.pointer.allocation.useInKernel(s); err != nil {
			return fmt.Errorf("%s: %w", a.name, err)
		}
		p.blocks = append(p.blocks, a.pointer.allocation.block)
		binary.LittleEndian.PutUint64(to, a.pointer.address)
	}
	for i := range a.fields {
		if err := p.write(s, &a.fields[i], to[a.fields[i].offset:]); err != nil {
			return err
		}
	}
	return nil
}

func (p *parameters) recycle() {
	for _, b := range p.blocks {
		b.queueing.end()
	}
	p.blocks = p.blocks[:0]
	parameterPool.Put(p)
}
