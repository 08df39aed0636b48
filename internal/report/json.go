package report

import (
	"io"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// schema changes only when a field changes its meaning or goes.
const schema = 1

type reportJSON struct {
	Schema   int             `json:"schema"`
	OK       bool            `json:"ok"`
	Outcome  verdict.Outcome `json:"outcome"`
	Files    []fileJSON      `json:"files"`
	Warnings []string        `json:"warnings"`
	Summary  *summaryJSON    `json:"summary,omitempty"`
	Baseline *baselineJSON   `json:"baseline,omitempty"`
}

type fileJSON struct {
	Path        string          `json:"path"`
	Member      string          `json:"member,omitempty"`
	NeededBy    string          `json:"needed_by,omitempty"`
	Error       string          `json:"error,omitempty"`
	Outcome     verdict.Outcome `json:"outcome"`
	NotChecked  []omissionJSON  `json:"not_checked"`
	Modules     int             `json:"modules"`
	Targets     []targetJSON    `json:"targets"`
	Load        []loadJSON      `json:"load"`
	Unchecked   []string        `json:"unchecked_libraries,omitempty"`
	Unvalidated int             `json:"unvalidated_images,omitempty"`
	Runtime     *runtimeJSON    `json:"runtime,omitempty"`
}

type omissionJSON struct {
	Reason verdict.Reason `json:"reason"`
	Detail string         `json:"detail"`
	Parts  []string       `json:"parts,omitempty"`
	Fix    string         `json:"fix,omitempty"`
}

// An identityJSON begins every object that is about a target.
type identityJSON struct {
	Name      string            `json:"name"`
	Arch      string            `json:"arch"`
	Driver    string            `json:"driver,omitempty"`
	CUDA      string            `json:"cuda,omitempty"`
	OS        gencode.OS        `json:"os,omitempty"`
	Processor gencode.Processor `json:"processor,omitempty"`
	Via       gencode.Via       `json:"via,omitempty"`
	Local     bool              `json:"local,omitempty"`
}

func identityOf(t gencode.Target) identityJSON {
	return identityJSON{survey.TargetName(t), t.Arch.String(), t.Driver.String(), versionText(t.DriverCUDA()), t.OS, t.HostProcessor(), t.Via, t.Local}
}

type targetJSON struct {
	identityJSON
	Status    verdict.Status `json:"status"`
	Passes    bool           `json:"passes"`
	CUDAError int            `json:"cuda_error,omitempty"`
	Images    []string       `json:"images"`
	OlderPass string         `json:"older_pass,omitempty"`
	Reason    string         `json:"reason,omitempty"`
	Fix       string         `json:"fix,omitempty"`
	Excuse    string         `json:"excuse,omitempty"`
	Known     bool           `json:"known,omitempty"`
	PTXBytes  int64          `json:"ptx_bytes,omitempty"`
	holesJSON
	kernelsJSON
}

type loadJSON struct {
	GPU       string             `json:"gpu,omitempty"`
	Status    verdict.LoadStatus `json:"status"`
	Passes    bool               `json:"passes"`
	CUDAError int                `json:"cuda_error,omitempty"`
	Reason    string             `json:"reason,omitempty"`
	holesJSON
}

type holesJSON struct {
	Count int        `json:"failing_modules,omitempty"`
	Holes []holeJSON `json:"holes,omitempty"`
}

type holeJSON struct {
	Module      int      `json:"module"`
	Offset      int64    `json:"offset"`
	Member      string   `json:"member,omitempty"`
	Kernels     []string `json:"kernels"`
	MoreKernels int      `json:"more_kernels,omitempty"`
	CUDAError   int      `json:"cuda_error,omitempty"`
	Reason      string   `json:"reason"`
}

type runtimeJSON struct {
	Library string   `json:"library"`
	Needed  int      `json:"needed_symbols"`
	Missing []string `json:"missing_symbols"`
}

// JSON prints a report as one JSON object to out. The reasons why a file could
// not be judged go to messages too.
func (s Style) JSON(out, messages io.Writer, report *survey.Report) error {
	document := reportJSON{Schema: schema, OK: report.OK(), Outcome: report.Outcome(), Files: []fileJSON{}, Warnings: orEmpty(slices.Clone(report.Warnings))}
	document.Summary, document.Baseline = newSummaryJSON(report.Summary), newBaselineJSON(report)
	for _, result := range report.Files {
		document.Files = append(document.Files, s.fileJSON(result))
		for _, warning := range result.Warnings {
			document.Warnings = append(document.Warnings, warning.String())
		}
		printError(messages, result.Err)
	}
	return text.WriteJSON(out, document)
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func versionText(version gencode.Version) string {
	if version.IsZero() {
		return ""
	}
	return version.String()
}

func (s Style) fileJSON(result *verdict.Result) fileJSON {
	file := fileJSON{Path: result.Path, Member: result.Member, NeededBy: result.NeededBy, Error: errorText(result.Err), Modules: result.Modules,
		Targets: []targetJSON{}, Load: []loadJSON{}, Outcome: result.Outcome(), NotChecked: omissionsJSON(result.AllOmissions()),
		Unchecked: result.Omitted(verdict.Libraries).Parts, Unvalidated: result.Omitted(verdict.ImagesNotUnpacked).Count}
	for _, v := range result.Targets {
		file.Targets = append(file.Targets, targetJSON{
			identityJSON: identityOf(v.Target), Status: v.Status, Passes: v.Passes, CUDAError: int(v.Code), Images: orEmpty(v.Images),
			Reason: s.fullReason(v), Fix: result.Fix(v), Excuse: v.Grounds(), OlderPass: passName(v.OlderPass),
			Known: v.Excuse == verdict.ByBaseline, PTXBytes: v.PTXBytes,
			holesJSON: s.holesJSON(v.Holes), kernelsJSON: s.kernelsJSON(result, v),
		})
	}
	for _, v := range result.Load {
		file.Load = append(file.Load, loadJSON{v.GPU, v.Status, v.Passes, int(v.Code), v.Reason, s.holesJSON(v.Holes)})
	}
	if v := result.Runtime; v != nil {
		file.Runtime = &runtimeJSON{v.Library, v.Needed, orEmpty(v.Missing)}
	}
	return file
}

// fullReason names the modules of a partial file, since its reason is theirs alone.
func (s Style) fullReason(v verdict.Verdict) string {
	reason := v.WordReason(verdict.Wording{All: s.All})
	if v.Status != verdict.Partial || v.Holes.Count == 0 {
		return reason
	}
	names := lists.Map(v.Holes.Shown, s.describeHole)
	if more := v.Holes.Count - len(names); more > 0 {
		names = append(names, "and "+text.Count(more, "more module"))
	}
	return reason + " [" + strings.Join(names, "; ") + "]"
}

func (s Style) holesJSON(holes verdict.Holes) holesJSON {
	list := holesJSON{Count: holes.Count}
	for _, hole := range holes.Shown {
		kernels, more := s.firstKernels(hole.Kernels)
		list.Holes = append(list.Holes, holeJSON{hole.Module, hole.Offset, hole.Member, orEmpty(kernels), more, int(hole.Code), hole.Cause.String()})
	}
	return list
}
