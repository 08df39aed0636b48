package report

import (
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/verdict"
)

type summaryJSON struct {
	Targets    []summaryTargetJSON `json:"targets"`
	Packages   []packageJSON       `json:"packages"`
	Images     []imageDigestJSON   `json:"images,omitempty"`
	Notes      []string            `json:"notes"`
	NotChecked []omissionJSON      `json:"not_checked"`
}

type summaryTargetJSON struct {
	identityJSON
	Outcome verdict.Outcome `json:"outcome"`
}

type imageDigestJSON struct {
	Path     string `json:"path"`
	Member   string `json:"member,omitempty"`
	Platform string `json:"platform,omitempty"`
	Digest   string `json:"digest,omitempty"`
}

type packageJSON struct {
	Name      string              `json:"name"`
	Version   string              `json:"version,omitempty"`
	Installed bool                `json:"installed"`
	Files     []string            `json:"files"`
	Targets   []packageTargetJSON `json:"targets"`
}

type packageTargetJSON struct {
	Name     string         `json:"name"`
	Status   verdict.Status `json:"status,omitempty"`
	Passes   bool           `json:"passes"`
	Modules  int            `json:"modules,omitempty"`
	Missing  int            `json:"failing_modules,omitempty"`
	PTXBytes int64          `json:"ptx_bytes,omitempty"`
}

func newSummaryJSON(summary *survey.Summary) *summaryJSON {
	if summary == nil {
		return nil
	}
	document := &summaryJSON{Targets: []summaryTargetJSON{}, Packages: []packageJSON{}, Notes: orEmpty(summaryNotes(summary)), NotChecked: omissionsJSON(summaryOmissions(summary.Files(), summary.Omissions))}
	for _, target := range summary.Targets {
		document.Targets = append(document.Targets, summaryTargetJSON{identityOf(target), summary.Outcome(target)})
	}
	for _, image := range summary.Images {
		document.Images = append(document.Images, imageDigestJSON(image))
	}
	for _, p := range summary.Packages {
		entry, judged := packageJSON{Name: p.Name, Version: p.Version, Installed: p.Installed, Files: lists.Map(p.Files, shortName)}, false
		for _, target := range summary.Targets {
			s := p.Standing(target)
			entry.Targets = append(entry.Targets, packageTargetJSON{survey.TargetName(target), s.Status, s.Passes, s.Modules, s.Missing, s.PTXBytes})
			judged = judged || s.Status != ""
		}
		if judged {
			document.Packages = append(document.Packages, entry)
		}
	}
	return document
}

func omissionsJSON(omissions []verdict.Omission) []omissionJSON {
	return orEmpty(lists.Map(omissions, func(o verdict.Omission) omissionJSON { return omissionJSON{o.Reason, o.Detail, o.Parts, o.Fix} }))
}

type inspectionSummaryJSON struct {
	Name       string             `json:"name"`
	RunsOn     []reachJSON        `json:"runs_on"`
	Packages   []packageReachJSON `json:"packages"`
	NotChecked []omissionJSON     `json:"not_checked"`
}

type packageReachJSON struct {
	Name    string      `json:"name"`
	Version string      `json:"version,omitempty"`
	RunsOn  []reachJSON `json:"runs_on"`
}

type reachJSON struct {
	Arch      string         `json:"arch"`
	Status    verdict.Status `json:"status"`
	Runs      bool           `json:"runs"`
	Driver    string         `json:"oldest_driver,omitempty"`
	CUDA      string         `json:"oldest_cuda,omitempty"`
	LimitedBy []string       `json:"limited_by,omitempty"`
}

func newInspectionSummaryJSON(summary *survey.Overview) inspectionSummaryJSON {
	rows := func(reaches []survey.Reach) []reachJSON {
		return orEmpty(lists.Map(reaches, func(r survey.Reach) reachJSON {
			return reachJSON{r.Arch().String(), r.Status, r.Runs.Loads(), r.Driver.String(), versionText(r.CUDA), r.LimitedBy}
		}))
	}
	document := inspectionSummaryJSON{summary.Name, rows(summary.Reach), []packageReachJSON{}, omissionsJSON(mergeOmissions(summary.Omissions))}
	for _, p := range summary.Packages {
		document.Packages = append(document.Packages, packageReachJSON{p.Name, p.Version, rows(p.Reach)})
	}
	return document
}
