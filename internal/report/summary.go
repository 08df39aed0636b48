package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// Report prints a summary for the folders, archives and images, and then each single file in detail.
// The rules that would accept the failures, and the changes since a baseline, come last.
func (s Style) Report(out, messages io.Writer, report *survey.Report) {
	s.verdicts(out, messages, report)
	for _, result := range report.Files {
		if result.Err == nil && result.Omitted(verdict.NoDeviceCode).Reason != "" {
			printEmpty(out, result)
		}
	}
	s.printWaivers(messages, report.Files)
	s.printChanges(out, report)
}

func (s Style) verdicts(out, messages io.Writer, report *survey.Report) {
	summary := report.Summary
	if summary == nil || len(summary.Targets) == 0 {
		s.Text(out, messages, report)
		return
	}
	files := summary.Files()
	if slices.ContainsFunc(files, func(file *verdict.Result) bool { return len(file.Targets) > 0 }) {
		printLine(out, "%s: %s", strings.Join(summary.Names, ", "), answer(summary))
		s.packageTable(out, summary)
	}
	if s.All {
		s.Text(out, messages, report)
	} else {
		printWarnings(messages, report.Warnings)
		for _, p := range s.summaryProblems(summary) {
			printProblem(messages, p)
		}
		printWarnings(messages, summaryWarnings(summary))
	}
	for _, note := range summaryNotes(summary) {
		printLine(out, "note: %s", note)
	}
	for _, line := range slices.Concat(loadLines(files), omissionLines(summaryOmissions(files, summary.Omissions))) {
		printLine(out, "%s", line)
	}
	if !s.All {
		s.Text(out, messages, &survey.Report{Files: lists.Without(report.Files, files)})
	}
}

// answer says in one line where the whole runs.
func answer(summary *survey.Summary) string {
	names := map[verdict.Outcome][]string{}
	for _, target := range summary.Targets {
		name := survey.TargetName(target)
		sharesName := slices.ContainsFunc(summary.Targets, func(other gencode.Target) bool { return other != target && survey.TargetName(other) == name })
		if sharesName || target.Via != gencode.Direct {
			name = columnTitle(target)
		}
		names[summary.Outcome(target)] = append(names[summary.Outcome(target)], name)
	}
	var parts []string
	for _, kind := range []struct {
		outcome verdict.Outcome
		words   string
	}{{verdict.Passed, "passes for "}, {verdict.Failed, "fails for "}, {verdict.NotChecked, "not verified for "}} {
		if len(names[kind.outcome]) > 0 {
			parts = append(parts, kind.words+text.And(names[kind.outcome]))
		}
	}
	return strings.Join(parts, "; ")
}

func columnTitle(target gencode.Target) string {
	var details []string
	if target.Local {
		details = append(details, "local")
	}
	if !target.DriverCUDA().IsZero() {
		details = append(details, driverOf(target))
	}
	if target.Processor != "" && target.Processor != gencode.AMD64 {
		details = append(details, string(target.Processor))
	}
	if target.Via != gencode.Direct {
		details = append(details, "via "+string(target.Via))
	}
	return withDetails(survey.TargetName(target), details)
}

// shortName is what a summary calls a file, once it has named the folder or archive.
func shortName(file *verdict.Result) string { return cmp.Or(file.Member, file.Path) }

// summaryNotes adds to the notes on the whole what several files have in common.
func summaryNotes(summary *survey.Summary) []string {
	const lacksKernels = "some kernels are absent or hollow on a target, and are taken to be for other GPUs (--all names them)"
	var remarks []string
	files := map[string][]string{}
	for _, file := range summary.Files() {
		var own []string
		var accepted []verdict.Verdict
		for _, v := range file.Targets {
			own = appendNew(own, olderPassNote(v))
			if v.Excuse == verdict.ByShippedRule {
				accepted = append(accepted, v)
			}
			if slices.ContainsFunc(v.Kernels, verdict.KernelFault.IsExcused) {
				own = appendNew(own, lacksKernels)
			}
		}
		for _, group := range lists.Group(accepted, func(v verdict.Verdict) string { return v.AcceptedAt }) {
			own = append(own, fmt.Sprintf("would fail on %s, but the [[rule]] at %s means it for other targets", targetNames(group), group[0].AcceptedAt))
		}
		for _, remark := range own {
			remarks, files[remark] = appendNew(remarks, remark), append(files[remark], shortName(file))
		}
	}
	notes := slices.Clone(summary.Notes)
	for _, remark := range remarks {
		notes = append(notes, text.FirstOfFiles(files[remark])+": "+remark)
	}
	return notes
}
