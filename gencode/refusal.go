package gencode

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
)

// A RefusalError says why a toolkit cannot serve a fleet.
type RefusalError struct {
	Unserved []Unserved

	// Alternatives are the releases that serve the whole fleet, oldest first.
	// If none gives every target SASS, they are those that manage with JIT.
	Alternatives []Release

	toolkit  Version
	needsJIT bool
}

// An Unserved is a target that a toolkit cannot serve.
type Unserved struct {
	Target Target
	Reason string
}

func refuse(toolkit Version, promised []Target, unserved []Unserved) *RefusalError {
	alternatives := ToolkitsFor(promised)
	needsJIT := len(alternatives) == 0
	if needsJIT {
		alternatives = toolkitsWhere(promised, func(toolkit Toolkit, target Target) bool { return toolkit.Check(target) == nil })
	}
	// The installed toolkit has just failed, so do not suggest it, even if the tables say that it would do.
	alternatives = slices.DeleteFunc(alternatives, func(r Release) bool { return r.Version == toolkit })
	return &RefusalError{toolkit: toolkit, Unserved: unserved, Alternatives: alternatives, needsJIT: needsJIT}
}

// Error names each target with its reason, then the toolkits that would do.
func (e *RefusalError) Error() string {
	var lines []string
	for _, unserved := range e.Unserved {
		lines = append(lines, fmt.Sprintf("CUDA %s cannot build for %s", e.toolkit, unserved.Target), unserved.Reason)
	}
	return strings.Join(append(lines, e.describeAlternatives()), "\n  ")
}

func (e *RefusalError) describeAlternatives() string {
	versions := lists.Map(e.Alternatives, func(r Release) Version { return r.Version })
	fleet := "the whole fleet"
	if e.needsJIT {
		fleet += ", with PTX for its newer GPUs; none has SASS for all"
	}
	switch len(versions) {
	case 0:
		return "no single toolkit serves the whole fleet"
	case 1:
		return fmt.Sprintf("CUDA %s serves %s", versions[0], fleet)
	case 2, 3:
		return fmt.Sprintf("CUDA %s serve %s", text.And(versions), fleet)
	default:
		return fmt.Sprintf("CUDA %s to %s serve %s", versions[0], versions[len(versions)-1], fleet)
	}
}
