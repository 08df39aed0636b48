package cuda

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"unsafe"
)

// A Buffer is an array in a GPU's memory. Its elements are numbers, or arrays
// and structs of numbers.
//
// Call [Buffer.Free] when it is no longer needed. A buffer that has become
// unreachable is freed too, but perhaps only when an allocation would fail. So
// keep one whose address a kernel has stored.
//
// A kernel that is given a nil *Buffer gets a null pointer.
type Buffer[T any] struct {
	_      [0]*T // without it, Go would convert a buffer to one of any other type
	at     location
	length int
}

// Memory is a [Buffer] of any type, as a kernel's void* parameter takes it.
type Memory interface{ location() location }

// A location is an address within an allocation. The zero value is the null pointer.
type location struct {
	allocation *allocation
	address    uint64
}

func newBuffer[T any](a *allocation, n int) *Buffer[T] {
	return &Buffer[T]{at: location{a, a.address}, length: n}
}

// Alloc returns a buffer of n elements on the GPU, filled with zeros. Any stream
// may use it at once. Alloc waits for other work only if memory is short.
func Alloc[T any](d *Device, n int) (*Buffer[T], error) {
	return allocateReady(d, n, (*Buffer[T]).ClearOn)
}

// Upload is [Alloc] for a buffer that holds a copy of data.
func Upload[T any](d *Device, data []T) (*Buffer[T], error) {
	return allocateReady(d, len(data), func(b *Buffer[T], s *Stream) error { return b.CopyFromAsync(s, data) })
}

// AllocOn queues on a stream the allocation of n elements, filled with zeros.
// It waits only if memory is short, and the buffer's Free does not wait, so it suits
// memory for a single request.
//
// Another stream may use the buffer once this one has got that far: see [Stream.WaitFor].
func AllocOn[T any](s *Stream, n int) (*Buffer[T], error) {
	if s == nil {
		return nil, during("allocating", errNilStream)
	}
	b, err := allocate[T](s, n, s)
	if err != nil {
		return nil, err
	}
	return b.freedOnError(b.ClearOn(s))
}

// allocateReady allocates and fills a buffer on a stream that has no other work, and waits for that.
func allocateReady[T any](d *Device, n int, fill func(*Buffer[T], *Stream) error) (*Buffer[T], error) {
	if !d.isOpen() {
		return nil, during(allocating[T](n), errNilDevice)
	}
	s, err := d.spareStreams.borrow(d.newIndependentStream)
	if err != nil {
		return nil, during(allocating[T](n), err)
	}
	b, err := allocate[T](s, n, nil)
	if err == nil {
		err = cmp.Or(fill(b, s), during("filling a new buffer", s.drain()))
	}
	d.spareStreams.giveBack(s)
	return b.freedOnError(err)
}

func allocate[T any](s *Stream, n int, owner *Stream) (*Buffer[T], error) {
	size, err := sizeOf[T](n)
	if err != nil {
		return nil, during(allocating[T](n), err)
	}
	a, err := s.allocate(size, owner)
	if err != nil {
		return nil, during(allocating[T](n), err)
	}
	return newBuffer[T](a, n), nil
}

func allocating[T any](n int) string {
	return fmt.Sprintf("allocating [%d]%s", n, reflect.TypeFor[T]())
}

// freedOnError returns a new buffer, or frees it if filling it has failed.
func (b *Buffer[T]) freedOnError(err error) (*Buffer[T], error) {
	if err != nil {
		_ = b.Free()
		return nil, err
	}
	return b, nil
}

// sizeOf returns the bytes that n elements take, if a GPU can hold such elements.
func sizeOf[T any](n int) (uintptr, error) {
	element := reflect.TypeFor[T]()
	switch size := int(element.Size()); {
	case !isPlain(element):
		return 0, fmt.Errorf("%w: the type holds Go pointers, which mean nothing on a GPU", ErrArgument)
	case n < 0 || size > 0 && n > math.MaxInt/size:
		return 0, fmt.Errorf("%w: the length is out of range", ErrArgument)
	default:
		return bytesOf[T](n), nil
	}
}

func bytesOf[T any](n int) uintptr { return uintptr(n) * reflect.TypeFor[T]().Size() }

func asBytes[T any](data []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), bytesOf[T](len(data)))
}

func isPlain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return isPlain(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !isPlain(field.Type) {
				return false
			}
		}
		return true
	default:
		return reflect.Bool <= t.Kind() && t.Kind() <= reflect.Complex128
	}
}

func (b *Buffer[T]) location() location {
	if b == nil {
		return location{}
	}
	return b.at
}

// Len returns the number of elements.
func (b *Buffer[T]) Len() int {
	if b == nil {
		return 0
	}
	return b.length
}

// Device returns the buffer's GPU.
func (b *Buffer[T]) Device() *Device {
	if a := b.location().allocation; a != nil {
		return a.device
	}
	return nil
}

// Address returns the buffer's device pointer, for other CUDA code in the program.
// It is valid until Free, even if the buffer becomes unreachable. Nothing checks its use.
func (b *Buffer[T]) Address() uintptr {
	at := b.location()
	if at.allocation != nil {
		at.allocation.lend()
	}
	return uintptr(at.address)
}

// Slice returns the elements from low up to high, sharing the buffer's memory.
// Like b[low:high], it panics if they are out of range.
func (b *Buffer[T]) Slice(low, high int) *Buffer[T] {
	if low < 0 || low > high || high > b.Len() {
		panic(fmt.Sprintf("cuda: slice bounds out of range [%d:%d] with length %d", low, high, b.Len()))
	}
	at := b.location()
	at.address += uint64(bytesOf[T](low))
	return &Buffer[T]{at: at, length: high - low}
}

// Free releases the memory that the buffer shares with all its slices and casts.
// Work that is already queued, on any stream, may still use it. Further use gives
// [ErrFreed]. Freeing again, or freeing nil, does nothing.
//
// For a buffer from [AllocOn], Free returns without waiting for the GPU. It then goes by
// the streams that were given the buffer, and not by an address that a kernel has stored.
// For any other buffer it waits for the GPU's work, which holds up no other goroutine.
func (b *Buffer[T]) Free() error {
	a := b.location().allocation
	if a == nil {
		return nil
	}
	return during("freeing a buffer", a.free())
}
