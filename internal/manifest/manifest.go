// Package manifest describes a program's device code to the program itself, so
// that it can say why it does not run on some machine.
//
// gogpu writes a manifest into generated Go files and into the programs that it
// links, and package cuda reads it. The two may be of different releases, so
// fields are only ever added.
package manifest

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
)

// LinkedVariable is the string of package cuda that holds the manifest of a
// program's linked kernels, as the linker's -X flag names it.
const LinkedVariable = "github.com/gogpu/gogpu/cuda.linked"

// A Manifest is what the selection rule needs to know of some device code.
type Manifest struct {
	// BuiltFor is the result of [Describe].
	BuiltFor string `json:"for"`

	// Partial code is meant for only some of the program's GPUs.
	Partial bool `json:"partial,omitempty"`

	// Runtime is the release of the CUDA runtime, if the code uses one.
	Runtime string `json:"runtime,omitempty"`

	Modules [][]Image `json:"modules"`
}

// An Image is a [gencode.Image] in a form that will not change.
type Image struct {
	Kind        gencode.Kind        `json:"kind"`
	Arch        string              `json:"arch"`
	Compression gencode.Compression `json:"zip,omitempty"`
	ISA         string              `json:"isa,omitempty"`
	Toolkit     string              `json:"cuda,omitempty"`
}

// Add enters the images of a module, unless another module has the same.
func (m *Manifest) Add(images []gencode.Image) {
	var module []Image
	for _, image := range images {
		module = append(module, Image{image.Kind, image.Arch.Number(), image.Compression, versionText(image.ISA), versionText(image.Toolkit)})
	}
	if !slices.ContainsFunc(m.Modules, func(other []Image) bool { return slices.Equal(other, module) }) {
		m.Modules = append(m.Modules, module)
	}
}

func versionText(version gencode.Version) string {
	if version.IsZero() {
		return ""
	}
	return version.String()
}

// Images returns the images of each module. It leaves out a module with an
// architecture that this release cannot read, about which it can say nothing.
func (m Manifest) Images() [][]gencode.Image {
	var modules [][]gencode.Image
	for _, module := range m.Modules {
		var images []gencode.Image
		for _, image := range module {
			isa, _ := gencode.ParseVersion(image.ISA)
			toolkit, _ := gencode.ParseVersion(image.Toolkit)
			if arch, err := gencode.ParseArch("sm_" + image.Arch); err == nil {
				images = append(images, gencode.Image{Kind: image.Kind, Arch: arch, Compression: image.Compression, ISA: isa, Toolkit: toolkit})
			}
		}
		if len(images) == len(module) {
			modules = append(modules, images)
		}
	}
	return modules
}

// String returns the manifest as one line of JSON.
func (m Manifest) String() string {
	line, _ := json.Marshal(m) // strings and slices of them always encode
	return string(line)
}

// Padded returns the line with spaces that make it size bytes long, unless it is longer. They
// stand before its last brace, so that whoever finds it in a program can tell how much room it has.
func (m Manifest) Padded(size int) string {
	line := m.String()
	return line[:len(line)-1] + strings.Repeat(" ", max(0, size-len(line))) + "}"
}

// Start is how every line begins.
const Start = `{"for":"`

// Parse reads the result of [Manifest.String].
func Parse(line string) (Manifest, error) {
	var m Manifest
	err := json.Unmarshal([]byte(line), &m)
	return m, err
}

// Describe names targets for a program's user: "T4, A100 and H100 with driver 535 or later".
func Describe(targets []gencode.Target) string {
	var floors []string
	gpus := map[string][]string{}
	for _, target := range targets {
		floor := ""
		switch {
		case target.Local: // the driver of the build machine is no floor
		case !target.Driver.IsZero():
			floor = " with driver " + target.Driver.String() + " or later"
		case !target.CUDA.IsZero():
			floor = " with a driver for CUDA " + target.CUDA.String() + " or later"
		}
		floors = append(floors, floor)
		gpus[floor] = append(gpus[floor], cmp.Or(target.Model, target.Arch.String()))
	}
	groups := lists.Map(text.Distinct(floors), func(floor string) string { return text.And(text.Distinct(gpus[floor])) + floor })
	return strings.Join(groups, ", and for ")
}
