package cuda

import "sync/atomic"

// Every launch goes through a gate and some useCounts. Both are atomic counters,
// since a lock would put goroutines to sleep that launch side by side.

// A gate lets a limited number of goroutines in, and parks the rest.
type gate struct {
	limit   int64
	inside  atomic.Int64 // counts those who wait, too
	vacancy chan struct{}
}

func (g *gate) enter() {
	if g.inside.Add(1) > g.limit {
		<-g.vacancy
	}
}

func (g *gate) leave() {
	if g.inside.Add(-1) >= g.limit {
		g.vacancy <- struct{}{}
	}
}

// A useCount counts the users of something until it is closed.
type useCount struct {
	state  atomic.Uint64 // the count, and closedBit
	unused chan struct{} // closed once the count is closed and zero
}

const closedBit = 1 << 63

// begin adds a user, unless the count is closed.
func (u *useCount) begin() bool {
	for {
		state := u.state.Load()
		if state&closedBit != 0 {
			return false
		}
		if u.state.CompareAndSwap(state, state+1) {
			return true
		}
	}
}

func (u *useCount) end() {
	if u.state.Add(^uint64(0)) == closedBit {
		close(u.unused)
	}
}

// close reports whether this call was the first.
func (u *useCount) close() bool {
	state := u.state.Or(closedBit)
	if state == 0 {
		close(u.unused)
	}
	return state&closedBit == 0
}
