package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// ChecksMade says how the load check went, and what was not checked in the files themselves.
func ChecksMade(report *survey.Report) []string {
	omissions := lists.Filter(summaryOmissions(report.Files, nil), func(o verdict.Omission) bool { return o.Reason != verdict.Libraries })
	return slices.Concat(loadLines(report.Files), omissionLines(omissions))
}

// loadLines sums up the load checks, with one line for each GPU and status.
func loadLines(files []*verdict.Result) []string {
	type kind struct {
		gpu    string
		status verdict.LoadStatus
	}
	var loads []*verdict.LoadVerdict
	for _, file := range files {
		for i := range file.Load {
			loads = append(loads, &file.Load[i])
		}
	}
	total := lists.Count(files, func(file *verdict.Result) bool { return len(file.Load) > 0 })
	var parts []string
	for _, group := range lists.Group(loads, func(v *verdict.LoadVerdict) kind { return kind{v.GPU, v.Status} }) {
		part := loadStatus(*group[0])
		if len(group) < total {
			part += " for " + text.Count(len(group), "file")
		}
		if group[0].Status == verdict.LoadSkipped {
			part += " (" + group[0].Reason + ")"
		}
		parts = append(parts, part)
	}
	if len(parts) == 0 {
		return nil
	}
	return []string{"load check: " + strings.Join(parts, "; ")}
}

func loadStatus(v verdict.LoadVerdict) string {
	if v.GPU == "" {
		return string(v.Status)
	}
	return string(v.Status) + " on " + v.GPU
}

// summaryOmissions merges the omissions of one reason. Parts then names the files, or the missing libraries.
func summaryOmissions(files []*verdict.Result, ofWhole []verdict.Omission) []verdict.Omission {
	var all []verdict.Omission
	for _, file := range files {
		for _, omission := range file.Omissions {
			if omission.Reason != verdict.Libraries {
				omission.Parts = []string{shortName(file)}
			}
			if !omission.Blocks && omission.Reason != verdict.NoDeviceCode {
				all = append(all, omission)
			}
		}
	}
	return mergeOmissions(append(all, ofWhole...))
}

func mergeOmissions(all []verdict.Omission) []verdict.Omission {
	isLike := func(first, other verdict.Omission) bool {
		// An image's requirements are each told in full. For other omissions the reason and the files are enough.
		partsSuffice := len(other.Parts) > 0 && first.Reason != verdict.ImageRequirement
		return first.Reason == other.Reason && (first.Detail == other.Detail || partsSuffice)
	}
	return lists.Map(lists.GroupFunc(all, isLike), func(group []verdict.Omission) verdict.Omission {
		merged, parts := group[0], slices.Clone(group[0].Parts)
		for _, other := range group[1:] {
			merged.Count, parts = merged.Count+other.Count, append(parts, other.Parts...)
		}
		merged.Parts = slices.Compact(slices.Sorted(slices.Values(parts)))
		return merged
	})
}

func omissionLines(omissions []verdict.Omission) (lines []string) {
	// Every environment has these, so they share a line.
	var shallow []string
	for _, omission := range omissions {
		switch what := map[verdict.Reason]string{
			verdict.ImagesNotUnpacked: "damage", verdict.KernelsNotChecked: "single kernels",
			verdict.ModulesNotLoaded: "loading every module",
			verdict.DataNotSearched:  "code held as data", verdict.PTXNotAssembled: "whether PTX compiles",
		}[omission.Reason]; {
		case what != "":
			shallow = append(shallow, what+" in "+text.Count(len(omission.Parts), "file"))
		case omission.Reason == verdict.Libraries:
			lines = append(lines, fmt.Sprintf("not checked: %s, needed from elsewhere (--follow judges libraries)", strings.Join(omission.Parts, ", ")))
		case omission.Reason == verdict.OtherPlatforms:
			lines = append(lines, fmt.Sprintf("not checked: the image for %s (%s)", text.And(omission.Parts), omission.Fix))
		case len(omission.Parts) == 0:
			lines = append(lines, "not checked: "+omission.String())
		default:
			lines = append(lines, "not checked: "+text.FirstOfFiles(omission.Parts)+": "+omission.String())
		}
	}
	if len(shallow) > 0 {
		lines = append(lines, "not checked without --deep: "+strings.Join(shallow, ", "))
	}
	return lines
}
