package doctor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fit"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/kernels"
	"github.com/gogpu/gogpu/internal/launch"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
	"github.com/gogpu/gogpu/internal/walk"
	"github.com/gogpu/gogpu/internal/walk/registry"
	"github.com/gogpu/gogpu/internal/walk/sif"
)

// A fileExplanation says whether a file's device code accounts for an error.
type fileExplanation struct {
	Path     string   `json:"path"`
	Explains bool     `json:"explains"`
	Causes   []cause  `json:"targets"`
	Notes    []string `json:"notes,omitempty"`
}

// A cause is one file's verdict for one target.
type cause struct {
	Member   string         `json:"member,omitempty"`
	Name     string         `json:"name"`
	Arch     string         `json:"arch"`
	Status   verdict.Status `json:"status"`
	Code     gencode.Code   `json:"cuda_error,omitempty"`
	Explains bool           `json:"explains"`
	Reason   string         `json:"reason,omitempty"`
	Fix      string         `json:"fix,omitempty"`

	// Suspects are the kernels that can give the error, depending on how they are launched.
	Suspects []suspect `json:"kernels,omitempty"`

	file      string
	verdict   verdict.Verdict
	ofKernels bool // the modules load, and some of their kernels give the error
	isGuess   bool // only the suspects explain it
}

func explainFile(ctx context.Context, known knownError, path string, targets []gencode.Target, options fleet.Options) (*fileExplanation, error) {
	if len(targets) == 0 && known.fault != faultNo {
		return nil, problem.New("no GPU to judge %s against: this machine has none, and none is declared", text.Printable(path)).
			Fix("name the GPU where it failed, as in --target T4 --driver 535")
	}
	explanation := &fileExplanation{Path: path, Causes: []cause{}}
	if len(targets) == 0 {
		return explanation, nil
	}
	// The fleet's rules are left out: a hole that they excuse still fails at run time.
	request := survey.Request{Paths: []string{path}, Walk: walk.Options{Registry: registry.Client{}, Squash: sif.Reader{}}}
	request.Targets, request.Launch = targets, known.launchQuestion()
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && known.code == invalidHandle {
		request.Depth = judge.Deep // only comparing its images shows an unregistered kernel
	}
	var advisor fit.Advisor
	request.Visit = advisor.Visit
	report, err := survey.Verify(ctx, request)
	if err != nil {
		return nil, err
	}
	// One damaged file of an environment should not hide the cause in another.
	judged := slices.ContainsFunc(report.Files, func(result *verdict.Result) bool { return len(result.Targets) > 0 })
	for _, result := range report.Files {
		if result.Err != nil && (!judged || report.Summary == nil) {
			return nil, result.Err
		} else if result.Err != nil {
			explanation.note("not checked: " + problem.Of(result.Err).What)
		}
		explanation.add(known, result, report.Launches[result.Name()])
	}
	if explanation.hasSureCause() && known.code != gencode.InvalidPTX {
		explanation.Notes = append(explanation.Notes, advisor.Advice(report, options)...)
	}
	if report.Summary != nil {
		explanation.Notes = append(explanation.Notes, report.Summary.Notes...)
	}
	return explanation, nil
}

