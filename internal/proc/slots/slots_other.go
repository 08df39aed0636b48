//go:build !linux

package slots

import (
	"context"
	"math"
	"os"
)

// A Lease is one compile's share of the machine. Only Linux shares out spare cores.
type Lease struct{}

// Open claims the one core that every compile gets.
func Open() *Lease { return &Lease{} }

// Threads returns how many threads the compile may run.
func (*Lease) Threads(int, bool) int { return 1 }

// TryAcquire never finds an idle core.
func (*Lease) TryAcquire() bool { return false }

// Yield has no core to give back.
func (*Lease) Yield() {}

// TokenPipes returns nil, since no jobserver token is ever taken.
func (*Lease) TokenPipes() []*os.File { return nil }

// Release gives everything back.
func (*Lease) Release() {}

// Cap has no effect.
func (*Lease) Cap(Caps) {}

// Cores is the one core that a compile gets.
func (*Lease) Cores() int { return 1 }

// A Claim is one running program's share of the memory. Only Linux shares it out.
type Claim struct{}

// TryClaim always succeeds.
func (*Lease) TryClaim(int64, Standing) (*Claim, bool) { return &Claim{}, true }

// SpareMemory knows no limit.
func (*Lease) SpareMemory() int64 { return math.MaxInt64 }

// Update lets every program go on.
func (*Claim) Update(int64) bool { return true }

// Release ends the claim.
func (*Claim) Release() {}

// AwaitRemoteCore never waits.
func AwaitRemoteCore(context.Context, func() (int, error)) (release func(), err error) {
	return func() {}, nil
}
