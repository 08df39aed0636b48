package fatbin

import (
	"strings"

	"github.com/gogpu/gogpu/gencode"
)

// Contents is what one image defines. Names are mangled.
type Contents struct {
	// Opaque is set for an image that shows no names, such as LTO-IR.
	Opaque bool

	Kernels []Kernel

	// Variables are the __device__, __constant__ and __managed__ ones that host code could name.
	Variables []string

	// Virtual is the architecture that a cubin says it was compiled through, or zero.
	Virtual gencode.Capability
}

// A Kernel is a __global__ function.
type Kernel struct {
	Name string
	Body Body

	// Parameters holds the size of each in bytes.
	Parameters []int
}

// A Body is a set of things that a function may do, its callees included. It
// is zero for a function that has no effect.
type Body uint8

// The parts of a body.
const (
	Prints  Body = 1 << iota // calls printf
	Traps                    // has a trap or a breakpoint
	Asserts                  // can fail an assertion
	Works                    // anything else: touches memory, loops, sleeps, or cannot be told
)

// Contents unpacks an entry, checks that it is well formed and is what its header
// says, and returns what it defines. An opaque payload, such as LTO-IR, cannot be checked.
func (m *Module) Contents(entry int) (Contents, error) {
	e := m.Entries[entry]
	code, err := m.code(entry)
	switch {
	case err != nil:
		return Contents{}, err
	case e.Opaque():
		return Contents{Opaque: true}, nil
	case !e.mayHold(code.image.Arch):
		err = m.content.errorf(e.PayloadOffset, "damaged: the header of an entry says %s, and its payload is %s", e.Image, code.image)
	case e.ISA.Before(code.image.ISA):
		err = m.content.errorf(e.PayloadOffset, "damaged: the header of an entry says PTX %s, and its payload is PTX %s", e.ISA, code.image.ISA)
	}
	return code.Contents, err
}

// KernelNames returns the names of the kernels, in the image's order.
func (c Contents) KernelNames() []string {
	names := make([]string, len(c.Kernels))
	for i, kernel := range c.Kernels {
		names[i] = kernel.Name
	}
	return names
}

// addVariable leaves out what the compiler made, and the statics of functions, which the host cannot name.
func (c *Contents) addVariable(name string) {
	for _, prefix := range []string{"$", ".", "_$", "__unnamed_", "__const", "__cudart_", "_ZZ", "_ZT", "_ZG"} {
		if strings.HasPrefix(name, prefix) {
			return
		}
	}
	c.Variables = append(c.Variables, strings.Clone(name))
}

// bodyOfExternal returns what a call does whose callee is not in the image.
func bodyOfExternal(name string) Body {
	switch name {
	case "vprintf":
		return Prints
	case "__assertfail":
		return Asserts
	default:
		return Works
	}
}

// A callGraph sums up what a function and its callees do.
type callGraph[F comparable] struct {
	// own returns what a function does itself, and the functions that it calls.
	own   func(F) (Body, []F)
	known map[F]Body
}

// maxCallDepth is far more than any chain of functions that only print or trap.
const maxCallDepth = 32

func (g *callGraph[F]) bodyOf(function F, depth int) Body {
	if body, found := g.known[function]; found {
		return body
	}
	if depth > maxCallDepth {
		return Works
	}
	if g.known == nil {
		g.known = map[F]Body{}
	}
	g.known[function] = Works // a function that is reached again from itself counts as working
	body, callees := g.own(function)
	for _, callee := range callees {
		if body&Works == 0 {
			body |= g.bodyOf(callee, depth+1)
		}
	}
	if body&Works != 0 {
		body = Works
	}
	g.known[function] = body
	return body
}
