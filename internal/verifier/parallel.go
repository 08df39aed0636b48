package verifier

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"
)

// mostWorkers bounds memory: each worker may hold an unpacked image.
const mostWorkers = 4

// inParallel calls work for each index below n. It returns the error of the
// lowest index, so that the message does not depend on timing.
func inParallel(n int, work func(i int) error) error {
	faults := make([]error, n)
	var next atomic.Int64
	worker := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			faults[i] = work(i)
		}
	}
	// The caller is one of the workers, so a file of one module wakes no other thread.
	var workers sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0), mostWorkers) - 1 {
		workers.Go(worker)
	}
	worker()
	workers.Wait()
	return cmp.Or(faults...)
}
