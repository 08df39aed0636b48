// Package kernels finds the kernels and device variables that do not work
// although their module loads. It knows no targets and no policy.
//
// nvcc compiles a source file once for each architecture, and __CUDA_ARCH__ lets
// each pass see different code. So the images of one module can differ:
//
//	#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
//	__global__ void scale(int *p) { *p = 1; }
//	#endif
//
// Built for sm_80 and then sm_90, the host registers scale, and an A100 loads the
// sm_80 image, which lacks it. The kernel is missing there. Built in the other
// order, the host side comes from the sm_80 pass, and scale is unregistered on
// every GPU. With the #if inside the body, it launches on the A100 and does
// nothing: it is hollow.
//
// The images of a module are compared with each other, and only the names in
// which they differ are kept. The host code then says which of those it uses.
package kernels

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/lists"
)

// A Fault is what is wrong with a kernel or a variable.
type Fault string

// The faults.
const (
	Missing      Fault = "missing"      // the picked image lacks it
	Unregistered Fault = "unregistered" // the host uses it and never registers it
	Undispatched Fault = "undispatched" // CUB has no code path for the picked image
	Mismatched   Fault = "mismatched"   // its parameters have other sizes in another image
	Merged       Fault = "merged"       // the linker has kept the launcher of a file in which it does not work
	Empty        Fault = "empty"        // it does nothing in the picked image
	Prints       Fault = "prints"       // it only prints
	Traps        Fault = "traps"        // it only traps, perhaps after printing
	Asserts      Fault = "asserts"      // it only fails an assertion
)

// Hollow reports whether the kernel launches, and then does none of its work.
func (f Fault) Hollow() bool { return f == Empty || f == Prints || f == Traps || f == Asserts }

// A Finding is one kernel or variable that does not work.
type Finding struct {
	Fault    Fault
	Variable bool

	// Name is demangled. It is empty when stripping has removed it.
	Name string

	// Caller is set when the name is that of the host function which launches the kernel.
	Caller bool

	// Module is the one that has it. For what no image has, it is one of those that the host code registers.
	Module *fatbin.Module

	// WorksIn lists the architectures whose images have it, with a real body.
	WorksIn []gencode.Arch

	// Layouts holds the parameters of a Mismatched kernel in the picked image, and then in each image that differs.
	Layouts []Layout

	// Merge tells how a Merged kernel is reached.
	Merge Merge
}

// IsInNoImage reports a name that only the host code has.
func (f Finding) IsInNoImage() bool {
	return (f.Fault == Missing || f.Fault == Unregistered) && len(f.WorksIn) == 0
}

// A Layout holds the sizes of a kernel's parameters in one image.
type Layout struct {
	gencode.Image
	Sizes Sizes
}

// Sizes are those of a kernel's parameters, in bytes.
type Sizes []int

func (s Sizes) String() string {
	return cmp.Or(strings.ReplaceAll(strings.Trim(fmt.Sprint([]int(s)), "[]"), " ", "+"), "0")
}

// A Merge is a launcher that two inputs of a link define. KeptFrom names the one whose copy is left.
type Merge struct {
	Launcher, KeptFrom string

	// WithStub tells that the kernel's own host function is merged as well.
	WithStub bool

	// Code is the error that the launch gives, or 0.
	Code gencode.Code
}

// Code returns the error that the program gets, or 0 if it gets none.
func (f Finding) Code() gencode.Code {
	switch {
	case f.Fault == Missing:
		return gencode.SymbolNotFound
	case f.Fault == Unregistered && f.Variable:
		return 13
	case f.Fault == Unregistered || f.Fault == Undispatched:
		return 98
	case f.Fault == Merged:
		return f.Merge.Code
	case f.Fault == Traps:
		return 719
	case f.Fault == Asserts:
		return 710
	default:
		return 0
	}
}

// A Comparison holds the differences between the images of one module, or of several that stand for each other.
type Comparison struct {
	module *fatbin.Module // the first
	images []image
	rows   []row

	// names are those of all kernels and variables.
	names []string

	// idle has the kernels that no image gives a real body, and bodies the architectures that would, by demangled name.
	idle   []row
	bodies Bodies
}

type image struct {
	gencode.Image
	module *fatbin.Module
	opaque bool

	// virtual is the architecture that a cubin says it was compiled through, or zero.
	virtual gencode.Capability

	// undispatched is the name of a CUB that cannot run on this image.
	undispatched string
}

// A row is one name, with what each image has under it.
type row struct {
	name     string
	variable bool
	cells    []cell

	// unused is set when the host code does not register the name.
	unused bool
}

type cell struct {
	present bool
	body    fatbin.Body
	sizes   Sizes
}

