// Package container knows how NVIDIA's container toolkit and its cuda-compat package treat a GPU and its driver.
package container

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/gencode"
)

// A Requirement is one of an image's NVIDIA_REQUIRE_* variables. The toolkit's
// legacy hook refuses to start the image on a host that does not meet it. Spaces separate
// alternatives, and commas the conditions of one alternative:
//
//	cuda>=12.4 brand=tesla,driver>=470,driver<471
type Requirement struct{ Name, Value string }

// Requirements returns those that are in force among an image's variables.
func Requirements(env []string) []Requirement {
	values := map[string]string{}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		values[name] = value
	}
	if isOff, _ := strconv.ParseBool(values["NVIDIA_DISABLE_REQUIRE"]); isOff {
		return nil
	}
	var all []Requirement
	for _, name := range slices.Sorted(maps.Keys(values)) {
		isRequirement := strings.HasPrefix(name, "NVIDIA_REQUIRE_") && !strings.HasPrefix(name, "NVIDIA_REQUIRE_JETPACK")
		if isRequirement && strings.TrimSpace(values[name]) != "" {
			all = append(all, Requirement{name, values[name]})
		}
	}
	if version := values[legacyVariable]; version != "" && values["NVIDIA_REQUIRE_CUDA"] == "" {
		// The toolkit takes a semantic version, and keeps its first two numbers.
		if parts := regexp.MustCompile(`^v?(\d+)(\.\d+)?(\.\d+)?([-+][0-9A-Za-z.+-]+)?$`).FindStringSubmatch(version); parts != nil {
			version = parts[1] + cmp.Or(parts[2], ".0")
		}
		all = append(all, Requirement{legacyVariable, "cuda>=" + version})
	}
	return all
}

// legacyVariable is the requirement of an image that has no NVIDIA_REQUIRE_CUDA.
const legacyVariable = "CUDA_VERSION"

// String cuts the value after its first alternative, since NVIDIA's images have dozens.
func (r Requirement) String() string {
	first, rest, _ := strings.Cut(strings.TrimSpace(r.Value), " ")
	if rest != "" {
		first += " ..."
	}
	if r.Name == legacyVariable {
		return r.Name + " (" + first + ")"
	}
	return r.Name + "=" + first
}

// CUDA returns the release that the first alternative asks for, or zero.
func (r Requirement) CUDA() gencode.Version {
	first, _, _ := strings.Cut(strings.TrimSpace(r.Value), " ")
	first, _, _ = strings.Cut(first, ",")
	number, _ := strings.CutPrefix(first, "cuda>=")
	version, _ := gencode.ParseVersion(number)
	return version
}

// An Answer allows for what a target leaves open. The order makes min "and", and max "or".
type Answer int

// The answers.
const (
	No Answer = iota
	Maybe
	Yes
)

func answerOf(holds bool) Answer {
	if holds {
		return Yes
	}
	return No
}

// Admits reports whether a host with the target's GPU and driver meets the requirement.
// The error names a malformed condition, which refuses every host that gets as far as it.
func (r Requirement) Admits(target gencode.Target) (answer Answer, malformed error) {
	answer = forEveryBrand(target, func(b brand) Answer {
		ofBrand, err := r.admits(target, b.name)
		malformed = cmp.Or(malformed, err)
		return ofBrand
	})
	return answer, malformed
}

// admits goes as libnvidia-container does: it skips empty conditions, and stops as soon as it knows the answer.
func (r Requirement) admits(target gencode.Target, brand string) (Answer, error) {
	anyAlternative := No
	for alternative := range strings.FieldsSeq(r.Value) {
		allConditions := Yes
		for condition := range strings.FieldsFuncSeq(alternative, func(c rune) bool { return c == ',' }) {
			answer, err := meets(condition, target, brand)
			if err != nil && allConditions == Yes {
				return anyAlternative, err
			} else if err != nil {
				answer = No
			}
			if allConditions = min(allConditions, answer); allConditions == No {
				break
			}
		}
		if anyAlternative = max(anyAlternative, allConditions); anyAlternative == Yes {
			break
		}
	}
	return anyAlternative, nil
}

func meets(condition string, target gencode.Target, brand string) (Answer, error) {
	const operators = "<>=!"
	start := max(strings.IndexAny(condition, operators), 0) // one without an operator is refused below
	key, wanted := strings.ToLower(condition[:start]), strings.TrimLeft(condition[start:], operators)
	operator := condition[start : len(condition)-len(wanted)]
	orders, known := map[string][]int{"=": {0}, "!=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}[operator]
	var order int
	var err error
	switch {
	case !known || wanted == "":
		return Maybe, fmt.Errorf("%q is not a condition", condition)
	case key == "brand" && (operator == "=" || operator == "!="):
		order = strings.Compare(brand, strings.ToLower(wanted))
	case key == "arch":
		order, err = compareNumbers(target.Arch.Capability.String(), wanted)
	case key == "cuda" && !target.DriverCUDA().IsZero():
		order, err = compareNumbers(target.DriverCUDA().String(), wanted)
	case key == "driver" && !target.Driver.IsZero():
		order, err = compareNumbers(strings.TrimLeft(target.Driver.String(), "Rr"), wanted)
	case key == "driver" && !gencode.FirstDriver(target.CUDA, target.OS).IsZero():
		order, err = compareNumbers(gencode.FirstDriver(target.CUDA, target.OS).String(), wanted)
	case key == "cuda" || key == "driver":
		_, err = compareNumbers("", wanted)
		return Maybe, err
	default:
		return Maybe, fmt.Errorf("%q is not a condition", condition)
	}
	return answerOf(slices.Contains(orders, order)), err
}

// compareNumbers compares dotted versions, in which missing parts are zero.
func compareNumbers(have, wanted string) (order int, err error) {
	for have != "" || wanted != "" {
		var a, b string
		a, have, _ = strings.Cut(have, ".")
		b, wanted, _ = strings.Cut(wanted, ".")
		first, _ := strconv.ParseUint(a, 10, 64)
		second, err := strconv.ParseUint(cmp.Or(b, "0"), 10, 64)
		if err != nil {
			return 0, fmt.Errorf("%q is not a number", b)
		}
		order = cmp.Or(order, cmp.Compare(first, second))
	}
	return order, nil
}