func (e *fileExplanation) add(known knownError, result *verdict.Result, launches *launch.Table) {
	// A container image for two processors can have two files of one name. Only one of their launch
	// tables is kept, so its columns may be for other targets than this file's verdicts.
	isColumnOf := func(target gencode.Target, v verdict.Verdict) bool { return target.Name == v.Target.Name }
	if launches != nil && len(result.Targets) > 0 && !slices.EqualFunc(launches.Targets, result.Targets, isColumnOf) {
		e.note("not checked: the kernels of " + result.Name() + " on every target; name one --target at a time")
		launches = nil
	}
	for column, v := range result.Targets {
		c := cause{Member: result.Member, Name: v.Target.Name, Arch: v.Target.Arch.String(), Status: v.Status, Code: v.Code,
			Explains: accountsFor(v, known), Reason: v.Reason(), Fix: result.Fix(v), file: result.Name(), verdict: v}
		if faults := faultsGiving(v, known); len(faults) > 0 {
			c.Explains, c.ofKernels, c.Code = true, true, faults[0].Code()
			c.Reason, c.Fix = verdict.DescribeKernels(faults, false), faults[0].Fix(v.Target)
		}
		if launches != nil {
			c.suspect(launches, column, known)
		}
		e.Causes, e.Explains = append(e.Causes, c), e.Explains || c.Explains
		driverMatters := known.code == gencode.UnsupportedPTXVersion || known.code == gencode.InvalidImage || known.code == gencode.InsufficientDriver
		if driverMatters && !c.Explains && v.Target.DriverCUDA().IsZero() {
			e.note("this error depends on the driver, and none was given: add --driver VERSION")
		}
	}
	if launches != nil {
		e.noteGaps(launches, known)
	}
	for _, warning := range result.Warnings {
		if mayExplain(warning, known) {
			e.note(warning.String())
		}
	}
	for _, omission := range result.Omissions {
		switch {
		case omission.Reason == verdict.Libraries:
			e.note("it needs " + strings.Join(omission.Parts, ", ") + ", which were not checked")
		case omission.Reason == verdict.KernelsNotChecked && known.code == invalidHandle:
			e.note("the kernels of large files were not compared; name the library that failed")
		case omission.Blocks:
			e.note("not checked: " + omission.Detail)
		}
	}
}

// suspect adds the kernels that can give the error, unless the verdict has a sure cause.
func (c *cause) suspect(launches *launch.Table, column int, known knownError) {
	if c.Suspects = suspectsIn(launches, column, known); c.Explains || len(c.Suspects) == 0 {
		return
	}
	c.Explains, c.isGuess = true, true
	c.Reason, c.Fix = strings.Join(describeSuspects(c.Suspects), "; "), c.Suspects[0].fix(c.verdict.Target)
}

// noteGaps says what kept kernels from being looked at.
func (e *fileExplanation) noteGaps(launches *launch.Table, known knownError) {
	if launches.HasOpaque {
		e.note("not checked: the kernels of LTO-IR; name the linked file")
	}
	for _, kernel := range launches.Kernels {
		for column, fit := range kernel.Fits {
			if fit.Basis == launch.Unlinked {
				e.note("not checked: what the device link adds to relocatable kernels; name the linked file")
			} else if fit.Basis == launch.UnknownGPU && known.isAboutLimits() {
				e.note("not checked: the limits of " + launches.Targets[column].String() + ", which this gogpu does not know")
			}
		}
	}
}

func (e *fileExplanation) hasSureCause() bool {
	return slices.ContainsFunc(e.Causes, func(c cause) bool { return c.Explains && !c.isGuess })
}

func (e *fileExplanation) note(note string) {
	if !slices.Contains(e.Notes, note) {
		e.Notes = append(e.Notes, note)
	}
}

// faultsGiving returns the kernels and variables whose use gives the error.
func faultsGiving(v verdict.Verdict, known knownError) []verdict.KernelFault {
	return lists.Filter(v.Kernels, func(f verdict.KernelFault) bool {
		switch {
		case known.code == invalidHandle:
			// This is what cudaFuncSetAttribute gives, before the launch gives the fault's own code.
			return f.Fault == kernels.Unregistered && !f.Variable
		case known.isLibraryAbort():
			return f.Fault.Hollow()
		default:
			return f.Code() != 0 && f.Code() == known.code
		}
	})
}

// mayExplain reports whether a warning names something that can cause the error, though no verdict predicts it.
func mayExplain(warning verdict.Warning, known knownError) bool {
	switch warning.Kind {
	case verdict.NewerCompiler:
		return known.code == gencode.UnsupportedPTXVersion
	case verdict.CompatDriver:
		return known.fault == faultMachine
	default:
		return warning.Kind == verdict.OlderThanGPU && known.fault != faultNo
	}
}