// Compare unpacks and validates all the images of a module, or of modules among which the host chooses.
func Compare(modules ...*fatbin.Module) (*Comparison, error) {
	c := &Comparison{module: modules[0]}
	var count int
	for _, module := range modules {
		count += len(module.Entries)
	}
	rows := map[string]*row{}
	note := func(name string, variable bool, body fatbin.Body, sizes Sizes) {
		if rows[name] == nil {
			rows[name] = &row{name: name, variable: variable, cells: make([]cell, count)}
		}
		rows[name].cells[len(c.images)] = cell{true, body, sizes}
	}
	for _, module := range modules {
		for i, entry := range module.Entries {
			contents, err := module.Contents(i)
			if err != nil {
				return nil, err
			}
			for _, kernel := range contents.Kernels {
				if len(modules) > 1 {
					kernel.Parameters = nil // a host that chooses the module can choose the arguments too
				}
				note(kernel.Name, false, kernel.Body, kernel.Parameters)
			}
			for _, name := range contents.Variables {
				note(name, true, fatbin.Works, nil)
			}
			next := image{Image: entry.Image, module: module, opaque: contents.Opaque, virtual: contents.Virtual}
			if c.module.DeviceLinked {
				next.undispatched = cubWithout(contents)
			}
			c.images = append(c.images, next)
		}
	}
	c.names = slices.Sorted(maps.Keys(rows))
	for _, name := range c.names {
		// Separate compilations need not agree on their variables.
		r := rows[name]
		if c.differs(r) && (len(modules) == 1 || !r.variable) {
			c.rows = append(c.rows, *r)
		}
		if isIdle(r) {
			c.idle = append(c.idle, *r)
		}
	}
	return c, nil
}

func (c *Comparison) differs(r *row) bool {
	first := r.cells[slices.IndexFunc(c.images, func(i image) bool { return !i.opaque })]
	for entry, cell := range r.cells {
		isSame := cell.present == first.present && cell.body == first.body && slices.Equal(cell.sizes, first.sizes)
		if !c.images[entry].opaque && !isSame {
			return true
		}
	}
	return false
}

func (c *Comparison) firstImageOf(module *fatbin.Module) int {
	return slices.IndexFunc(c.images, func(i image) bool { return i.module == module })
}

// Pass returns the architecture under which the source of an entry was compiled.
func (c *Comparison) Pass(module *fatbin.Module, entry int) gencode.Arch {
	image := c.images[c.firstImageOf(module)+entry]
	if image.virtual == 0 || image.virtual == image.Arch.Capability {
		return image.Arch
	}
	return gencode.Arch{Capability: image.virtual}
}

// In returns what does not work for a GPU that picks an entry of a module.
func (c *Comparison) In(module *fatbin.Module, entry int) []Finding {
	entry += c.firstImageOf(module)
	if picked := c.images[entry]; picked.opaque {
		// nvcc writes the PTX of the same pass beside LTO-IR.
		if entry = slices.IndexFunc(c.images, func(i image) bool { return !i.opaque && i.Arch == picked.Arch }); entry < 0 {
			return nil
		}
	}
	var findings []Finding
	if name := c.images[entry].undispatched; name != "" {
		findings = append(findings, Finding{Fault: Undispatched, Name: name})
	}
	for _, r := range c.rows {
		own := r.cells[entry]
		switch {
		case r.unused:
		case own.body == fatbin.Works:
			if layouts := c.layouts(r, entry); len(layouts) > 1 {
				findings = append(findings, Finding{Fault: Mismatched, Name: Demangle(r.name), Layouts: layouts})
			}
		case !own.present:
			findings = append(findings, Finding{Fault: Missing, Variable: r.variable, Name: Demangle(r.name), WorksIn: c.having(r)})
		default:
			if archs := c.betterThan(r, entry); len(archs) > 0 {
				findings = append(findings, Finding{Fault: faultOf(own.body), Name: Demangle(r.name), WorksIn: archs})
			}
		}
	}
	findings = append(findings, c.idleIn(entry)...)
	for i := range findings {
		findings[i].Module = module
	}
	return findings
}

// layouts returns a kernel's parameters in an entry, and in the images where it works with others.
// The host passes the same bytes to every GPU, so at most one of these is right.
func (c *Comparison) layouts(r row, entry int) []Layout {
	layouts := []Layout{{c.images[entry].Image, r.cells[entry].sizes}}
	for other, cell := range r.cells {
		if cell.body == fatbin.Works && !slices.Equal(cell.sizes, layouts[0].Sizes) {
			layouts = append(layouts, Layout{c.images[other].Image, cell.sizes})
		}
	}
	return layouts
}

func (c *Comparison) having(r row) []gencode.Arch {
	return c.archs(func(entry int) bool { return r.cells[entry].present })
}

// betterThan returns the architectures in which a kernel has a real body that it lacks in an entry.
func (c *Comparison) betterThan(r row, entry int) []gencode.Arch {
	isReal := func(other int) bool { return IsBetter(r.cells[other].body, r.cells[entry].body) }
	// PTX may hold dead code, so an architecture counts only if all its images agree.
	doubted := c.archs(func(other int) bool { return !isReal(other) })
	return lists.Without(c.archs(isReal), doubted)
}

// IsBetter reports whether a body is a real one, beside another that is not.
func IsBetter(body, than fatbin.Body) bool {
	// Printing is the whole work of some kernels.
	printsOnlyThere := body == fatbin.Prints && than&fatbin.Prints == 0
	return body == fatbin.Works || printsOnlyThere
}

func (c *Comparison) archs(chosen func(entry int) bool) []gencode.Arch {
	var archs []gencode.Arch
	for i, image := range c.images {
		if !image.opaque && chosen(i) {
			archs = append(archs, image.Arch)
		}
	}
	slices.SortFunc(archs, gencode.Arch.Compare)
	return slices.Compact(archs)
}

func faultOf(body fatbin.Body) Fault {
	switch {
	case body&fatbin.Asserts != 0:
		return Asserts
	case body&fatbin.Traps != 0:
		return Traps
	case body&fatbin.Prints != 0:
		return Prints
	default:
		return Empty
	}
}
