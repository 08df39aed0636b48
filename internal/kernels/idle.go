package kernels

import (
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
)

// A kernel is idle if no image of its module gives it a real body. It may be meant to
// do nothing. But it may also have a body under an architecture that was not built,
// which only the source can tell. Then it is hollow.

func isIdle(r *row) bool {
	// CUB and Thrust put an empty kernel into every file that includes them.
	isCUBs := strings.HasPrefix(r.name, "_ZN3cub") || strings.HasPrefix(r.name, "_ZN6thrust") || strings.Contains(r.name, "11EmptyKernelI")
	isRealSomewhere := func(own cell) bool {
		return slices.ContainsFunc(r.cells, func(other cell) bool { return own.present && IsBetter(other.body, own.body) })
	}
	return !isCUBs && !slices.ContainsFunc(r.cells, isRealSomewhere)
}

// Idle returns all that each idle kernel does in any image, by its demangled name.
func (c *Comparison) Idle() map[string]fatbin.Body {
	idle := map[string]fatbin.Body{}
	for _, r := range c.idle {
		name := Demangle(r.name)
		for _, cell := range r.cells {
			idle[name] |= cell.body
		}
	}
	return idle
}

// HasIdle is a quick way to ask whether [Comparison.Idle] has any kernel.
func (c *Comparison) HasIdle() bool { return len(c.idle) > 0 }

// Doubtful returns the idle kernels that may be hollow, if nothing is known of their source.
// One that only prints, or that does nothing and takes no argument, is most likely meant so.
func (c *Comparison) Doubtful() (names []string) {
	isOdd := func(own cell) bool {
		ignoresArguments := own.body == 0 && len(own.sizes) > 0
		return ignoresArguments || own.body&^fatbin.Prints != 0
	}
	for _, r := range c.idle {
		if c.bodies == nil && slices.ContainsFunc(r.cells, isOdd) {
			names = append(names, Demangle(r.name))
		}
	}
	return names
}

// LearnBodies makes idle kernels hollow, given an architecture under which each has a body.
func (c *Comparison) LearnBodies(bodies Bodies) { c.bodies = bodies }

func (c *Comparison) idleIn(entry int) (findings []Finding) {
	if len(c.bodies) == 0 {
		return nil
	}
	for _, r := range c.idle {
		name := Demangle(r.name)
		if arch, hasBody := c.bodies[name]; hasBody && r.cells[entry].present {
			findings = append(findings, Finding{Fault: faultOf(r.cells[entry].body), Name: name, WorksIn: []gencode.Arch{arch}})
		}
	}
	return findings
}
