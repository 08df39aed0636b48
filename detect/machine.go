// Package detect finds out which GPUs and drivers there are: on this machine
// ([Local]), and on a cluster, from what its tools print ([ReadInventory]).
//
// With cgo on Linux it links go-nvml, whose flags leave undefined symbols to be
// bound at their first use, program-wide. A program that imports it therefore
// cannot start under LD_BIND_NOW, or be linked with -z now. The build tag nonvml
// leaves go-nvml out, as building without cgo does. [Local] then asks nvidia-smi
// and the CUDA driver library instead.
package detect

import (
	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
)

// A State says whether a machine can run device code, or why it cannot.
type State string

// The states of a machine.
const (
	Ready        State = "ready"         // at least one GPU is visible
	NoGPU        State = "no-gpu"        // the driver works, and shows no GPU
	NoDriver     State = "no-driver"     // no NVIDIA driver is installed or loaded
	DriverBroken State = "driver-broken" // there is a driver, and it gives no usable answer
)

// A Machine is a computer's NVIDIA driver and GPUs.
type Machine struct {
	State State

	// Reason explains every state but Ready. With Ready, it is empty or names a doubt.
	Reason string

	// Fix says what would mend a broken driver, or a libcuda that does not suit it.
	Fix string

	// Stub tells that the broken driver is the toolkit's stub library, which
	// machines without a GPU link against.
	Stub bool

	// Driver is the driver's version, or zero when it states none, as on older Jetsons.
	Driver gencode.Driver

	// CUDA is the newest CUDA release that the driver supports, or zero when
	// unknown. On Jetson and with a forward-compatibility package that works, it
	// is newer than Driver implies.
	CUDA gencode.Version

	// OS is the system whose numbering Driver follows: Windows under WSL.
	OS gencode.OS

	// GPUs are those that a CUDA program would see. Only a Ready machine has any.
	GPUs []GPU

	// Hidden are those that CUDA_VISIBLE_DEVICES leaves out.
	Hidden []GPU
}

// A GPU is one physical device.
type GPU struct {
	Name       string
	UUID       string // such as "GPU-8932f937-…", or empty where the driver states none
	Capability gencode.Capability

	// MIG reports that the GPU is partitioned into instances.
	MIG bool

	// Exclusive reports a compute mode that admits one process at a time, or none.
	Exclusive bool
}

// Targets returns one target for each distinct model among the visible GPUs.
func (m Machine) Targets() []gencode.Target {
	return text.Distinct(lists.Map(m.GPUs, m.Target))
}

// Target returns a GPU under this machine's driver.
func (m Machine) Target(gpu GPU) gencode.Target {
	return gencode.Target{
		Name: gpu.Name, Model: gpu.Name, Arch: gencode.Arch{Capability: gpu.Capability},
		Driver: m.Driver, CUDA: m.CUDA, OS: m.OS, Local: true,
	}
}
