package cmdline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
)

// Archs are the architectures that a command line asks for.
type Archs struct {
	// Pairs is the code that nvcc would embed, with shorthands spelt out, in
	// nvcc's order: that of -arch first, then that of each -gencode.
	Pairs []gencode.Pair

	// Appended counts the last of the Pairs that NVCC_APPEND_FLAGS gives with -gencode.
	Appended int

	// Native tells that -arch=native is present; Pairs leaves it out.
	Native bool
}

// HasArchs reports whether the line names any architecture.
func (l Line) HasArchs() bool { return l.Has(Arch, Code, Gencode) }

// WithoutArchs returns the line without its architectures.
func (l Line) WithoutArchs() Line { return l.Without(Arch, Code, Gencode) }

// WithPairs returns the line with a -gencode for each pair after its own arguments.
func (l Line) WithPairs(pairs []gencode.Pair) Line {
	return l.With(gencode.Plan{Pairs: pairs}.Args()...)
}

// IsRelocatable reports whether the line asks for relocatable device code.
func (l Line) IsRelocatable() bool { return l.Has(deviceC) || l.Value(RDC) == "true" }

// Archs reads -arch, -code and -gencode as the toolkit would.
func (l Line) Archs(toolkit gencode.Toolkit) (Archs, error) {
	var archs Archs
	var err error
	switch arch := strings.Trim(l.Value(Arch), `"`); {
	case l.Has(Code):
		archs.Pairs, err = pairsOf(arch, strings.Join(l.Values(Code), ","))
	case arch == "native":
		archs.Native = true
	case arch == "all" || arch == "all-major":
		archs.Pairs = allPairs(toolkit, arch == "all-major")
	case arch != "":
		archs.Pairs, err = shorthandPairs(arch)
	}
	if err != nil {
		return Archs{}, err
	}
	for _, specification := range l.Values(Gencode) {
		pairs, err := gencodePairs(specification)
		if err != nil {
			return Archs{}, err
		}
		archs.Pairs = append(archs.Pairs, pairs...)
	}
	for _, specification := range (Line{after: l.after}).Values(Gencode) {
		pairs, _ := gencodePairs(specification)
		archs.Appended += len(pairs)
	}
	return archs, nil
}

func parseCode(name string) (gencode.Kind, gencode.Arch, error) {
	prefix, _, _ := strings.Cut(name, "_")
	kind := gencode.Kind(prefix)
	arch, err := gencode.ParseArch(name)
	if err != nil || !slices.Contains([]gencode.Kind{gencode.SASS, gencode.PTX, gencode.LTO}, kind) {
		return "", gencode.Arch{}, fmt.Errorf("%q is not an architecture", name)
	}
	return kind, arch, nil
}

func pairsOf(virtualName, codes string) ([]gencode.Pair, error) {
	kind, virtual, err := parseCode(virtualName)
	if err != nil || kind != gencode.PTX {
		return nil, fmt.Errorf("%q is not a virtual architecture", virtualName)
	}
	var pairs []gencode.Pair
	for _, name := range strings.FieldsFunc(codes, func(r rune) bool { return strings.ContainsRune(`,[]"\ `, r) }) {
		kind, arch, err := parseCode(name)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, gencode.Pair{Virtual: virtual, Kind: kind, Arch: arch})
	}
	return pairs, nil
}

// gencodePairs reads "arch=compute_80,code=[sm_80,compute_80]", in either order.
func gencodePairs(specification string) ([]gencode.Pair, error) {
	var virtual string
	var codes []string
	for _, item := range strings.Split(specification, ",") {
		key, value, keyed := strings.Cut(strings.Trim(item, `"\ `), "=")
		switch {
		case key == "arch" && keyed:
			virtual = strings.Trim(value, `"\`)
		case key == "code" && keyed:
			codes = append(codes, value)
		default:
			codes = append(codes, item)
		}
	}
	return pairsOf(virtual, strings.Join(codes, ","))
}

// shorthandPairs spells out a lone -arch, which adds PTX, and plain PTX beside a variant.
func shorthandPairs(name string) ([]gencode.Pair, error) {
	kind, arch, err := parseCode(name)
	if err != nil {
		return nil, err
	}
	pairs := []gencode.Pair{gencode.NewPair(kind, arch)}
	if kind == gencode.LTO {
		return pairs, nil
	}
	if arch.Variant != gencode.Plain {
		pairs = slices.Insert(pairs, 0, gencode.NewPair(gencode.PTX, gencode.Arch{Capability: arch.Capability}))
	}
	return slices.Compact(append(pairs, gencode.NewPair(gencode.PTX, arch))), nil
}

// allPairs spells out -arch=all and all-major. Both add PTX for the highest major.
func allPairs(toolkit gencode.Toolkit, majorsOnly bool) []gencode.Pair {
	var pairs []gencode.Pair
	var highestMajor gencode.Arch
	for _, arch := range toolkit.Archs {
		if arch.Variant != gencode.Plain {
			continue
		}
		opensMajor := len(pairs) == 0 || arch.Capability.Minor() == 0
		if opensMajor {
			highestMajor = arch
		}
		if opensMajor || !majorsOnly {
			pairs = append(pairs, gencode.NewPair(gencode.SASS, arch))
		}
	}
	return append(pairs, gencode.NewPair(gencode.PTX, highestMajor))
}
