package report

import (
	"io"

	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

type inspectionsJSON struct {
	Schema int              `json:"schema"`
	Files  []inspectionJSON `json:"files"`

	Summaries []inspectionSummaryJSON `json:"summaries,omitempty"`
}

type inspectionJSON struct {
	Path      string         `json:"path"`
	Member    string         `json:"member,omitempty"`
	Error     string         `json:"error,omitempty"`
	Format    fatbin.Format  `json:"format,omitempty"`
	Modules   int            `json:"modules"`
	Runtime   int            `json:"runtime_major,omitempty"`
	Images    []shareJSON    `json:"images"`
	Unknown   []string       `json:"unknown_entries,omitempty"`
	Libraries []string       `json:"unchecked_libraries,omitempty"`
	RunsOn    []coverageJSON `json:"runs_on"`
	Kernels   []string       `json:"kernels,omitempty"`
	Launches  []launchJSON   `json:"launches,omitempty"`
}

type shareJSON struct {
	Image         string   `json:"image"`
	Kind          string   `json:"kind"`
	Count         int      `json:"count"`
	Bytes         int64    `json:"bytes"`
	UnpackedBytes int64    `json:"unpacked_bytes"`
	ISA           string   `json:"ptx_version,omitempty"`
	Compressions  []string `json:"compression"`
}

type coverageJSON struct {
	Generation string         `json:"generation"`
	Arch       string         `json:"arch"`
	GPUs       []string       `json:"gpus"`
	Status     verdict.Status `json:"status"`
	Runs       bool           `json:"runs"`
	Images     []string       `json:"images"`
	Loading    int            `json:"loading_modules"`
	Driver     string         `json:"oldest_driver,omitempty"`
	CUDA       string         `json:"oldest_cuda,omitempty"`
}

// InspectionsJSON prints the inspections as one JSON object to out, and errors to messages too.
func InspectionsJSON(out, messages io.Writer, found *survey.Inspections) error {
	document := inspectionsJSON{Schema: schema, Summaries: lists.Map(found.Overviews, newInspectionSummaryJSON)}
	for _, i := range found.Files {
		file := inspectionJSON{Path: i.Path, Member: i.Member, Error: errorText(i.Err), Format: i.Format, Modules: i.Modules,
			Runtime: i.Runtime.Major, Images: []shareJSON{}, Unknown: i.Unknown, Libraries: i.Libraries, RunsOn: []coverageJSON{}, Kernels: i.Kernels,
			Launches: newLaunchesJSON(i.Launches)}
		for _, share := range i.Shares {
			file.Images = append(file.Images, shareJSON{share.Image.String(), kindName(share.Image.Kind), share.Count,
				share.Bytes, share.UnpackedBytes, versionText(share.ISA), orEmpty(compressionNames(share))})
		}
		for _, row := range i.Reach {
			file.RunsOn = append(file.RunsOn, coverageJSON{row.Generation.Name, row.Arch().String(), orEmpty(row.Models()),
				row.Status, row.Runs.Loads(), orEmpty(row.Images), row.Loading, row.Driver.String(), versionText(row.CUDA)})
		}
		document.Files = append(document.Files, file)
		printError(messages, i.Err)
	}
	return text.WriteJSON(out, document)
}
