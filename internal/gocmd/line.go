// Package gocmd knows the go command: its arguments, its settings, its view of
// packages, and how it calls the linker. It knows nothing of CUDA.
package gocmd

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/internal/lists"
)

// A Verb is a subcommand of go.
type Verb string

// The verbs that gogpu stands in for.
const (
	Build    Verb = "build"
	Run      Verb = "run"
	Test     Verb = "test"
	Install  Verb = "install"
	Generate Verb = "generate"
	Vet      Verb = "vet"
)

// A Line is a go command line, divided as the go command would divide it.
type Line struct {
	Verb     Verb
	Packages []string // patterns, or .go files

	// These flags are gogpu's own, and do not reach the go command.
	Config string
	Check  bool
	Help   bool

	// Dir is the value of -C, which does not reach the go command either.
	Dir string

	args     []string // without the flags above and -toolexec
	flags    []setting
	defaults []setting // from GOFLAGS
}

type setting struct{ name, value string }

// Parse divides the arguments that follow verb. It leaves their faults for the
// go command to report.
func Parse(verb Verb, args []string) (*Line, error) {
	line := &Line{Verb: verb}
	if verb == Test {
		return line, line.parseTest(args)
	}
	for len(args) > 0 && isFlag(args[0]) {
		var err error
		if args, err = line.takeFlag(args); err != nil {
			return nil, err
		}
	}
	if verb == Generate {
		// A --check after the packages must not turn into a run that writes.
		checks := lists.Filter(args, isCheckFlag)
		args = lists.Without(args, checks)
		for _, check := range checks {
			if _, err := line.takeFlag([]string{check}); err != nil {
				return nil, err
			}
		}
	}
	line.args = append(line.args, args...)
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	if verb == Run {
		args = programOf(args)
	}
	line.Packages = args
	return line, nil
}

// programOf leaves out the arguments that `go run` hands to the program.
func programOf(args []string) []string {
	files := 0
	for files < len(args) && strings.HasSuffix(args[files], ".go") {
		files++
	}
	return args[:min(max(files, 1), len(args))]
}

// parseTest follows cmd/go/internal/test.testFlags, which takes flags on both
// sides of the packages and hands unknown ones to the test.
func (l *Line) parseTest(args []string) (err error) {
	packagesEnded, mayBeValue := false, false
	for len(args) > 0 && args[0] != "--" && args[0] != "-args" && args[0] != "--args" {
		if isFlag(args[0]) {
			name, _, hasValue := splitFlag(args[0])
			unknown := l.kindOf(name) == unknownFlag
			packagesEnded = packagesEnded || unknown || len(l.Packages) > 0
			mayBeValue = unknown && !hasValue
			if args, err = l.takeFlag(args); err != nil {
				return err
			}
			continue
		}
		if !packagesEnded {
			l.Packages = append(l.Packages, args[0])
		} else if !mayBeValue {
			break
		}
		l.args, args, mayBeValue = append(l.args, args[0]), args[1:], false
	}
	l.args = append(l.args, args...)
	return nil
}

// takeFlag consumes the first argument, and the second if that is its value.
func (l *Line) takeFlag(args []string) (rest []string, err error) {
	name, value, hasValue := splitFlag(args[0])
	kind, words := l.kindOf(name), 1
	switch {
	case hasValue:
	case kind != valueFlag:
		value = "true"
	case len(args) < 2:
		return nil, errors.New("flag needs an argument: " + args[0])
	default:
		value, words = args[1], 2
	}
	switch {
	case name == "C" && len(l.flags) == 0 && len(l.args) == 0:
		l.Dir = value
	case name == "config" && kind == valueFlag:
		l.Config = value
	case name == "check" && kind == boolFlag:
		l.Check, err = strconv.ParseBool(value)
	case name == "h" || name == "help":
		l.Help = true
	case name == "toolexec":
		l.flags = append(l.flags, setting{name, value})
	default:
		l.flags = append(l.flags, setting{name, value})
		l.args = append(l.args, args[:words]...)
	}
	return args[words:], err
}

