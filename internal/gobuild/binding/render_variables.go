package binding

import (
	"fmt"
	"maps"

	"github.com/gogpu/gogpu/internal/fsutil"
)

// variables are declared last, since a variable whose name is taken gets another, and a kernel does not.
// Each source has its own copy of a header's variable, so such copies are told apart by their source's name.
func (r *renderer) variables(modules []Module) {
	bearers := map[string]int{}
	for _, m := range modules {
		for _, v := range m.Variables {
			bearers[v.goName()]++
		}
	}
	for _, m := range modules {
		for _, v := range m.Variables {
			r.variable(m, v, bearers[v.goName()] > 1)
		}
	}
}

func (v Variable) goName() string { return GoName(withoutNamespaces(v.Name)) }

func (r *renderer) isTaken(name string) bool {
	_, taken := r.declared[name]
	return taken
}

func (r *renderer) variable(m Module, v Variable, hasNamesake bool) {
	trial := &renderer{declared: maps.Clone(r.declared)}
	if trial.typeName(v.Type); len(trial.clashes) > 0 {
		v.Type, v.Opaque = bytesType(v.Type.Size), trial.clashes[0]
	}
	constructor, element := "NewVariable", v.Type
	if v.Type.Kind == Array {
		constructor, element = "NewArray", *v.Type.Elem
	}
	name, elementName := v.goName(), r.typeName(element)
	if r.isTaken(name) || hasNamesake {
		name = GoName(fsutil.Stem(v.Source) + " " + v.Name)
	}
	// Names such as g and G are still alike. That must not keep Go from calling the kernels.
	for r.isTaken(name) {
		name += "_"
	}
	r.declare(name, fmt.Sprintf("variable %s of %s", v.Name, v.Source), m.File+v.Symbol)
	fmt.Fprintf(&r.functions, "// %s is the variable %s of %q.\n", name, v.Name, v.Source)
	if v.Opaque != "" {
		fmt.Fprintf(&r.functions, "// Go sees only its bytes: %q.\n", v.Opaque)
	}
	fmt.Fprintf(&r.functions, "var %s = cuda.%s[%s](%sModule, %[1]q, %[5]q)\n\n", name, constructor, elementName, m.base(), v.Symbol)
}
