package slots

import (
	"cmp"
	"encoding/binary"
	"io"
	"math"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// All gogpu processes under one memory limit share a table of the programs that they
// run. It is a file of fixed-size records, and a record counts for as long as its
// owner holds a lock on it. The owner keeps it up to date with the memory in use.
//
// A program may start if its expected peak fits into the free memory, after what the
// others are still expected to take. An expectation can be far too low, above all in
// a first build. So when memory runs out even so, the youngest programs give way:
// their owners kill them and ask again. The oldest never does, and a program may
// always start if no other runs. So the build goes on whatever the numbers are.

// A record is one program's entry in the table. Times are in Unix nanoseconds.
type record struct {
	Standing           Standing
	Started, Updated   int64
	Expected, Resident int64
}

const (
	recordSize = 5 * 8

	// A process that has been stopped, as by Ctrl-Z, keeps its locks. It must not hold up other builds.
	staleAfter = 10 * time.Second
)

// compareRank orders records from the last to give way to the first.
func compareRank(a, b record) int {
	return cmp.Or(cmp.Compare(a.Standing, b.Standing), cmp.Compare(a.Started, b.Started))
}

func (r record) makesProgress() bool { return r.Standing != Speculative }

// A Claim is one running program's share of the memory.
type Claim struct {
	record
	lease *Lease
	table *os.File
	slot  int
}

// TryClaim returns a claim if a program with the expected peak may start now. Any goroutine may call it.
func (l *Lease) TryClaim(expected int64, standing Standing) (*Claim, bool) {
	now := time.Now().UnixNano()
	c := &Claim{lease: l, table: l.openTable(), slot: -1,
		record: record{Standing: standing, Started: now, Updated: now, Expected: expected}}
	if c.fits(c.others()) {
		c.slot = lockFirstFree(c.table, math.MaxInt, recordSize)
		c.write(c.record)
		// Another process may have seen the same room. Of the two, the later one steps back.
		if c.fits(slices.DeleteFunc(c.others(), func(other record) bool { return other.Started > now })) {
			return c, true
		}
	}
	c.Release()
	return nil, false
}

// SpareMemory returns how much memory no program is expected to take.
func (l *Lease) SpareMemory() int64 {
	onlooker := Claim{lease: l, table: l.openTable(), slot: -1}
	defer onlooker.Release()
	return onlooker.spare(onlooker.others())
}

func (l *Lease) openTable() *os.File { return openLockFile("memory", l.limits().group) }

func (c *Claim) fits(others []record) bool {
	switch cores := c.lease.caps.Cores; {
	case c.makesProgress() && !slices.ContainsFunc(others, record.makesProgress):
		return true
	case cores > 0 && len(others) >= cores:
		return false
	case c.Standing == Speculative:
		return 3*c.Expected <= c.spare(others)
	default:
		return c.Expected <= c.spare(others)
	}
}

func (c *Claim) spare(records []record) int64 {
	free, reserve := c.free(records)
	for _, r := range records {
		free -= max(r.Expected-r.Resident, 0)
	}
	return free - reserve
}

// free returns the memory that is unused now, and how much of it should stay so,
// since programs go on growing between two looks.
func (c *Claim) free(records []record) (free, reserve int64) {
	limits := c.lease.limits()
	allowed := limits.allowedMemory
	for _, r := range records {
		allowed -= r.Resident
	}
	return min(limits.freeMemory, allowed), min(min(limits.memory, limits.allowedMemory)/10, 4<<30)
}

// Update tells the others how much memory the program holds, and reports whether it
// may go on. It must be called several times a second.
func (c *Claim) Update(resident int64) bool {
	// A program that has outgrown its expectation is unlikely to stop just here.
	if resident > c.Expected {
		c.Expected = resident + resident/4
	}
	c.Resident, c.Updated = resident, time.Now().UnixNano()
	c.write(c.record)
	others := c.others()
	free, reserve := c.free(append(others, c.record))
	if free >= reserve/2 || c.Standing == Pinned {
		return true
	}
	isOldest := c.makesProgress()
	for _, other := range others {
		if compareRank(other, c.record) > 0 {
			free += other.Resident
		} else {
			isOldest = false
		}
	}
	return isOldest || free >= reserve
}

// Release ends the claim.
func (c *Claim) Release() {
	c.write(record{})
	_ = c.table.Close()
}

func (c *Claim) write(r record) {
	if c.slot >= 0 {
		_ = binary.Write(io.NewOffsetWriter(c.table, int64(c.slot)*recordSize), binary.LittleEndian, r)
	}
}

// others returns the live records but this one. Without a usable table there are none.
func (c *Claim) others() (live []record) {
	content, _ := io.ReadAll(io.NewSectionReader(c.table, 0, math.MaxInt64))
	records := make([]record, len(content)/recordSize)
	_, _ = binary.Decode(content, binary.LittleEndian, records)
	for slot, r := range records {
		if time.Since(time.Unix(0, r.Updated)) > staleAfter {
			continue
		}
		// The probe does not see this file's own lock.
		probe := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(slot) * recordSize, Len: 1}
		if unix.FcntlFlock(c.table.Fd(), unix.F_OFD_GETLK, &probe) == nil && probe.Type != unix.F_UNLCK {
			live = append(live, r)
		}
	}
	return live
}