func isFlag(arg string) bool {
	name := strings.TrimPrefix(strings.TrimPrefix(arg, "-"), "-")
	return name != arg && name != "" && name[0] != '-' && name[0] != '='
}

func isCheckFlag(arg string) bool {
	name, _, _ := splitFlag(arg)
	return isFlag(arg) && name == "check"
}

func splitFlag(arg string) (name, value string, hasValue bool) {
	return strings.Cut(strings.TrimLeft(arg, "-"), "=")
}

type flagKind int

const (
	unknownFlag flagKind = iota
	boolFlag
	valueFlag
)

func (l *Line) kindOf(name string) flagKind {
	switch name {
	case "a", "asan", "buildvcs", "c", "cover", "h", "help", "json", "linkshared", "modcacherw", "msan", "n", "race", "trimpath", "work", "x":
		return boolFlag
	case "C", "asmflags", "buildmode", "compiler", "covermode", "coverpkg", "debug-actiongraph", "debug-runtime-trace", "debug-trace",
		"exec", "gccgoflags", "gcflags", "installsuffix", "ldflags", "mod", "modfile", "o", "overlay", "p", "pgo", "pkgdir", "tags", "toolexec", "vet", "vettool":
		return valueFlag
	case "check":
		if l.Verb == Generate {
			return boolFlag
		}
	case "config":
		// After the packages, it is a flag of the test.
		if len(l.Packages) == 0 {
			return valueFlag
		}
	}
	switch strings.TrimPrefix(name, "test.") {
	case "artifacts", "benchmem", "failfast", "fullpath", "short", "v":
		return boolFlag
	case "bench", "benchtime", "blockprofile", "blockprofilerate", "count", "coverprofile", "cpu", "cpuprofile", "fuzz", "fuzzminimizetime",
		"fuzztime", "list", "memprofile", "memprofilerate", "mutexprofile", "mutexprofilefraction", "outputdir", "parallel", "run", "shuffle",
		"skip", "timeout", "trace":
		return valueFlag
	}
	return unknownFlag
}

// SetGOFLAGS gives the line the defaults that the go command will read from GOFLAGS.
func (l *Line) SetGOFLAGS(goflags string) error {
	words, err := Split(goflags)
	for _, word := range words {
		name, value, hasValue := splitFlag(word)
		if !hasValue {
			value = "true"
		}
		l.defaults = append(l.defaults, setting{name, value})
	}
	return err
}

// Value returns the value that a flag will have, or "" if it is not set.
func (l *Line) Value(name string) string {
	for _, flag := range slices.Backward(slices.Concat(l.defaults, l.flags)) {
		if flag.name == name {
			return flag.value
		}
	}
	return ""
}

// Bool is Value for a flag such as -x.
func (l *Line) Bool(name string) bool {
	set, _ := strconv.ParseBool(l.Value(name))
	return set
}

// Args returns the arguments for the go command. A toolexec that is not empty
// takes the place of the user's.
func (l *Line) Args(toolexec string) []string {
	if toolexec != "" {
		return slices.Concat([]string{string(l.Verb), "-toolexec=" + toolexec}, l.args)
	}
	return slices.Concat([]string{string(l.Verb)}, l.given("toolexec"), l.args)
}

// given returns those of the named flags that are on the command line.
func (l *Line) given(names ...string) []string {
	var words []string
	for _, flag := range l.flags {
		if slices.Contains(names, flag.name) {
			words = append(words, "-"+flag.name+"="+flag.value)
		}
	}
	return words
}

// Versioned reports whether the packages are of the form path@version, which
// the go command builds outside the current module.
func (l *Line) Versioned() bool {
	return (l.Verb == Install || l.Verb == Run) && slices.ContainsFunc(l.Packages, func(arg string) bool {
		return strings.Contains(arg, "@") && !strings.HasSuffix(arg, ".go") && !IsFolderPattern(arg)
	})
}

// IsFolderPattern reports whether a package pattern names folders, not import paths.
func IsFolderPattern(pattern string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(pattern), "/")
	return first == "." || first == ".." || filepath.IsAbs(pattern)
}
