package cuda

import (
	"fmt"
)

// Download waits for the GPU's work, and returns a copy of the buffer.
func (b *Buffer[T]) Download() ([]T, error) {
	data := make([]T, b.Len())
	if err := b.CopyTo(data); err != nil {
		return nil, err
	}
	return data, nil
}

// CopyFrom waits for the GPU's work, and fills the buffer from src, which must be as long.
func (b *Buffer[T]) CopyFrom(src []T) error { return b.CopyFromOn(nil, src) }

// CopyTo waits for the GPU's work, and fills dst, which must be as long, from the buffer.
func (b *Buffer[T]) CopyTo(dst []T) error { return b.CopyToOn(nil, dst) }

// CopyFromOn is [Buffer.CopyFrom], but waits only for the work on one stream.
func (b *Buffer[T]) CopyFromOn(s *Stream, src []T) error {
	return during("copying to the GPU", b.transfer(s, toDevice, src, untilDone))
}

// CopyToOn is [Buffer.CopyTo], but waits only for the work on one stream.
func (b *Buffer[T]) CopyToOn(s *Stream, dst []T) error {
	return during("copying from the GPU", b.transfer(s, toHost, dst, untilDone))
}

// CopyFromAsync queues a copy from src, which must stay unchanged until the stream has
// got that far. If src is not from [MakePinned], it waits as [Buffer.CopyFromOn] does.
func (b *Buffer[T]) CopyFromAsync(s *Stream, src []T) error {
	return during("copying to the GPU", b.transfer(s, toDevice, src, untilQueued))
}

// CopyToAsync queues a copy to dst, which is complete after [Stream.Wait].
// If dst is not from [MakePinned], it waits as [Buffer.CopyToOn] does.
func (b *Buffer[T]) CopyToAsync(s *Stream, dst []T) error {
	return during("copying from the GPU", b.transfer(s, toHost, dst, untilQueued))
}

// Copy waits for the GPU's work, and fills dst from src. They must be equally
// long and on one GPU, and must not overlap.
func Copy[T any](dst, src *Buffer[T]) error {
	return during("copying on the GPU", dst.complete(func() error { return copyOn(nil, dst, src) }))
}

// CopyOn queues a [Copy] on a stream, and does not wait.
func CopyOn[T any](s *Stream, dst, src *Buffer[T]) error {
	return during("copying on the GPU", copyOn(s, dst, src))
}

func copyOn[T any](s *Stream, dst, src *Buffer[T]) error {
	return dst.queue(s, src.Len(), func(s *Stream, size uintptr) error {
		if err := src.at.allocation.use(s); err != nil {
			return fmt.Errorf("src: %w", err)
		}
		defer src.at.allocation.queueing.end()
		to, from := uintptr(dst.at.address), uintptr(src.at.address)
		if to < from+size && from < to+size {
			return fmt.Errorf("%w: the buffers overlap", ErrArgument)
		}
		return s.device.do(func() error { return s.device.lib.copyOnDevice.call(to, from, size, s.handle) })
	})
}

// Clear waits for the GPU's work, and fills the buffer with zeros.
func (b *Buffer[T]) Clear() error {
	return during("clearing a buffer", b.complete(func() error { return b.clearOn(nil) }))
}

// ClearOn queues a [Buffer.Clear] on a stream, and does not wait.
func (b *Buffer[T]) ClearOn(s *Stream) error { return during("clearing a buffer", b.clearOn(s)) }

func (b *Buffer[T]) clearOn(s *Stream) error {
	return b.queue(s, b.Len(), func(s *Stream, size uintptr) error {
		return s.device.do(func() error { return s.device.lib.memset.call(uintptr(b.at.address), 0, size, s.handle) })
	})
}

// stream returns the stream for work on the buffer, where nil means the default one.
func (b *Buffer[T]) stream(s *Stream) (*Stream, error) {
	switch d := b.Device(); {
	case d == nil:
		return nil, fmt.Errorf("%w: the buffer is not from Alloc or Upload", ErrArgument)
	case s == nil:
		return d.defaultStream, nil
	case s.device != d:
		return nil, fmt.Errorf("the stream: %w: %s, not %s", ErrWrongDevice, s.device, d)
	default:
		return s, nil
	}
}

// complete queues work for the buffer on the default stream, and waits for it.
func (b *Buffer[T]) complete(queue func() error) error {
	s, err := b.stream(nil)
	if err != nil {
		return err
	}
	if err := s.device.waitAheadOfDefault(nil); err != nil {
		return err
	}
	if err := queue(); err != nil {
		return err
	}
	return s.drain()
}

// waitAheadOfDefault waits for the work that must end before a blocking call queues its own on the
// default stream: all of the GPU's if the call named no stream, and the default stream's if it named that.
// Queued at once, the call's work would hold up every other stream until the earlier work was done.
func (d *Device) waitAheadOfDefault(named *Stream) error {
	switch {
	case named == nil:
		return d.drain()
	case named.kind == defaultStream:
		return named.drain()
	default:
		return nil
	}
}

// queue holds the stream and the buffer while it calls work for n elements, unless they take no bytes.
func (b *Buffer[T]) queue(s *Stream, n int, work func(s *Stream, size uintptr) error) error {
	s, err := b.stream(s)
	if err != nil {
		return err
	}
	return s.hold(func() error {
		if err := b.at.allocation.use(s); err != nil {
			return err
		}
		defer b.at.allocation.queueing.end()
		switch size := bytesOf[T](n); {
		case n != b.length:
			return fmt.Errorf("%w: the lengths are %d and %d; use Slice to copy a part", ErrArgument, b.length, n)
		case size == 0:
			return nil
		default:
			return work(s, size)
		}
	})
}