// accountsFor reports whether a verdict predicts the error.
func accountsFor(v verdict.Verdict, known knownError) bool {
	const invalidSymbol, invalidFunction, jitMissing, invalidSource = 13, 98, 221, 300
	neededModulesJIT := v.Passes && v.Runs == verdict.JIT
	switch {
	case v.Status == verdict.JIT || neededModulesJIT:
		isJITError := known.code == gencode.InvalidPTX || known.code == jitMissing || known.code == jitDisabled
		return v.Target.Via != gencode.GPGPUSim && isJITError
	case v.Status == verdict.Unsure && !v.Passes:
		return slices.Contains([]gencode.Code{gencode.NoKernelImage, gencode.SymbolNotFound, invalidFunction}, known.code)
	case v.Passes, v.Status != verdict.Fails && v.Status != verdict.Partial:
		return false
	case !known.hasCode:
		return known.fault == faultYes || known.fault == faultMaybe
	case known.fault == faultUnknown:
		return true // the load fails, whatever number is put on that
	case v.Code == 0:
		// A failure whose code the rule cannot predict, such as a driver's JIT bug.
		return known.fault == faultYes || known.code == invalidValue
	}
	codes := []gencode.Code{v.Code}
	for _, hole := range v.Holes.Shown {
		codes = append(codes, hole.Code)
	}
	// These are what a missing image looks like to different calls and runtimes.
	missingImage := []gencode.Code{gencode.NoKernelImage, gencode.SymbolNotFound, invalidSymbol, invalidFunction, invalidSource}
	return slices.ContainsFunc(codes, func(code gencode.Code) bool {
		isSame := code == known.code && code != 0
		bothMissImage := slices.Contains(missingImage, code) && slices.Contains(missingImage, known.code)
		return isSame || bothMissImage
	})
}

func (e *fileExplanation) write(out *strings.Builder) {
	if !e.Explains {
		fmt.Fprintf(out, "\n%s: this file does not explain that error\n", e.Path)
	}
	for _, c := range e.Causes {
		switch {
		case c.isGuess:
			fmt.Fprintf(out, "\npossible cause: %s on %s\n  %s\n  fix: %s\n", c.file, c.verdict.Target, strings.Join(describeSuspects(c.Suspects), "\n  "), c.Fix)
		case c.Explains:
			c.writeAsCause(out)
		case e.Explains, c.Member != "" && c.verdict.Passes:
		case c.verdict.Passes && !c.Status.Loads():
			fmt.Fprintf(out, "  it runs on %s: %s\n", c.verdict.Target, c.verdict.Grounds())
		case c.Status.Loads():
			fmt.Fprintf(out, "  it loads on %s: %s\n", c.verdict.Target, cmp.Or(c.Reason, string(c.Status)+", with "+strings.Join(c.verdict.Images, ", ")))
		case c.Code != 0:
			fmt.Fprintf(out, "  %s would give error %d instead on %s: %s\n", c.file, c.Code, c.verdict.Target, c.Reason)
		default:
			fmt.Fprintf(out, "  %s has another problem on %s (%s): %s\n", c.file, c.verdict.Target, c.Status, c.Reason)
		}
	}
	for _, note := range e.Notes {
		fmt.Fprintf(out, "  note: %s\n", note)
	}
}

func (c cause) writeAsCause(out *strings.Builder) {
	what := map[verdict.Status]string{verdict.Fails: "will not load", verdict.Partial: "loads only in part", verdict.JIT: "depends on its PTX", verdict.Unsure: "may not load"}[c.Status]
	if c.ofKernels || len(c.verdict.Refused) > 0 {
		what = "has code that does not work"
	}
	fmt.Fprintf(out, "\ncause: %s %s on %s\n  %s\n", c.file, what, c.verdict.Target, c.Reason)
	if c.Status == verdict.Partial {
		for _, hole := range c.verdict.Holes.Shown {
			fmt.Fprintf(out, "  %s: %s\n", cmp.Or(hole.Member, fmt.Sprint("module ", hole.Module)), strings.Join(hole.Kernels[:min(3, len(hole.Kernels))], ", "))
		}
	}
	// The verdict has named the kernels that do nothing but stop.
	others := slices.DeleteFunc(slices.Clone(c.Suspects), func(s suspect) bool { return c.ofKernels && s.suspicion != stopsOnlyHere })
	for _, line := range describeSuspects(others) {
		fmt.Fprintf(out, "  also possible: %s\n", line)
	}
	fmt.Fprintf(out, "  fix: %s\n", cmp.Or(c.Fix, "build SASS for "+c.Arch))
}
