package gencode

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/lists"
)

//go:embed data/jitbugs.tsv
var jitBugTable string

// A jitBug is a range of drivers that compile some PTX wrongly.
type jitBug struct {
	system      OS
	from, fixed Driver
	newestPTX   Capability
	gpus        []Capability
	effect      string
}

var jitBugs = parsedOnce(jitBugTable, func(row []string) jitBug {
	return jitBug{
		system:    cell(row[0], ParseOS),
		from:      cell(row[1], ParseDriver),
		fixed:     cell(row[2], ParseDriver),
		newestPTX: cell(row[3], ParseArch).Capability,
		gpus:      lists.Map(strings.Split(row[4], ","), func(gpu string) Capability { return cell(gpu, ParseArch).Capability }),
		effect:    row[5],
	}
})

func (b jitBug) concerns(ptx Image, target Target) bool {
	return cmp.Or(target.OS, Linux) == b.system && ptx.Arch.Capability <= b.newestPTX &&
		slices.Contains(b.gpus, target.Arch.Capability)
}

// floor returns the target's oldest driver as a release, not a branch.
func (t Target) floor() Driver {
	if t.Driver.IsZero() || t.Driver.isBareBranch() {
		if first := FirstDriver(t.DriverCUDA(), t.OS); first.Compare(t.Driver) > 0 {
			return first
		}
	}
	return t.Driver
}

func (b jitBug) includes(target Target) bool {
	return target.floor().Compare(b.from) >= 0 && target.floor().Compare(b.fixed) < 0
}

func (b jitBug) liesAhead(target Target) bool {
	return !target.Local && target.floor().Compare(b.from) < 0
}

func (b jitBug) describe(ptx Image) string {
	return fmt.Sprintf("%s drivers from %s until %s are known to compile %s PTX wrongly for this GPU: %s",
		strings.ToUpper(string(b.system[:1]))+string(b.system[1:]), b.from, b.fixed, ptx, b.effect)
}
