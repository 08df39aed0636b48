//go:build linux

package probe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gogpu/gogpu/detect"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/testenv"
)

const probeOnce = "__probe-once"

// TestMain lets the test binary serve as the probe, and as a parent of one.
func TestMain(m *testing.M) {
	switch append(os.Args, "")[1] {
	case Command:
		_ = Serve()
	case probeOnce:
		Machine(context.Background())
	default:
		os.Exit(m.Run())
	}
}

// useStandIn returns a function that lists the processes that NVML or nvidia-smi was started in.
func useStandIn(t *testing.T) (probes func() []int) {
	t.Helper()
	dir := t.TempDir()
	if output, err := exec.Command("sh", filepath.Join(testenv.Root(), "testdata/standin/build.sh"), dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Setenv("LD_LIBRARY_PATH", dir)
	t.Setenv("PATH", dir)
	t.Setenv("CUDA_VISIBLE_DEVICES", "0")
	t.Setenv("GOGPU_CACHE", t.TempDir())
	t.Setenv("STANDIN_LOG", filepath.Join(dir, "log"))
	return func() (pids []int) {
		log, _ := os.ReadFile(filepath.Join(dir, "log"))
		for line := range strings.Lines(string(log)) {
			if words := strings.Fields(line); words[0] == "nvmlInit" || words[0] == "nvidia-smi" {
				pid, _ := strconv.Atoi(words[1])
				pids = append(pids, pid)
			}
		}
		return pids
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("timed out waiting until ", what)
		}
	}
}

func awaitEnd(t *testing.T, pid int) {
	t.Helper()
	eventually(t, "the probe ends", func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

func TestProbeAsksOnlyAfterAChange(t *testing.T) {
	probes := useStandIn(t)
	library := filepath.Join(os.Getenv("LD_LIBRARY_PATH"), "libcuda.so.1")
	for i, change := range []func(){
		func() {},
		func() { t.Setenv("CUDA_VISIBLE_DEVICES", "0,1") },
		func() { _ = os.Chtimes(library, time.Time{}, time.Unix(1, 0)) },
		func() { _ = os.RemoveAll(os.Getenv("GOGPU_CACHE")) },
	} {
		change()
		var running sync.WaitGroup
		for range 8 {
			running.Go(func() {
				if got := Machine(t.Context()); got.State != detect.Ready || got.Driver.String() != "580.65.06" || got.GPUs[0].Capability != 90 {
					t.Errorf("got %+v", got)
				}
			})
		}
		running.Wait()
		if got := len(probes()); got != i+1 {
			t.Fatalf("%d probes after change %d", got, i)
		}
	}
}

func TestProbeWorksWithoutACache(t *testing.T) {
	useStandIn(t)
	t.Setenv("GOGPU_CACHE", "/dev/null/cache")
	if got := Machine(t.Context()); got.State != detect.Ready {
		t.Errorf("got %+v", got)
	}
}

func TestHangCostsTheLimitOnce(t *testing.T) {
	probes := useStandIn(t)
	t.Setenv("STANDIN_FAULT", "nvmlInit=hang,nvidia-smi=hang")
	t.Setenv("GOGPU_DRIVER_TIMEOUT", "1s")
	for range 3 {
		if got := Machine(t.Context()); got.State != detect.DriverBroken || !strings.Contains(got.Reason, "timed out") {
			t.Errorf("got %+v", got)
		}
	}
	if len(probes()) > 1 {
		t.Errorf("%d probes", len(probes()))
	}
	for _, pid := range probes() {
		awaitEnd(t, pid)
	}
}

func TestHungProbeEndsWithAKilledParent(t *testing.T) {
	probes := useStandIn(t)
	t.Setenv("STANDIN_FAULT", "nvmlInit=4242,nvidia-smi=hang")
	t.Setenv("GOGPU_DRIVER_TIMEOUT", "1h")
	self, _ := os.Executable()
	parent := exec.Command(self, probeOnce)
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "nvidia-smi hangs", func() bool {
		log, _ := os.ReadFile(os.Getenv("STANDIN_LOG"))
		return strings.Contains(string(log), "nvidia-smi")
	})
	_, _ = parent.Process.Kill(), parent.Wait()
	for _, pid := range probes() {
		awaitEnd(t, pid)
	}
}

func TestBrokenStateExpiresSoon(t *testing.T) {
	useStandIn(t)
	t.Setenv("STANDIN_FAULT", "nvmlInit=18")
	t.Setenv("STANDIN_SMI_ERROR", "Failed to initialize NVML: Driver/library version mismatch")
	key := Machine(t.Context()).Key
	store := cache.Open[entry](storeName)
	saved, _ := store.Load(slot(key))
	saved.Saved = saved.Saved.Add(-10 * time.Second)
	store.Save(slot(key), saved)
	if _, trusted := recall(key); trusted || saved.Machine.State != detect.DriverBroken {
		t.Errorf("trusted %v: %+v", trusted, saved)
	}
}

func TestKernelStateNoticesChanges(t *testing.T) {
	root := t.TempDir()
	for _, file := range []string{
		"proc/sys/kernel/random/boot_id", "proc/driver/nvidia/version", "proc/self/cgroup", "dev/nvidia3",
		"proc/driver/nvidia/gpus/0000:3b:00.0/information", "proc/driver/nvidia/capabilities/gpu0/mig/gi1/ci0/access",
	} {
		before, path := kernelState(root), filepath.Join(root, file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte("new"), 0o666)); err != nil {
			t.Fatal(err)
		}
		if slices.Equal(kernelState(root), before) {
			t.Errorf("%s went unnoticed", file)
		}
	}
}

// BenchmarkProbe shows what each compile pays: on a machine with a driver, a cache hit.
func BenchmarkProbe(b *testing.B) {
	b.Setenv("GOGPU_CACHE", b.TempDir())
	Machine(b.Context())
	for b.Loop() {
		Machine(b.Context())
	}
}

func TestKeyOfARealDriverIgnoresOtherVariables(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("LD_LIBRARY_PATH", dir)
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "libcuda.so.580.65.06"), nil, 0o666), os.Symlink("libcuda.so.580.65.06", filepath.Join(dir, "libcuda.so.1"))); err != nil {
		t.Fatal(err)
	}
	if !isNVIDIAs(filepath.Join(dir, "libcuda.so.1")) || isNVIDIAs(dir) {
		t.Error("the library's name was misread")
	}
	for name, matters := range map[string]bool{"CUDA_DEVICE_ORDER": true, "NVIDIA_VISIBLE_DEVICES": true, "CI_JOB_ID": false} {
		before := environment(true)
		t.Setenv(name, "changed")
		if slices.Equal(environment(true), before) == matters {
			t.Errorf("%s matters: %v", name, !matters)
		}
	}
}
