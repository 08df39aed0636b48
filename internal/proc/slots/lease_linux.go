package slots

import (
	"cmp"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A Lease is one compile's share of the machine.
type Lease struct {
	lockFile *os.File

	// held are the locked slots. The first is the core that every compile gets.
	held []int

	make *jobserver
	makeflags

	caps Caps

	// These are read only when they are needed, since that takes dozens of files.
	limits   func() limits
	tool     func() buildTool
	capacity func() int
}

// Open claims the one core that every compile gets, free or not.
func Open() *Lease {
	var busy sync.Mutex
	var latest limits
	var readAt time.Time
	return open(func() limits {
		busy.Lock()
		defer busy.Unlock()
		if time.Since(readAt) > 25*time.Millisecond {
			latest, readAt = readLimits("/", os.Getenv), time.Now()
		}
		return latest
	})
}

func open(machine func() limits) *Lease {
	flags := parseMakeflags(os.Getenv("MAKEFLAGS"))
	l := &Lease{lockFile: openLockFile("slots", ""), make: flags.connect(), makeflags: flags, tool: sync.OnceValue(findBuildTool)}
	l.limits = func() limits { return machine().narrowedTo(l.caps) }
	l.capacity = sync.OnceValue(func() int {
		cores := int(l.limits().cores)
		if l.make == nil {
			// Make before 4.4 hides its jobserver from ordinary recipes, and Ninja has none of its own.
			return min(cores, cmp.Or(l.tool().jobs, l.jobs, cores))
		}
		return min(cores, cmp.Or(l.tool().jobs, cores))
	})
	if slot := lockFirstFree(l.lockFile, math.MaxInt, 1); slot >= 0 {
		l.held = []int{slot}
	}
	return l
}

// Cap sets the user's limits. It must come before the lease is asked for anything.
func (l *Lease) Cap(caps Caps) { l.caps = caps }

// Cores returns how many cores all compiles together may use.
func (l *Lease) Cores() int { return int(l.limits().cores) }

func (l *Lease) unlockLast() {
	_ = setLock(l.lockFile, l.held[len(l.held)-1], unix.F_UNLCK)
	l.held = l.held[:len(l.held)-1]
}

// heldByOthers reports whether another lease holds one of count slots, or any later slot if count is 0.
func (l *Lease) heldByOthers(first, count int) bool {
	probe := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(first), Len: int64(count)}
	return unix.FcntlFlock(l.lockFile.Fd(), unix.F_OFD_GETLK, &probe) != nil || probe.Type != unix.F_UNLCK
}

// idle counts the cores that no lease uses. It is -1 if too many are in use, or if locks do not work.
func (l *Lease) idle() int {
	if len(l.held) == 0 {
		return -1
	}
	idle := l.capacity() - len(l.held)
	for slot := 0; idle >= 0 && (slot < l.capacity() || l.heldByOthers(slot, 0)); slot++ {
		if l.heldByOthers(slot, 1) {
			idle--
		}
	}
	return idle
}

// spare counts the cores that both the other leases and make leave free.
func (l *Lease) spare() int {
	if l.make == nil {
		return l.idle()
	}
	if tokens := unread(l.make.in); tokens > 0 {
		return min(l.idle(), tokens)
	}
	return 0
}

// TryAcquire takes one more core if one is idle. It never waits.
func (l *Lease) TryAcquire() bool {
	if l.spare() <= 0 {
		return false
	}
	for slot := range l.capacity() {
		if slices.Contains(l.held, slot) || setLock(l.lockFile, slot, unix.F_WRLCK) != nil {
			continue
		}
		l.held = append(l.held, slot)
		// Another compile may have seen the same idle core, and locked another slot for it.
		if l.idle() >= 0 && (l.make == nil || l.make.take()) {
			return true
		}
		l.unlockLast()
		break
	}
	return false
}

// Yield gives back a core that [Lease.TryAcquire] took.
func (l *Lease) Yield() {
	l.unlockLast()
	if l.make != nil {
		l.make.giveBack()
	}
}

// TokenPipes returns the pipe that holds the taken tokens and make's pool, or nil without a
// jobserver. If this process is killed, another can copy the first to the second.
func (l *Lease) TokenPipes() []*os.File {
	if l.make == nil {
		return nil
	}
	return []*os.File{l.make.held, l.make.out}
}

// Release gives everything back.
func (l *Lease) Release() {
	_ = l.lockFile.Close()
	if l.make != nil {
		l.make.close()
	}
}
