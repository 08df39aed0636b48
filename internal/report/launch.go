package report

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/launch"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
)

// launches prints a row for each kernel and target. The name comes last, since it can be very long.
func (p *page) launches(table *launch.Table) {
	rows := [][]cell{cells("Target", "Image", "Registers", "Launch bound", "Largest block", "Static shared", "Max dynamic", "Kernel")}
	bases, differing := map[launch.Basis]bool{}, lists.Count(table.Kernels, launch.Kernel.Differs)
	for _, kernel := range table.Kernels {
		for i, fit := range kernel.Fits {
			bases[fit.Basis] = true
			rows = append(rows, cells(append(fitCells(table.Targets[i], fit), kernel.Name)...))
		}
	}
	var remarks []string
	if len(table.Kernels) > 0 {
		p.table(rows)
		remarks = []string{"Shared memory is in bytes. Beyond 48 KiB in all, a kernel must opt in with cudaFuncSetAttribute."}
	}
	for _, remark := range []struct {
		applies bool
		text    string
	}{
		{differing > 0, fmt.Sprintf("Listed first: %s in which the targets differ.", text.Count(differing, "kernel"))},
		{bases[launch.JIT], "The driver chooses the registers of PTX, so without a launch bound its largest block is not known."},
		{bases[launch.Unlinked], "Relocatable code may allow less after its device link, so inspect the linked file too."},
		{bases[launch.UnknownGPU], "This gogpu does not know the limits of every target."},
		{table.HasOpaque, "The kernels of LTO-IR are not shown."},
	} {
		if remark.applies {
			remarks = append(remarks, remark.text)
		}
	}
	p.remarks("  ", remarks)
}

func fitCells(target gencode.Target, fit launch.Fit) []string {
	name := cmp.Or(target.Name, target.Arch.String())
	if fit.Basis == launch.Absent {
		return []string{name, "none", "-", "-", "-", "-", "-"}
	}
	figure := func(value int, known bool, otherwise string) string {
		if known {
			return strconv.Itoa(value)
		}
		return otherwise
	}
	block := figure(fit.LargestBlock, fit.LargestBlock > 0, "?")
	if fit.Basis == launch.Unlinked {
		block += " or less"
	}
	return []string{name, fit.Image.String(), figure(fit.Registers, fit.HasResources(), "?"), figure(fit.Bound, fit.Bound > 0, "-"),
		block, figure(fit.StaticShared, fit.HasResources(), "?"), figure(fit.DynamicShared, fit.DynamicShared > 0, "?")}
}

type launchJSON struct {
	Kernel  string    `json:"kernel"`
	Symbol  string    `json:"symbol"`
	Differs bool      `json:"differs"`
	Targets []fitJSON `json:"targets"`
}

type fitJSON struct {
	Name          string       `json:"name"`
	Arch          string       `json:"arch"`
	Basis         launch.Basis `json:"basis"`
	Image         string       `json:"image,omitempty"`
	Registers     int          `json:"registers,omitempty"`
	Bound         int          `json:"launch_bound,omitempty"`
	LargestBlock  int          `json:"largest_block,omitempty"`
	StaticShared  *int         `json:"static_shared_bytes,omitempty"`
	DynamicShared int          `json:"max_dynamic_shared_bytes,omitempty"`
}

func newLaunchesJSON(table *launch.Table) (all []launchJSON) {
	if table == nil {
		return nil
	}
	for _, kernel := range table.Kernels {
		row := launchJSON{Kernel: kernel.Name, Symbol: kernel.Symbol, Differs: kernel.Differs()}
		for i, fit := range kernel.Fits {
			next := fitJSON{Name: table.Targets[i].Name, Arch: table.Targets[i].Arch.String(), Basis: fit.Basis,
				Registers: fit.Registers, Bound: fit.Bound, LargestBlock: fit.LargestBlock, DynamicShared: fit.DynamicShared}
			if fit.Basis != launch.Absent {
				next.Image = fit.Image.String()
			}
			if fit.HasResources() {
				next.StaticShared = &fit.StaticShared
			}
			row.Targets = append(row.Targets, next)
		}
		all = append(all, row)
	}
	return all
}
