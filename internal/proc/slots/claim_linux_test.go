package slots

import (
	"context"
	"errors"
	"testing"
)

const gib = 1 << 30

// cappedLease is that of one more compile on a large machine.
func cappedLease(t *testing.T, caps Caps) *Lease {
	lease := leaseOn(t, 64)
	lease.Cap(caps)
	return lease
}

func claim(t *testing.T, lease *Lease, memory int64, standing Standing) *Claim {
	c, ok := lease.TryClaim(memory, standing)
	if ok {
		t.Cleanup(c.Release)
	}
	return c
}

func TestProgramStartsOnlyWhereItFits(t *testing.T) {
	isolate(t, "")
	try := func(memory int64) *Claim {
		return claim(t, cappedLease(t, Caps{Memory: 10 * gib}), memory, Ordinary)
	}
	first, second := try(4*gib), try(4*gib)
	if first == nil || second == nil || try(4*gib) != nil || try(gib/2) == nil {
		t.Fatal("want two large programs and a small one, and no third large one")
	}
	// A process that dies leaves its record, and loses its lock.
	_ = first.table.Close()
	if try(4*gib) == nil {
		t.Error("the memory of a dead process is not free")
	}
}

func TestOneProgramCanAlwaysRun(t *testing.T) {
	isolate(t, "")
	lease := cappedLease(t, Caps{Memory: gib})
	blocked, huge := claim(t, lease, gib/10, Speculative), claim(t, lease, 50*gib, Ordinary)
	if blocked == nil || huge == nil || !huge.Update(50*gib) || blocked.Update(gib/10) {
		t.Error("want the huge program to start and go on, and the speculative one to give way")
	}
}

func TestYoungestGivesWay(t *testing.T) {
	isolate(t, "")
	lease := cappedLease(t, Caps{Memory: 10 * gib})
	var claims []*Claim
	for _, standing := range []Standing{Ordinary, Ordinary, Ordinary, Pinned} {
		claims = append(claims, claim(t, lease, gib, standing))
	}
	for _, c := range claims {
		c.Update(5 * gib / 2)
	}
	for i, c := range claims {
		if goesOn := c.Update(5 * gib / 2); goesOn == (i == 2) {
			t.Errorf("program %d goes on: %t", i, goesOn)
		}
	}
}

func TestCoresCapEvenFirstSteps(t *testing.T) {
	isolate(t, "")
	try := func() bool { return claim(t, cappedLease(t, Caps{Cores: 2}), 0, Ordinary) != nil }
	if first, second, third := try(), try(), try(); !first || !second || third {
		t.Errorf("on two cores, three programs start: %t, %t, %t", first, second, third)
	}
}

func TestSlurmsLimitsCountOnANode(t *testing.T) {
	env := map[string]string{"SLURM_CPUS_ON_NODE": "1", "SLURM_MEM_PER_CPU": "2048", "SLURM_STEP_ID": "3"}
	read := func() limits { return readLimits(t.TempDir(), func(name string) string { return env[name] }) }
	onLoginNode := read()
	env["SLURMD_NODENAME"] = "node1"
	if got := read(); got.cores != 1 || got.allowedMemory != 2*gib || got.group != "3" || onLoginNode.allowedMemory <= 2*gib {
		t.Errorf("got %+v on a node, and %+v elsewhere", got, onLoginNode)
	}
}

func TestNinjasJobs(t *testing.T) {
	for want, words := range [][]string{{"-C", "jobs"}, {"-vj1"}, {"-j8", "-j", "2"}} {
		if got := ninjaJobs(words); got != want {
			t.Errorf("%q: got %d", words, got)
		}
	}
}

func TestRemoteCoresAreWaitedFor(t *testing.T) {
	isolate(t, "")
	release, _ := AwaitRemoteCore(t.Context(), func() (int, error) { return 1, nil })
	ctx, interrupt := context.WithCancel(t.Context())
	if _, err := AwaitRemoteCore(ctx, func() (int, error) { interrupt(); return 1, nil }); !errors.Is(err, context.Canceled) {
		t.Fatalf("a second step on one core: %v", err)
	}
	next, err := AwaitRemoteCore(t.Context(), func() (int, error) { release(); return 1, nil })
	if err != nil {
		t.Fatal(err)
	}
	next()
}
