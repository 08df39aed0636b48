// Package slots shares the machine's cores and memory among the compiles of all
// gogpu processes, and obeys make's jobserver.
//
// Every compile gets one core without asking, since the build tool has decided
// that it should run. A further core needs two things:
//
//   - A free slot. The slots are the bytes of a lock file in the cache folder,
//     one for each core in use, and a process holds one by locking it. The kernel
//     frees the locks of a process that dies, so no slot can leak. There are as
//     many as the machine, the cgroup, Slurm, the user and the build tool's -j allow.
//     First cores that find none free lock bytes beyond the last, so that they still count.
//   - A token from make's jobserver, if there is one. That is a pipe with one
//     byte for each job that may still start.
//
// Nothing here waits. A compile whose steps gogpu runs asks again and again with
// [Lease.TryAcquire]. One that is left to nvcc can ask only once, with
// [Lease.Threads], since nvcc's number of threads is fixed when it starts.
//
// Unlike its first core, a compile gets no memory without asking. Each program
// needs a [Claim] before it starts.
package slots

// Caps are the user's limits on all compilers together. Zero means none.
type Caps struct {
	Cores  int
	Memory int64
}

// A Standing decides which program gives way when memory runs out.
type Standing int64

const (
	// Pinned programs cannot be started again, and never give way.
	Pinned Standing = iota - 1

	// Ordinary programs give way, the youngest first.
	Ordinary

	// Speculative programs may block until an ordinary one has run. They start only
	// where there is plenty of room, and give way before all others.
	Speculative
)
