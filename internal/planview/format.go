// Package planview prints a fleet's plan: as a table for people, and in each
// build system's own spelling. It works without an installed toolkit.
package planview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// A Format is a build system's way of naming architectures.
type Format string

// The formats of "gogpu flags".
const (
	nvccFormat  Format = "nvcc"
	clangFormat Format = "clang"
	cmakeFormat Format = "cmake"
	torchFormat Format = "torch"
	bazelFormat Format = "bazel"
	spackFormat Format = "spack"
	listFormat  Format = "list"
	jsonFormat  Format = "json"
)

// FormatNames returns every format's name, the default first.
func FormatNames() []string {
	formats := []Format{nvccFormat, cmakeFormat, torchFormat, bazelFormat, spackFormat, listFormat, jsonFormat, clangFormat}
	return lists.Map(formats, func(format Format) string { return string(format) })
}

// ParseFormat reads a format's name.
func ParseFormat(name string) (Format, error) {
	lower := strings.ToLower(strings.TrimSpace(name))
	if lower == "pytorch" {
		return torchFormat, nil
	}
	if slices.Contains(FormatNames(), lower) {
		return Format(lower), nil
	}
	hint := ""
	if near := text.Nearest(lower, FormatNames()); len(near) > 0 {
		hint = fmt.Sprintf("; did you mean %q?", near[0])
	}
	return "", problem.New("%q is not a format%s", name, hint).
		Fix("write one of %s", strings.Join(FormatNames(), ", "))
}

// Flags is the plan in one format.
type Flags struct {
	Text     string
	Warnings []string

	// Notes say where Text cannot be exactly the plan, or the toolkit is only assumed.
	Notes []string
}

// FlagsFor plans the whole fleet, and writes the plan in a format.
func FlagsFor(f *fleet.Fleet, format Format) (Flags, error) {
	if err := f.RequireTargets(); err != nil {
		return Flags{}, err
	}
	toolkit, err := findToolkit(f)
	if err != nil {
		return Flags{}, err
	}
	plan, err := f.Plan(f.DefaultScope(), toolkit.Toolkit, nil)
	if err != nil {
		return Flags{}, err
	}
	flags := Flags{Warnings: slices.Concat(f.Warnings, plan.Warnings)}
	if format == jsonFormat {
		var encoded strings.Builder
		err = text.WriteJSON(&encoded, newPlanDocument(f, toolkit, plan))
		flags.Text = strings.TrimSpace(encoded.String())
	} else {
		flags.Text, flags.Notes = formatPlan(format, plan, toolkit.Toolkit)
	}
	flags.Notes = append(toolkit.notes(), flags.Notes...)
	return flags, err
}

// TorchArchs returns a plan as the value of TORCH_CUDA_ARCH_LIST.
func TorchArchs(plan gencode.Plan, toolkit gencode.Toolkit) string {
	list, _ := formatPlan(torchFormat, plan, toolkit)
	return list
}

type planDocument struct {
	Schema   int             `json:"schema"`
	Toolkit  toolkitDocument `json:"toolkit"`
	Args     []string        `json:"args"`
	SASS     []string        `json:"sass"`
	PTX      []string        `json:"ptx"`
	Flags    []string        `json:"flags"`
	Targets  []Entry         `json:"targets"`
	Warnings []string        `json:"warnings"`
}

func newPlanDocument(f *fleet.Fleet, toolkit planningToolkit, plan gencode.Plan) planDocument {
	document := planDocument{
		Schema: 1, Toolkit: toolkit.document(), Args: plan.Args(), SASS: []string{}, PTX: []string{},
		Flags: append([]string{}, plan.Flags...), Targets: entriesOf(f, toolkit.Toolkit, plan, nil),
		Warnings: append(append([]string{}, f.Warnings...), plan.Warnings...),
	}
	for _, code := range codesOf(plan.Pairs) {
		if code.sass {
			document.SASS = append(document.SASS, code.Number())
		}
		if code.ptx {
			document.PTX = append(document.PTX, code.Number())
		}
	}
	return document
}
