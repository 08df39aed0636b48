package detect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/libcuda"
)

// Local describes this machine as a CUDA program started now would find it. It
// asks NVML, then nvidia-smi, then the CUDA driver library, and honours
// CUDA_VISIBLE_DEVICES.
//
// It calls NVIDIA's libraries in this process, and a broken driver can hang or
// crash in them. A caller that must survive that calls it in a child process.
func Local() Machine {
	machine, _ := LocalContext(context.Background()) // only the context can make it fail
	return machine
}

// LocalContext is [Local] with a context that ends nvidia-smi. A call into
// NVIDIA's libraries cannot be interrupted. The error is the context's.
func LocalContext(ctx context.Context) (Machine, error) {
	found := firstAnswer(ctx, askNVML, func() answer { return askSMI(ctx) }, askCUDA)
	if ctx.Err() != nil {
		return Machine{}, ctx.Err()
	}
	found.OS = driverOS()
	return describe(found), nil
}

// An answer is what one source says. A State other than Ready is a failure.
type answer struct {
	Machine

	// instances maps the UUID of each MIG instance to that of its GPU.
	instances map[string]string

	// restricted marks a source that has applied CUDA_VISIBLE_DEVICES itself.
	restricted bool

	// conclusive marks a failure that no other source can explain away.
	conclusive bool
}

func absent() answer { return answer{} }

func notLoaded() answer {
	return answer{Machine: Machine{State: NoDriver,
		Reason: "no NVIDIA driver is running: its libraries are installed, but its kernel module is not loaded"}}
}

func noDevices() answer {
	return answer{Machine: Machine{State: NoGPU, Reason: "the NVIDIA driver finds no GPU"}}
}

func unexplained(format string, args ...any) answer {
	return answer{Machine: Machine{State: DriverBroken, Reason: fmt.Sprintf(format, args...), Fix: "run gogpu doctor"}}
}

func broken(reason, fix string) answer {
	return answer{Machine: Machine{State: DriverBroken, Reason: reason, Fix: fix}, conclusive: true}
}

func versionMismatch() answer {
	return broken("the NVIDIA driver's libraries and its kernel module are of different versions (driver/library version mismatch), as after an update",
		"reboot, or reload the nvidia kernel modules")
}

func gpuLost() answer {
	return broken("the NVIDIA driver has lost a GPU: it has fallen off the bus, or needs a reset",
		"reboot; the kernel log has an Xid message with the cause")
}

func stubLibrary(name string) answer {
	path := cmp.Or(libcuda.FindLibrary(name), name)
	stub := broken(path+" is the toolkit's stub library, not a driver", "take the stubs folder out of LD_LIBRARY_PATH")
	stub.Stub = true
	return stub
}

// firstAnswer returns the answer of the first source that is sure, or else the
// most telling failure. On Jetson, NVML may fail while CUDA works.
func firstAnswer(ctx context.Context, sources ...func() answer) answer {
	failure := absent()
	for _, ask := range sources {
		if ctx.Err() != nil {
			break
		}
		found := ask()
		if found.State == Ready || found.conclusive {
			return found
		}
		if failure.State == "" || failure.State == NoDriver && found.State == DriverBroken {
			failure = found
		}
	}
	if failure.State == "" {
		failure.Machine = Machine{State: NoDriver, Reason: libcuda.NotInstalled}
	}
	return failure
}

func describe(found answer) Machine {
	if found.State != Ready {
		return found.Machine
	}
	cuda, err := libcuda.Version()
	if errors.Is(err, libcuda.ErrStub) {
		stub := stubLibrary(libcuda.CUDA).Machine
		stub.OS = found.OS
		return stub
	}
	machine := found.Machine
	if machine.CUDA.IsZero() {
		machine.CUDA = cuda
	}
	machine = withWorkingLibrary(machine)
	fillCapabilities(machine.GPUs)
	if list, set := os.LookupEnv(visibleDevices); set && !found.restricted {
		machine = restrict(machine, found.instances, list)
	}
	for _, gpu := range machine.GPUs {
		if gpu.Capability == 0 {
			machine.State, machine.GPUs = DriverBroken, nil
			machine.Reason = fmt.Sprintf("the NVIDIA driver does not state the compute capability of %q, and the name does not tell", gpu.Name)
			machine.Fix = "declare the GPU by number in gpu.toml, or update the driver"
			break
		}
	}
	return machine
}

