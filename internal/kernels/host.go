package kernels

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/lists"
)

// ReadHost compares the modules that one piece of host code registers with that
// code. It returns what the host uses and does not register, which fails on every
// GPU. Afterwards the comparisons ignore the names that the host does not use.
//
// If the modules show all the host's kernels, it also returns those that it registers and none of them has.
func ReadHost(host *fatbin.Host, modules []*Comparison, showAllKernels bool) ([]Finding, error) {
	var names []string
	for _, c := range modules {
		for _, r := range c.rows {
			if c.lacksSomewhere(r) {
				names = append(names, r.name)
			}
		}
	}
	slices.Sort(names)
	side, err := host.Read(slices.Compact(names))
	if err != nil {
		return nil, err
	}
	var findings []Finding
	for _, c := range modules {
		for i, r := range c.rows {
			// A device link drops the variables that nothing uses, for each architecture apart.
			isUsed := func(symbol string) bool { return Demangle(symbol) == Demangle(r.name) }
			mayBeDropped := c.module.DeviceLinked && r.variable && !slices.ContainsFunc(side.UsedVariables, isUsed)
			isNeeded := side.Registered[r.name] && !mayBeDropped
			if isNeeded || !c.lacksSomewhere(r) {
				continue
			}
			c.rows[i].unused = true
			if name := Demangle(r.name); !c.module.DeviceLinked && canName(side, r, name) {
				findings = add(findings, Finding{Fault: Unregistered, Variable: r.variable, Name: name, Module: c.module, WorksIn: c.having(r)})
			}
		}
	}
	// The host's machine code also shows uses of what no image has. A use without a name is
	// reported only if nothing of its kind was found above, since it may be the same one.
	knowsKernel := slices.ContainsFunc(findings, func(f Finding) bool { return !f.Variable })
	knowsVariable := slices.ContainsFunc(findings, func(f Finding) bool { return f.Variable })
	for _, function := range side.NullLaunches {
		finding := launchedBy(function)
		namesKernel := finding.Name != "" && !finding.Caller
		if namesKernel || !knowsKernel {
			findings = add(findings, finding)
		}
	}
	for _, symbol := range side.UnregisteredVariables {
		if symbol != "" || !knowsVariable {
			findings = add(findings, Finding{Fault: Unregistered, Variable: true, Name: Demangle(symbol)})
		}
	}
	if showAllKernels {
		findings = append(findings, inNoImage(side.Kernels, modules)...)
	}
	for i := range findings {
		findings[i].Module = cmp.Or(findings[i].Module, modules[0].module)
	}
	return findings, nil
}

// inNoImage finds the kernels whose only images were removed, as by nvprune. The images that are left agree with each other.
func inNoImage(registered []string, modules []*Comparison) (findings []Finding) {
	var defined []string
	for _, c := range modules {
		defined = append(defined, c.names...)
	}
	for _, name := range lists.Without(registered, defined) {
		findings = append(findings, Finding{Fault: Missing, Name: Demangle(name)})
	}
	return findings
}

func (c *Comparison) lacksSomewhere(r row) bool {
	for entry, cell := range r.cells {
		if !cell.present && !c.images[entry].opaque {
			return true
		}
	}
	return false
}

func add(findings []Finding, finding Finding) []Finding {
	if slices.ContainsFunc(findings, func(f Finding) bool { return f.Name == finding.Name && f.Variable == finding.Variable }) {
		return findings
	}
	return append(findings, finding)
}

// canName reports whether the host pass may have seen a name that it does not register.
func canName(side fatbin.HostSide, r row, demangled string) bool {
	switch {
	case r.variable && side.IgnoresVariables:
		return false
	case r.variable:
		// The host has a static variable of its own in the place of each device variable.
		identifier := demangled[strings.LastIndex(demangled, ":")+1:]
		return side.Symbols == nil || slices.ContainsFunc(side.Symbols, func(symbol string) bool {
			return strings.Contains(symbol, identifier) && Demangle(symbol) == demangled
		})
	case strings.HasPrefix(demangled, "void "): // only the name of a template has a return type
		return !side.LaunchesRead || slices.ContainsFunc(side.NullLaunches, func(function string) bool {
			launch := launchedBy(function)
			return launch.Name == demangled || launch.Caller || launch.Name == ""
		})
	default:
		// The host function of any other kernel is left undefined.
		return slices.Contains(side.Symbols, r.name)
	}
}

// launchedBy names an unregistered kernel by the function that holds its placeholder.
func launchedBy(function string) Finding {
	name := Demangle(function)
	before, kernel, isWrapper := strings.Cut(name, "__wrapper__device_stub_")
	if !isWrapper {
		// An optimising compiler has put the placeholder into its caller.
		return Finding{Fault: Unregistered, Name: name, Caller: name != ""}
	}
	// The wrapper takes each of the kernel's parameters by reference.
	return Finding{Fault: Unregistered, Name: before + strings.NewReplacer("&,", ",", "&)", ")").Replace(kernel)}
}
