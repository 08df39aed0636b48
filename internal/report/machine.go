package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/gogpu/gogpu/detect"
	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/text"
)

// MachineText describes a machine for people.
func MachineText(w io.Writer, m detect.Machine) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if versions := versionsOf(m); versions != "" {
		fmt.Fprintln(table, versions)
	}
	for _, gpu := range gpusOf(m) {
		cells := []string{text.Printable(gpu.Name), gpu.Arch, text.Printable(gpu.UUID), notesOn(gpu)}
		fmt.Fprintln(table, "  "+strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	prefix := map[detect.State]string{detect.Ready: "note: ", detect.NoGPU: "no GPU: ", detect.DriverBroken: "driver broken: "}[m.State]
	if m.Reason != "" {
		fmt.Fprintln(table, prefix+text.Printable(m.Reason))
	}
	if m.Fix != "" {
		fmt.Fprintln(table, "  fix: "+m.Fix)
	}
	return table.Flush()
}

func versionsOf(m detect.Machine) string {
	var parts []string
	if !m.Driver.IsZero() && m.OS == gencode.Windows {
		parts = append(parts, "Windows driver "+m.Driver.String())
	} else if !m.Driver.IsZero() {
		parts = append(parts, "driver "+m.Driver.String())
	}
	if cuda := cudaOf(m); cuda != "" {
		parts = append(parts, "CUDA "+cuda)
	}
	return strings.Join(parts, ", ")
}

func cudaOf(m detect.Machine) string { return versionText(m.Target(detect.GPU{}).DriverCUDA()) }

func notesOn(gpu localGPUJSON) string {
	var notes []string
	if gpu.MIG {
		notes = append(notes, "MIG")
	}
	if gpu.Exclusive {
		notes = append(notes, "exclusive")
	}
	if gpu.hidden {
		notes = append(notes, "hidden by CUDA_VISIBLE_DEVICES")
	}
	return strings.Join(notes, ", ")
}

type machineJSON struct {
	Schema int            `json:"schema"`
	State  detect.State   `json:"state"`
	Reason string         `json:"reason,omitempty"`
	Fix    string         `json:"fix,omitempty"`
	Driver string         `json:"driver,omitempty"`
	CUDA   string         `json:"cuda,omitempty"`
	OS     gencode.OS     `json:"os,omitempty"`
	GPUs   []localGPUJSON `json:"gpus"`
	Hidden []localGPUJSON `json:"hidden"`
}

type localGPUJSON struct {
	Name       string `json:"name"`
	Arch       string `json:"arch,omitempty"`
	Capability string `json:"compute_capability,omitempty"`
	UUID       string `json:"uuid,omitempty"`
	MIG        bool   `json:"mig"`
	Exclusive  bool   `json:"exclusive"`
	hidden     bool
}

func gpusOf(m detect.Machine) []localGPUJSON {
	all := []localGPUJSON{}
	for i, gpu := range slices.Concat(m.GPUs, m.Hidden) {
		entry := localGPUJSON{Name: gpu.Name, UUID: gpu.UUID, MIG: gpu.MIG, Exclusive: gpu.Exclusive, hidden: i >= len(m.GPUs)}
		if gpu.Capability != 0 {
			entry.Arch, entry.Capability = gencode.Arch{Capability: gpu.Capability}.String(), gpu.Capability.String()
		}
		all = append(all, entry)
	}
	return all
}

// MachineJSON describes a machine for programs.
func MachineJSON(w io.Writer, m detect.Machine) error {
	gpus := gpusOf(m)
	return text.WriteJSON(w, machineJSON{
		Schema: 1, State: m.State, Reason: m.Reason, Fix: m.Fix, Driver: m.Driver.String(), CUDA: cudaOf(m), OS: m.OS,
		GPUs: gpus[:len(m.GPUs)], Hidden: gpus[len(m.GPUs):],
	})
}
