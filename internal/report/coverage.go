package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// Text prints a coverage table for each file to out, and its problems to messages.
func (s Style) Text(out, messages io.Writer, report *survey.Report) {
	printWarnings(messages, report.Warnings)
	for _, result := range report.Files {
		if result.Modules > 0 || result.Runtime != nil {
			s.coverage(out, result)
		}
		s.printProblems(messages, result)
	}
}

// printEmpty is for a path that passes without device code.
func printEmpty(w io.Writer, result *verdict.Result) {
	printLine(w, "%s holds no device code, which --allow-empty lets pass", result.Name())
	if libraries := result.Omitted(verdict.Libraries); libraries.Reason != "" {
		printLine(w, "  %s", omissionNote(libraries))
	}
}

func (s Style) coverage(w io.Writer, result *verdict.Result) {
	title := result.Name() + ": " + text.Count(result.Modules, "module")
	if result.NeededBy != "" {
		title += ", needed by " + result.NeededBy
	}
	printLine(w, "%s", title)
	if len(result.Targets) > 0 {
		rows := [][]cell{cells("TARGET", "ARCH", "DRIVER", "STATUS", "IMAGES")}
		for _, v := range result.Targets {
			rows = append(rows, coverageRow(result, v))
		}
		printTable(w, rows)
		for _, note := range s.notes(result) {
			printLine(w, "  %s", note)
		}
	}
	if runtime := result.Runtime; runtime != nil {
		printLine(w, "  runtime: %s has %d of the %s needed", runtime.Library, runtime.Needed-len(runtime.Missing), text.Count(runtime.Needed, "symbol"))
	}
}

// hollow stands in a table for the status of code that loads, but has kernels that do none of their work.
const hollow = "hollow"

func coverageRow(result *verdict.Result, v verdict.Verdict) []cell {
	target := v.Target
	name := survey.TargetName(target)
	if target.Local {
		name += " (local)"
	}
	if target.Via != gencode.Direct {
		name += " via " + string(target.Via)
	}
	status := cell{string(v.Status), colourOf(v.Status)}
	if v.Status == verdict.Partial && v.Holes.Count > 0 {
		status.text += fmt.Sprintf(" (%d of %d fail)", v.Holes.Count, result.Modules)
	}
	if count := v.HollowKernels(); count > 0 && v.Status.Loads() {
		status = cell{hollow + " (" + text.Count(count, "kernel") + ")", yellow}
	}
	if !v.Passes {
		status.colour = red
	}
	return []cell{{text: name}, {text: target.Arch.String()}, {text: driverOf(target)}, status, {text: listOrDash(v.Images)}}
}

func listOrDash(items []string) string { return cmp.Or(strings.Join(items, ", "), "-") }

func driverOf(target gencode.Target) string {
	driver := target.Driver.String()
	if driver == "" && !target.CUDA.IsZero() {
		driver = "CUDA " + target.CUDA.String()
	}
	driver = cmp.Or(driver, "-")
	if target.OS == gencode.Windows {
		driver += " (Windows)"
	}
	return driver
}

func colourOf(status verdict.Status) colour {
	switch status {
	case verdict.Native, verdict.Compatible:
		return green
	case verdict.Fails:
		return red
	default:
		return yellow
	}
}

// notes tell what the table leaves out, above all what was not checked.
func (s Style) notes(result *verdict.Result) []string {
	var notes []string
	for _, v := range result.Targets {
		name := survey.TargetName(v.Target)
		needsUnknownDriver := v.Status == verdict.JIT && v.Target.DriverCUDA().IsZero() && v.Target.Via != gencode.GPGPUSim
		switch {
		case v.Grounds() != "":
			notes = append(notes, fmt.Sprintf("%s passes because %s", name, v.Grounds()))
			if s.All {
				notes = append(notes, s.holeLines(v.Holes, verdict.Wording{})...)
			}
		case v.Passes && needsUnknownDriver:
			notes = append(notes, fmt.Sprintf("%s has no declared driver; it needs %s", name,
				describeDriver(gencode.FirstDriver(v.NeedsCUDA, v.Target.OS), v.NeedsCUDA)))
		}
		if v.PTXBytes > 0 {
			notes = append(notes, fmt.Sprintf("%s compiles up to %s of PTX at first use", name, text.Size(v.PTXBytes)))
		}
		if note := olderPassNote(v); note != "" {
			notes = append(notes, note)
		}
	}
	if slices.ContainsFunc(result.Targets, func(v verdict.Verdict) bool { return v.Status == verdict.Deferred }) {
		notes = append(notes, "deferred: the device link makes the machine code and decides which driver it needs, so verify the linked file too")
	}
	notes = append(notes, s.excusedKernels(result)...)
	for _, v := range result.Load {
		note := "load check: " + loadStatus(v)
		if v.Reason != "" {
			note += " (" + v.Reason + ")"
		}
		notes = append(notes, note)
	}
	for _, omission := range result.Omissions {
		if !omission.Blocks {
			notes = append(notes, omissionNote(omission))
		}
	}
	return notes
}

// olderPassNote is empty where the images' names show already that the code is an earlier GPU's.
func olderPassNote(v verdict.Verdict) string {
	isShown := slices.Contains(v.Images, v.OlderPass.String()) || slices.Contains(v.Images, passName(v.OlderPass))
	if !v.Passes || v.Runs == "" || v.OlderPass.Capability == 0 || isShown {
		return ""
	}
	return fmt.Sprintf("%s runs %s code", survey.TargetName(v.Target), passName(v.OlderPass))
}

func passName(pass gencode.Arch) string {
	if pass.Capability == 0 {
		return ""
	}
	return "compute_" + pass.Number()
}

// omissionNote words what was left out of a check that can pass all the same.
func omissionNote(omission verdict.Omission) string {
	switch omission.Reason {
	case verdict.ImagesNotUnpacked:
		return fmt.Sprintf("not checked for damage: %s (--deep unpacks them)", text.Count(omission.Count, "picked image"))
	case verdict.Libraries:
		return fmt.Sprintf("not checked: %s (--follow judges libraries)", strings.Join(omission.Parts, ", "))
	}
	return "not checked: " + omission.String()
}

func describeDriver(driver gencode.Driver, cuda gencode.Version) string {
	switch {
	case cuda.IsZero():
		return "-"
	case driver.IsZero():
		return "CUDA " + cuda.String()
	default:
		return fmt.Sprintf("%s (CUDA %s)", driver, cuda)
	}
}
