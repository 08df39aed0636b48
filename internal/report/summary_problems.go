package report

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cudaerr"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// mostMessages bounds the problems of a summary, and apart from those its warnings.
const mostMessages = 8

// A packageFault is one way in which the files of an installed package fail on some targets.
type packageFault struct {
	*survey.Package
	targets  []string
	verdicts []verdict.Verdict // the first file's, one for each target
	files    []string

	// first is the result that the verdicts are from.
	first *verdict.Result
}

// code is the error by which faults are grouped. Missing relocatable code
// gives another error than other missing code, but has the same cure.
func (f packageFault) code() gencode.Code {
	if code := f.verdicts[0].Code; code != gencode.SymbolNotFound {
		return code
	}
	return gencode.NoKernelImage
}

// summaryProblems has the usual messages for the user's own files, and short
// ones for installed packages, whose modules and kernels are of no use to know.
func (s Style) summaryProblems(summary *survey.Summary) []*problem.Problem {
	var own []*problem.Problem
	var faults []packageFault
	for _, p := range summary.Packages {
		for _, file := range p.Files {
			if p.IsSupplied() && file.FailsATarget() {
				own = append(own, fileProblems(file)...) // the package's fault tells the rest
			} else {
				own = append(own, s.problems(file)...)
			}
		}
		if p.IsSupplied() {
			faults = append(faults, packageFaults(p, summary.Targets)...)
		}
	}
	isLike := func(a, b packageFault) bool { return slices.Equal(a.targets, b.targets) && a.code() == b.code() }
	problems := lists.Map(lists.GroupFunc(faults, isLike), s.packageProblem)
	if problems = append(problems, own...); len(problems) > mostMessages {
		problems = append(problems[:mostMessages-1], problem.New("and %s; --all lists them", text.Count(len(problems)-mostMessages+1, "more problem")))
	}
	return problems
}

func packageFaults(p *survey.Package, targets []gencode.Target) (faults []packageFault) {
	// A file with device code has more to tell than one that only starts a runtime.
	files := slices.SortedStableFunc(slices.Values(p.Files), func(a, b *verdict.Result) int { return cmp.Compare(b.Modules, a.Modules) })
	for _, target := range targets {
		failing := lists.Filter(files, func(file *verdict.Result) bool {
			v, found := file.VerdictFor(target)
			return found && !v.Passes
		})
		if len(failing) == 0 {
			continue
		}
		v, _ := failing[0].VerdictFor(target)
		names := lists.Map(failing, baseName)
		i := slices.IndexFunc(faults, func(other packageFault) bool {
			return slices.Equal(other.files, names) && other.verdicts[0].FailsLike(v)
		})
		if i < 0 {
			i, faults = len(faults), append(faults, packageFault{Package: p, files: names, first: failing[0]})
		}
		faults[i].targets, faults[i].verdicts = append(faults[i].targets, target.String()), append(faults[i].verdicts, v)
	}
	return faults
}

func baseName(file *verdict.Result) string { return path.Base(file.Member) }

// packageProblem gives one message to the packages that fail on the same targets with the same error.
func (s Style) packageProblem(group []packageFault) *problem.Problem {
	const mostPackages = 6
	subject, verb := group[0].String(), "will not run"
	if len(group) > 1 {
		subject = text.Count(len(group), "package")
	}
	if lists.All(group, func(fault packageFault) bool { return fault.verdicts[0].Status == verdict.Unsure }) {
		verb = "may not run"
	} else if lists.All(group, func(fault packageFault) bool { return fault.verdicts[0].RefusedJIT }) {
		verb = "would depend on JIT"
	}
	p := problem.New("%s %s on %s", subject, verb, strings.Join(group[0].targets, " or "))
	for i, fault := range group {
		if i == mostPackages && len(group) > mostPackages+1 {
			p.Because("and %s, as the table shows; --all gives the reasons", text.Count(len(group)-i, "more package"))
			break
		}
		v := fault.verdicts[0]
		line := text.FirstOfFiles(fault.files) + ": "
		if len(group) > 1 {
			line = fault.Name + ", " + line
		}
		if v.Runs == verdict.Partial {
			line += fmt.Sprintf("%s will not load; for one, ", text.Count(v.Holes.Count, "module"))
		}
		p.Because("%s", line+v.WordReason(s.wordingFor(fault.verdicts)))
	}
	var codes []gencode.Code
	for _, fault := range group {
		codes = appendNew(codes, fault.verdicts[0].Code)
	}
	for _, code := range codes {
		p.Because("at run time: %s", cudaerr.Describe(code))
	}
	p.Fixes = fixesFor(group[0].verdicts, func(v verdict.Verdict) string {
		if len(group) == 1 {
			return group[0].first.Fix(v)
		}
		// The driver that is enough for the most demanding package is enough for all.
		drivers := lists.Map(group, func(fault packageFault) gencode.Version { return fault.verdicts[0].MendedBy() })
		return v.InstallFix("each", slices.MaxFunc(drivers, gencode.Version.Compare))
	})
	return p
}

// jitWarning says which files of a package depend on JIT, on which targets, and with how much PTX.
func jitWarning(p *survey.Package, targets []gencode.Target) string {
	var amounts []string
	sizes := map[*verdict.Result]int64{}
	for _, target := range targets {
		var size int64
		for _, file := range p.Files {
			if v, _ := file.VerdictFor(target); v.Passes && v.Runs != "" && slices.ContainsFunc(v.Warnings, isJITWarning) {
				size, sizes[file] = size+v.PTXBytes, max(sizes[file], v.PTXBytes)
			}
		}
		if size > 0 {
			amounts = append(amounts, text.Size(size)+" on "+survey.TargetName(target))
		}
	}
	files := lists.Filter(p.Files, func(file *verdict.Result) bool { return sizes[file] > 0 })
	if len(files) == 0 {
		return ""
	}
	slices.SortStableFunc(files, func(a, b *verdict.Result) int { return cmp.Compare(sizes[b], sizes[a]) })
	return fmt.Sprintf("%s depends on JIT, in %s: at first use the driver compiles its PTX, up to %s",
		p, text.FirstOfFiles(lists.Map(files, baseName)), text.And(amounts))
}

func isJITWarning(w verdict.Warning) bool { return w.Kind == verdict.DependsOnJIT }

// summaryWarnings gives one line to the files that have the same warning.
func summaryWarnings(summary *survey.Summary) []string {
	var compiled []string
	var warnings []verdict.Warning
	for _, p := range summary.Packages {
		if p.IsSupplied() {
			compiled = appendNew(compiled, jitWarning(p, summary.Targets))
		}
		for _, file := range p.Files {
			for _, warning := range file.Warnings {
				if !p.IsSupplied() {
					warnings = append(warnings, verdict.Warning{File: file.Name(), Text: warning.Text})
				} else if !isJITWarning(warning) {
					warnings = append(warnings, verdict.Warning{File: baseName(file) + " of " + p.String(), Text: warning.Text})
				}
			}
		}
	}
	var lines []string
	for _, group := range lists.Group(warnings, func(w verdict.Warning) string { return w.Text }) {
		name := group[0].File
		if more := len(group) - 1; more > 0 {
			name += " (like " + text.Count(more, "more file") + ")"
		}
		lines = append(lines, name+group[0].Text)
	}
	if lines = append(lines, compiled...); len(lines) > mostMessages {
		lines = append(lines[:mostMessages-1], fmt.Sprintf("and %s; --all lists them", text.Count(len(lines)-mostMessages+1, "more warning")))
	}
	return lines
}
