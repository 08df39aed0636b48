package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// Inspections prints a summary of each folder, archive or image, and then each single file in detail.
func (s Style) Inspections(out, messages io.Writer, found *survey.Inspections, asMarkdown bool) {
	p, detailed := &page{out: out, isMarkdown: asMarkdown}, found.Files
	for _, overview := range found.Overviews {
		if !s.All {
			detailed = lists.Without(detailed, lists.Filter(overview.Files, func(file *survey.Inspection) bool { return file.Err == nil }))
		}
		if len(overview.Packages) == 0 {
			continue
		}
		p.begin(overview.Name, text.Count(len(overview.Files), "file")+" with device code")
		if p.table(reachRows(overview)); !asMarkdown {
			p.table(s.packageReachRows(overview))
		}
		p.remarks("", omissionLines(mergeOmissions(overview.Omissions)))
	}
	for _, inspection := range detailed {
		if printError(messages, inspection.Err); inspection.Err == nil {
			p.file(inspection)
		}
	}
}

func reachRows(summary *survey.Overview) [][]cell {
	rows := [][]cell{cells("Generation", "Capability", "GPUs", "Runs", "Oldest driver", "Limited by")}
	for _, reach := range summary.Reach {
		limit := "-"
		switch n := len(reach.LimitedBy); {
		case n > 1 && n == len(summary.Packages):
			limit = "all"
		case n > 3:
			limit = fmt.Sprintf("%d of the %d below", n, len(summary.Packages))
		case n > 0:
			limit = strings.Join(reach.LimitedBy, ", ")
		}
		rows = append(rows, append(reachCells(reach), cell{text: limit}))
	}
	return rows
}

func (s Style) packageReachRows(summary *survey.Overview) [][]cell {
	rows := [][]cell{cells("PACKAGE", "FILES", "RUNS ON", "BY JIT ON")}
	byName := func(a, b *survey.PackageReach) int { return cmp.Compare(a.Name, b.Name) }
	for i, p := range slices.SortedStableFunc(slices.Values(summary.Packages), byName) {
		if i == mostRows && len(summary.Packages) > i+1 && !s.All {
			return append(rows, cells(fmt.Sprintf("%d more (--all lists them)", len(summary.Packages)-i), "", "", ""))
		}
		rows = append(rows, cells(p.String(), strconv.Itoa(p.Files),
			capabilityRanges(summary, func(i int) bool { return p.Reach[i].Runs.Loads() && p.Reach[i].Runs != verdict.JIT }),
			capabilityRanges(summary, func(i int) bool { return p.Reach[i].Runs == verdict.JIT })))
	}
	return rows
}

// capabilityRanges returns "5.0 to 7.0, 9.0" for the chosen generations.
func capabilityRanges(summary *survey.Overview, isChosen func(i int) bool) string {
	var ranges []string
	var first string
	for i, reach := range summary.Reach {
		switch capability := reach.Generation.Capability.String(); {
		case !isChosen(i):
		case i > 0 && isChosen(i-1):
			ranges[len(ranges)-1] = first + " to " + capability
		default:
			first, ranges = capability, append(ranges, capability)
		}
	}
	return listOrDash(ranges)
}
