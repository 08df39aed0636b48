package gencode

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

//go:embed data/gpus.tsv
var gpuTable string

// A GPU is a product of the catalogue.
type GPU struct {
	// Name is the model without maker, memory size or form factor, such as
	// "A100" or "RTX 4090". LookupGPU finds the same GPU by it.
	Name string

	// Capability is 10.1 for Jetson Thor; see [Target.Under].
	Capability Capability
}

type model struct {
	GPU
	spellings []string // the name first
}

func modelOf(row []string) model {
	spellings := row[1:2:2]
	if row[2] != "" {
		spellings = append(spellings, strings.Split(row[2], ",")...)
	}
	return model{GPU{row[1], Capability(cell(row[0], strconv.Atoi))}, spellings}
}

var models = parsedOnce(gpuTable, modelOf)

// LookupGPU finds a model or a cloud instance type, as people and programs
// write them: "a100", "NVIDIA A100-SXM4-80GB", "g5.xlarge". It never guesses.
// The error's first line lists the candidates for an ambiguous name and near
// names for an unknown one, and its second line is the fix. [ParseTarget] also
// takes a compute capability.
func LookupGPU(name string) (GPU, error) {
	if _, err := ParseArch(name); err == nil {
		return GPU{}, problem.New("%q is a compute capability, not a known GPU model", name).
			Fix("read it with gencode.ParseTarget, which takes both")
	}
	gpu, unknown := findGPU(name)
	if unknown != nil {
		unknown.Fixes[0] += ", or give gencode.ParseTarget " + numericForm
		return GPU{}, unknown
	}
	return gpu, nil
}

const numericForm = `the compute capability, such as "8.6" (nvidia-smi --query-gpu=compute_cap --format=csv prints it)`

// findGPU does the work of LookupGPU. Its problem has exactly one fix, which each caller
// extends with its own way of giving a compute capability instead of a name.
func findGPU(name string) (GPU, *problem.Problem) {
	name = strings.TrimSpace(name)
	if strings.HasSuffix(name, "...") || strings.HasSuffix(name, "…") {
		return GPU{}, problem.New("the GPU name %q is cut short", name).
			Fix("write the whole name (nvidia-smi -L prints it)")
	}
	found := matchModels(parseName(name))
	if len(found) == 0 {
		return findInstance(name)
	}
	if slices.ContainsFunc(found, func(gpu GPU) bool { return gpu.Capability != found[0].Capability }) {
		return GPU{}, problem.New("%q is ambiguous: it could be %s", name, listGPUs(found)).
			Fix("write the full name")
	}
	return found[0], nil
}

// KnownGPUs returns the models of a capability, best known first.
func KnownGPUs(capability Capability) []GPU {
	listedAs := capability
	if capability == thorFrom13 {
		listedAs = thorBefore13
	}
	var gpus []GPU
	for _, model := range models() {
		neverHadNumber := capability == thorBefore13 && isJetsonThorModule(model.Name)
		if model.Capability == listedAs && !neverHadNumber {
			gpus = append(gpus, GPU{model.Name, capability})
		}
	}
	return gpus
}

// hasNumber reports whether number is a whole run of digits in a spelling. For "", the spelling must have no digits.
func hasNumber(spelling, number string) bool {
	if number == "" {
		return !strings.ContainsAny(spelling, digits)
	}
	for run := range strings.FieldsFuncSeq(spelling, func(r rune) bool { return r < '0' || r > '9' }) {
		if run == number {
			return true
		}
	}
	return false
}

func matchModels(wanted productName) []GPU {
	if wanted.isTooVague() {
		return nil
	}
	// Every compile looks names up, so only rows with the right number are parsed.
	number := wanted.number()
	var found []GPU
	for row := range rowsWith(gpuTable, number) {
		model := modelOf(row)
		if slices.ContainsFunc(model.spellings, func(spelling string) bool {
			return hasNumber(spelling, number) && wanted.fits(parseName(spelling), model.Capability)
		}) {
			found = append(found, model.GPU)
		}
	}
	return found
}

func unknownGPU(name string) *problem.Problem {
	near := nearModels(parseName(name))
	if len(near) == 0 {
		return problem.New("%q is not a known NVIDIA GPU or cloud instance type", name).
			Fix(`write a model such as "A100"`)
	}
	return problem.New("%q is not a known GPU; did you mean %s?", name, listGPUs(near)).
		Fix("write the model's name")
}

// nearModels returns the models that a name may be a slip for, best first.
func nearModels(wanted productName) []GPU {
	const maxSuggestions = 5
	type candidate struct {
		GPU
		rank []int
	}
	var near []candidate
	for _, model := range models() {
		known := parseName(model.Name)
		distance := wanted.distanceTo(known)
		if wanted.core != "" && distance <= max(1, len(wanted.core)/3) {
			// People seldom slip in the series or the first character.
			near = append(near, candidate{model.GPU, []int{distance, unless(wanted.isInSeriesOf(known, model.Capability)), unless(wanted.core[0] == known.core[0])}})
		}
	}
	slices.SortStableFunc(near, func(a, b candidate) int { return slices.Compare(a.rank, b.rank) })
	return lists.Map(near[:min(len(near), maxSuggestions)], func(c candidate) GPU { return c.GPU })
}

// unless returns a rank that sorts what is likely first.
func unless(isLikely bool) int {
	if isLikely {
		return 0
	}
	return 1
}

// distanceTo counts slips. A swap of two characters is one, and so is an unknown suffix.
func (n productName) distanceTo(known productName) int {
	distance := min(
		levenshtein.ComputeDistance(n.core, known.core),
		levenshtein.ComputeDistance(n.core, strings.Join(known.series, "")+known.core))
	hasSuffix := n.number() != "" && n.number() == known.number() && strings.HasPrefix(n.core, known.core)
	if hasSuffix || isTransposition(n.core, known.core) {
		return min(distance, 1)
	}
	return distance
}

// isTransposition reports whether two neighbouring characters were swapped.
func isTransposition(a, b string) bool {
	for i := 1; i < len(a) && len(a) == len(b); i++ {
		if a[:i-1]+a[i:i+1]+a[i-1:i]+a[i+1:] == b {
			return true
		}
	}
	return false
}

func listGPUs(gpus []GPU) string {
	return text.Or(lists.Map(gpus, func(gpu GPU) string { return fmt.Sprintf("%q (%s)", gpu.Name, gpu.Capability) }))
}
