// Package binding turns CUDA kernels into Go functions, and device variables into Go values.
//
// It parses no C++. As cgo does, it has the compiler describe the code, and reads
// that description: a second compile with -G gives cubins whose DWARF has the name
// and type of every parameter, and the offset of every field. That compile is
// thrown away; the program gets the ordinary one.
//
// A parameter reaches the GPU as plain bytes, so its Go type must have the layout
// that nvcc gave the C++ type. Three things see to that. A struct gets padding
// wherever Go would place a field earlier than nvcc did, and is refused if Go
// cannot place it there at all. The description is read for every architecture,
// and all must agree. And the generated file asserts each size and offset, so
// that Go's compiler has the last word.
//
// A pointer becomes a *cuda.Buffer. A struct that holds pointers therefore has
// another layout in Go, and is passed field by field.
//
// [Kernel] values are kept as JSON in the generated file. That lets
// generate --check write the file again without a toolkit, and compare.
package binding

import "slices"

// The generated functions call RuntimePackage, so their module must require RuntimeModule.
const (
	RuntimeModule  = "github.com/gogpu/gogpu"
	RuntimePackage = RuntimeModule + "/cuda"
)

// A Kernel is a __global__ function.
type Kernel struct {
	Name   string  `json:"name"` // in C++, with any template arguments
	Symbol string  `json:"symbol"`
	Params []Field `json:"params,omitempty"`
}

// A Field is a parameter of a kernel, or a member of a struct.
type Field struct {
	Name   string `json:"name"` // in C++; empty if it has none
	Offset int64  `json:"at,omitempty"`
	Type
}

// A Kind is a class of types.
type Kind string

// The kinds of type that can be passed.
const (
	Number  Kind = ""
	Enum    Kind = "enum"
	Array   Kind = "array"
	Struct  Kind = "struct"
	Pointer Kind = "pointer"
)

// A Type is a C++ type as Go will have it.
type Type struct {
	Kind Kind  `json:"kind,omitempty"`
	Size int64 `json:"size"`

	// Basic is Go's own type for a number or an enum, such as int32.
	Basic string `json:"go,omitempty"`

	// Tag is the C++ name of a struct or an enum. A nested struct may have none.
	Tag string `json:"tag,omitempty"`

	// Shared marks a struct of CUDA's own, such as float4, which is the same Go type in all packages.
	Shared bool `json:"shared,omitempty"`

	// Elem is nil for a pointer to void, or to a struct that the code never looks into.
	Elem *Type `json:"elem,omitempty"`

	Fields []Field    `json:"fields,omitempty"`
	Values []Constant `json:"values,omitempty"`
}

// A Constant is a value of an enum.
type Constant struct {
	Name  string `json:"name"`
	Value int64  `json:"value"`
}

func (t Type) length() int64 { return t.Size / t.Elem.Size }

func (t Type) hasPointers() bool {
	if t.Kind == Array {
		return t.Elem.hasPointers()
	}
	return t.Kind == Pointer || slices.ContainsFunc(t.Fields, Field.hasPointers)
}

// alignment returns the alignment that Go gives the type on a 64-bit machine.
func (t Type) alignment() int64 {
	switch t.Kind {
	case Array:
		return t.Elem.alignment()
	case Struct:
		widest := int64(1)
		for _, field := range t.Fields {
			widest = max(widest, field.alignment())
		}
		return widest
	default:
		return t.Size
	}
}