// withWorkingLibrary allows for a libcuda that is not the driver's own, such as
// that of a forward-compatibility package. It states its CUDA version even when it
// cannot work with this driver or GPU, and only starting it tells. That wakes the
// GPUs, so it is done only when the versions differ.
func withWorkingLibrary(machine Machine) Machine {
	if machine.Driver.IsZero() || machine.CUDA.IsZero() || machine.CUDA == machine.Driver.CUDA(machine.OS) {
		return machine
	}
	_, err := libcuda.Devices()
	if !errors.Is(err, libcuda.ErrMismatch) && !errors.Is(err, libcuda.ErrNoForwardCompatibility) {
		return machine
	}
	machine.Reason = fmt.Sprintf("%s is for CUDA %s and does not work with driver %s, so no CUDA program starts here (%v)",
		libcuda.OpenedPath(libcuda.CUDA), machine.CUDA, machine.Driver, err)
	machine.Fix = "take that library out of the library path, or remove its cuda-compat package"
	if own := machine.Driver.CUDA(machine.OS); own.Before(machine.CUDA) {
		machine.CUDA = own
	}
	return machine
}

// fillCapabilities completes what an old nvidia-smi or a partial NVML left out.
func fillCapabilities(gpus []GPU) {
	if !slices.ContainsFunc(gpus, func(gpu GPU) bool { return gpu.Capability == 0 }) {
		return
	}
	devices, _ := libcuda.Devices() // without them, the name must do
	for i := range gpus {
		gpu := &gpus[i]
		if gpu.Capability != 0 {
			continue
		}
		// Jetson's NVML and CUDA agree on neither name nor UUID.
		alone := len(gpus) == 1 && len(devices) == 1
		hasUUID := gpu.UUID != ""
		same := func(device libcuda.Device) bool { return alone || hasUUID && device.UUID == gpu.UUID }
		if at := slices.IndexFunc(devices, same); at >= 0 {
			gpu.Capability = devices[at].Capability
		} else if known, err := gencode.LookupGPU(gpu.Name); err == nil {
			gpu.Capability = known.Capability
		}
	}
}

// askCUDA is the last resort, for Jetsons and containers without NVML.
func askCUDA() answer {
	devices, err := libcuda.Devices()
	switch {
	case errors.Is(err, libcuda.ErrAbsent):
		return absent()
	case errors.Is(err, libcuda.ErrStub):
		return stubLibrary(libcuda.CUDA)
	case errors.Is(err, libcuda.ErrMismatch):
		return versionMismatch()
	case errors.Is(err, libcuda.ErrNoDevice), err == nil && len(devices) == 0:
		return noDevices()
	case err != nil:
		return unexplained("the NVIDIA driver does not start: %v", err)
	}
	found := answer{Machine: Machine{State: Ready}, restricted: true}
	for _, device := range devices {
		found.GPUs = append(found.GPUs, GPU{Name: device.Name, UUID: device.UUID, Capability: device.Capability, Exclusive: device.Exclusive})
	}
	return found
}

// driverOS tells whose driver this is: WSL uses that of Windows.
func driverOS() gencode.OS {
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	if runtime.GOOS == "windows" || os.Getenv("WSL_DISTRO_NAME") != "" || strings.Contains(strings.ToLower(string(kernel)), "microsoft") {
		return gencode.Windows
	}
	return gencode.Linux
}
