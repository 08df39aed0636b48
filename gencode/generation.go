package gencode

import (
	_ "embed"
	"slices"
	"strconv"
)

//go:embed data/capabilities.tsv
var capabilityTable string

// A Generation holds what the tables know about one compute capability.
type Generation struct {
	Capability Capability

	// Name is the microarchitecture, such as "Ampere", or empty when the
	// tables lack the capability.
	Name string

	// FirstCUDA is the first toolkit that builds it, whose driver is its first.
	FirstCUDA Version

	// FirstISA is the oldest PTX version that may name it as its target.
	FirstISA Version

	// These are zero while it is current.
	lastToolkit, lastDriverCUDA Version

	firstSpecific, firstFamily Version
	isolated                   bool
	isolatedUntil              Version
}

var generations = parsedOnce(capabilityTable, func(row []string) Generation {
	generation := Generation{
		Capability:     Capability(cell(row[0], strconv.Atoi)),
		Name:           row[1],
		FirstCUDA:      cell(row[2], ParseVersion),
		lastToolkit:    cell(row[3], ParseVersion),
		lastDriverCUDA: cell(row[4], ParseVersion),
		firstSpecific:  cell(row[5], ParseVersion),
		firstFamily:    cell(row[6], ParseVersion),
		FirstISA:       cell(row[8], ParseVersion),
		isolated:       row[7] != "",
	}
	if row[7] != "always" {
		generation.isolatedUntil = cell(row[7], ParseVersion)
	}
	return generation
})

// Generations returns the known compute capabilities, oldest first.
func Generations() []Generation { return slices.Clone(generations()) }

// Generation returns the facts about c. For a capability that the tables
// lack, only the Capability field is set.
func (c Capability) Generation() Generation {
	for _, generation := range generations() {
		if generation.Capability == c {
			return generation
		}
	}
	return Generation{Capability: c}
}

// FirstISA returns the oldest PTX version that may name a as its target, or zero
// when the tables lack the capability.
func (a Arch) FirstISA() Version {
	ofVariant := map[Variant]Version{Specific: {8, 0}, Family: {8, 8}}[a.Variant]
	return slices.MaxFunc([]Version{a.Capability.Generation().FirstISA, ofVariant}, Version.Compare)
}

// lastUsableToolkit returns the newest toolkit that builds programs which this
// GPU's last driver starts, or zero while the GPU is current.
func (g Generation) lastUsableToolkit() Version {
	if g.lastDriverCUDA.Before(oldestCUDAFor(g.lastToolkit)) && !g.lastDriverCUDA.IsZero() {
		return g.lastDriverCUDA
	}
	return g.lastToolkit
}

// firstToolkit returns the first toolkit that builds a, or zero when unknown.
func (a Arch) firstToolkit() Version {
	generation := a.Capability.Generation()
	switch a.Variant {
	case Specific:
		return generation.firstSpecific
	case Family:
		return generation.firstFamily
	default:
		return generation.FirstCUDA
	}
}
