package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"weak"
)

// An allocation is what a buffer shares with its slices and casts. Once it is
// unreachable, its block can be released.
type allocation struct {
	*block
	cleanup runtime.Cleanup
}

// A block is a range of the GPU's memory, with what is known of its use.
type block struct {
	device  *Device
	address uint64
	size    uint64
	ours    bool    // false if it is empty, or belongs to a module or to other code
	owner   *Stream // that of AllocOn, or nil

	// queueing counts the calls that are putting work for the block on a stream. Freeing closes it.
	queueing useCount

	lent   atomic.Bool // other code has its address
	shared atomic.Bool // a stream other than the owner has used it
	passed atomic.Bool // a kernel has had its address
}

func newBlock(d *Device, address uint64) *block {
	return &block{device: d, address: address, queueing: useCount{unused: make(chan struct{})}}
}

// A ledger knows a GPU's blocks, so that an allocation that fails can find those that nothing needs.
type ledger struct {
	mutex     sync.Mutex
	live      map[*block]weak.Pointer[allocation]
	retired   []*block // freed, but queued work may still use them
	collected int      // how many have been found unreachable

	releasing sync.Mutex
}

func foreignAllocation(d *Device, address uint64) *allocation {
	return &allocation{block: newBlock(d, address)}
}

// allocate queues an allocation. If memory is short, it gets back what it can and tries again.
func (s *Stream) allocate(size uintptr, owner *Stream) (*allocation, error) {
	// Other goroutines may take the reclaimed memory and drop it again, so the retries need a bound.
	const maxReclaims = 16
	if err := s.check(); err != nil {
		return nil, err
	}
	// The stream for freeing comes before any memory. Making it later might hold up the
	// other streams, and compute-sanitizer would take each free on it for a race.
	d := s.device
	if _, err := d.pool.frees.get(d.newIndependentStream); err != nil {
		return nil, err
	}
	b := newBlock(d, 0)
	b.size, b.ours, b.owner = uint64(size), size > 0, owner
	for reclaims, seen := 0, 0; ; reclaims++ {
		err := s.queue(func() (err error) {
			if b.ours {
				b.address, err = d.takeMemory(s, size)
			}
			return err
		})
		if err == nil {
			return d.ledger.add(b), nil
		}
		if !errors.Is(err, ErrOutOfMemory) || reclaims == maxReclaims {
			return nil, err
		}
		// The first round spares the blocks that a kernel may remember, by asking for more than they could free.
		shortfall := uint64(math.MaxUint64)
		if reclaims > 0 {
			free, _, _ := d.Memory()
			shortfall = b.size - min(free, b.size)
		}
		collected := d.ledger.collectAll(shortfall)
		if reclaims > 0 && collected == seen {
			return nil, err
		}
		seen = collected
		if failure := cmp.Or(d.releaseRetired(), d.drain(), d.emptyPool()); failure != nil {
			return nil, failure
		}
	}
}

func (l *ledger) add(b *block) *allocation {
	a := &allocation{block: b}
	if b.ours {
		a.cleanup = runtime.AddCleanup(a, (*block).collect, b)
		pointer := weak.Make(a)
		l.mutex.Lock()
		defer l.mutex.Unlock()
		l.live[b] = pointer
	}
	return a
}

// collectAll retires the unreachable blocks, without waiting for the runtime to run the
// cleanups. Those that a kernel may remember go only if they could make up for the bytes
// that are lacking. It returns how many blocks the ledger has ever found.
func (l *ledger) collectAll(shortfall uint64) int {
	runtime.GC()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var remembered []*block
	var gain uint64
	for b, pointer := range l.live {
		switch {
		case pointer.Value() != nil:
		case b.mayBeRemembered():
			remembered, gain = append(remembered, b), gain+b.footprint()
		default:
			l.collectLocked(b)
		}
	}
	if gain >= shortfall {
		for _, b := range remembered {
			l.collectLocked(b)
		}
	}
	return l.collected
}

// footprint is the most that a block takes, once the driver has rounded its size up.
func (b *block) footprint() uint64 {
	const smallGranule, largeGranule = 512, 2 << 20
	return b.size + min(max(b.size, smallGranule), largeGranule)
}

// mayBeRemembered tells a block whose address a kernel may have stored, to use in later
// launches. The memory of a single request, from AllocOn, is not kept for that.
func (b *block) mayBeRemembered() bool { return b.owner == nil && b.passed.Load() && !b.lent.Load() }

// collect runs when a block has become unreachable.
func (b *block) collect() {
	if b.mayBeRemembered() {
		return
	}
	l := b.device.ledger
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.collectLocked(b)
}

func (l *ledger) collectLocked(b *block) {
	delete(l.live, b)
	if !b.lent.Load() && b.queueing.close() {
		l.collected++
		l.retireLocked(b)
	}
}

// retireLocked has the block released in the background, after the GPU's present work.
func (l *ledger) retireLocked(b *block) {
	if l.retired = append(l.retired, b); len(l.retired) == 1 {
		// A fault lasts, so the next call that waits reports it.
		go func() { _ = b.device.releaseRetired() }()
	}
}

// releaseRetired returns when all blocks that have been retired so far are released.
func (d *Device) releaseRetired() error {
	l := d.ledger
	l.releasing.Lock()
	defer l.releasing.Unlock()
	l.mutex.Lock()
	blocks := l.retired
	l.retired = nil
	l.mutex.Unlock()
	if len(blocks) == 0 {
		return nil
	}
	return d.release(blocks...)
}

// release waits for any work that might use the freed blocks, and gives back their
// memory. It waits here and not on the GPU, where that would hold up a stream.
func (d *Device) release(blocks ...*block) error {
	for _, b := range blocks {
		<-b.queueing.unused
	}
	if err := d.drain(); err != nil {
		return err
	}
	return d.giveBack(blocks)
}

func (a *allocation) free() error {
	if !a.queueing.close() || a.address == 0 {
		return nil
	}
	a.cleanup.Stop()
	d, l := a.device, a.device.ledger
	l.mutex.Lock()
	delete(l.live, a.block)
	l.mutex.Unlock()
	if a.owner == nil {
		return d.release(a.block)
	}
	if ownerAlone := !a.shared.Load() && !a.lent.Load(); ownerAlone && d.hasPools {
		if err := a.owner.queue(func() error { return d.freeOn(a.owner, a.address) }); !errors.Is(err, ErrClosed) {
			return err
		}
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.retireLocked(a.block)
	return nil
}

// useInKernel is [allocation.use] for an argument of a kernel.
func (a *allocation) useInKernel(s *Stream) error {
	if !a.passed.Load() {
		a.passed.Store(true)
	}
	return a.use(s)
}

func (a *allocation) lend() {
	a.lent.Store(true)
	runtime.KeepAlive(a)
}

// use keeps the block from being released until the caller, who must hold the stream,
// has queued its work and called a.queueing.end.
func (a *allocation) use(s *Stream) error {
	if a.device != s.device {
		return fmt.Errorf("%w: %s, not %s", ErrWrongDevice, a.device, s.device)
	}
	if s != a.owner && !a.shared.Load() {
		a.shared.Store(true)
	}
	if !a.queueing.begin() {
		return ErrFreed
	}
	runtime.KeepAlive(a)
	return nil
}
