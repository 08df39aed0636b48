package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"
)

// A Kernel is a __global__ function of a [Module].
type Kernel struct {
	module       *Module
	name, symbol string
	loaded       perDevice[*loadedKernel]
}

type loadedKernel struct {
	handle uintptr

	// maxThreads is the size of block that the kernel's launch bounds and registers allow.
	maxThreads int32

	// sharedBytes is how much dynamic shared memory the driver has been told to allow.
	sharedBytes atomic.Int64
	raising     sync.Mutex
}

// Launch queues the kernel. The arguments must match its parameters, which nothing here can check.
func (k *Kernel) Launch(launch Launch, args ...Arg) error {
	return during(k.name, k.launch(launch, args))
}

func (k *Kernel) launch(launch Launch, args []Arg) error {
	if err := launch.check(); err != nil {
		return err
	}
	s, err := streamFor(launch, args)
	if err != nil {
		return err
	}
	loaded, err := k.load(s.device)
	if err != nil {
		return err
	}
	params := parameterPool.Get().(*parameters)
	defer params.recycle()
	return s.queue(func() error {
		if err := params.fill(s, args); err != nil || launch.Grid.X == 0 {
			return err
		}
		return loaded.start(s, launch.within(int(loaded.maxThreads)), params)
	})
}

func streamFor(launch Launch, args []Arg) (*Stream, error) {
	if s := launch.Stream; s != nil {
		return s, s.check()
	}
	if d := deviceOf(args); d != nil {
		return d.defaultStream, nil
	}
	first, err := Open(0)
	if err != nil {
		return nil, err
	}
	return first.defaultStream, nil
}

func (l *loadedKernel) start(s *Stream, launch Launch, params *parameters) error {
	d := s.device
	if err := l.allowShared(d, launch.SharedBytes); err != nil {
		return fmt.Errorf("%s does not give a block %d bytes of shared memory: %w", d, launch.SharedBytes, err)
	}
	start := d.lib.launch
	if launch.cooperative {
		start = d.lib.launchCooperative // which takes the same arguments, but for the last
	}
	grid, block := launch.Grid.filled(), launch.Block.filled()
	err := start.call(l.handle, uintptr(grid.X), uintptr(grid.Y), uintptr(grid.Z),
		uintptr(block.X), uintptr(block.Y), uintptr(block.Z), uintptr(launch.SharedBytes),
		s.handle, uintptr(unsafe.Pointer(unsafe.SliceData(params.addresses))), 0)
	if err != nil {
		return fmt.Errorf("launching %s%s: %w", launch.shape(), l.limitExceeded(d, launch, err), err)
	}
	return nil
}

// limitExceeded names the kernel's own limit that a refused launch went beyond, if any.
func (l *loadedKernel) limitExceeded(d *Device, launch Launch, refusal error) string {
	const anyKernelsMaxThreads = 1024
	threads := launch.Block.count()
	if threads > int(l.maxThreads) && l.maxThreads < anyKernelsMaxThreads {
		return fmt.Sprintf(", where the kernel's launch bounds and registers allow %d threads", l.maxThreads)
	}
	if errors.Is(refusal, errGridTooLarge) {
		var each int32
		multiprocessors, err := d.attribute(Multiprocessors)
		if cmp.Or(err, d.lib.maxActiveBlocks.call(uintptr(unsafe.Pointer(&each)), l.handle, uintptr(threads), uintptr(launch.SharedBytes))) == nil {
			return fmt.Sprintf(", where %d such blocks can run at once", int(each)*multiprocessors)
		}
	}
	return ""
}

// deviceOf returns the GPU of the first buffer, or nil.
func deviceOf(args []Arg) *Device {
	for i := range args {
		if a := args[i].pointer.allocation; a != nil {
			return a.device
		}
		if d := deviceOf(args[i].fields); d != nil {
			return d
		}
	}
	return nil
}

func (k *Kernel) load(d *Device) (*loadedKernel, error) {
	return k.loaded.get(d, func() (*loadedKernel, error) {
		module, err := k.module.load(d)
		if err != nil {
			return nil, err
		}
		loaded, symbol := new(loadedKernel), []byte(k.symbol+"\x00")
		err = d.do(func() error {
			const attributeMaxThreads = 0
			if err := d.lib.moduleGetFunction.call(uintptr(unsafe.Pointer(&loaded.handle)), module.handle, uintptr(unsafe.Pointer(&symbol[0]))); err != nil {
				return err
			}
			return d.lib.funcGetAttribute.call(uintptr(unsafe.Pointer(&loaded.maxThreads)), attributeMaxThreads, loaded.handle)
		})
		if err != nil {
			return nil, fmt.Errorf("loading it on %s: %w", d, err)
		}
		return loaded, nil
	})
}

// allowShared only ever raises the limit, since other goroutines may be launching with more.
func (l *loadedKernel) allowShared(d *Device, bytes int) error {
	const attributeMaxDynamicShared = 8
	if int64(bytes) <= l.sharedBytes.Load() {
		return nil
	}
	l.raising.Lock()
	defer l.raising.Unlock()
	limit := max(int64(bytes), l.sharedBytes.Load())
	err := d.lib.funcSetAttribute.call(l.handle, attributeMaxDynamicShared, uintptr(limit))
	if err == nil {
		l.sharedBytes.Store(limit)
	}
	return err
}
