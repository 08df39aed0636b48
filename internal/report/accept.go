package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/text/charset"
	"github.com/gogpu/gogpu/internal/verdict"
)

// printWaivers prints the rules that would accept the failures of shipped files, with one for all the files that are alike.
func (s Style) printWaivers(w io.Writer, files []*verdict.Result) {
	const mostBinaries = 20
	var rules []verdict.Rule
	left := 0
	for _, file := range files {
		if file.Waiver == nil {
			continue
		}
		i := slices.IndexFunc(rules, func(rule verdict.Rule) bool {
			return slices.Equal(rule.Packages, file.Waiver.Packages) && slices.Equal(rule.Targets, file.Waiver.Targets)
		})
		switch {
		case i < 0 && (s.All || len(rules) < mostMessages):
			rules = append(rules, *file.Waiver)
		case i >= 0 && (s.All || len(rules[i].Binaries) < mostBinaries):
			rules[i].Binaries = appendNew(rules[i].Binaries, file.Waiver.Binaries[0])
		default:
			left++
		}
	}
	if len(rules) == 0 {
		return
	}
	p := problem.New("if your programs do not use the failing code on those targets, say so in gpu.toml:")
	for _, rule := range rules {
		p.Paste = append(append(p.Paste, "[[rule]]"), rule.Keys()...)
	}
	if left > 0 {
		p.Paste = append(p.Paste, fmt.Sprintf("# and %s; gogpu verify --all gives all the rules", text.Count(left, "more file")))
	}
	printProblem(w, p)
}

// ReadBaseline reads what [Style.JSON] has written, in this release or an earlier one.
func ReadBaseline(path string) (*survey.Baseline, error) {
	const fix = "write one with gogpu verify --json PATH >baseline.json"
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, problem.New("the baseline cannot be read: %w", err).Fix(fix)
	}
	var document reportJSON
	switch err := json.Unmarshal([]byte(charset.Decode(content)), &document); {
	case document.Schema > schema:
		return nil, problem.New("the baseline %s is from a newer gogpu (schema %d)", path, document.Schema).Fix("update gogpu, or %s", fix)
	case err != nil:
		return nil, problem.New("the baseline %s is not a report of gogpu verify", path).Because("%v", err).Fix(fix)
	case document.Outcome == "" || document.Files == nil:
		return nil, problem.New("the baseline %s is not a report of gogpu verify", path).Because("it has no outcome and files").Fix(fix)
	}
	// A file without an owner is listed as a package of its own name.
	owners := map[string]string{}
	for _, p := range cmp.Or(document.Summary, &summaryJSON{}).Packages {
		for _, file := range p.Files {
			if file != p.Name {
				owners[file] = p.Name
			}
		}
	}
	baseline := &survey.Baseline{Name: path}
	for _, file := range document.Files {
		for _, v := range file.Targets {
			baseline.Findings = append(baseline.Findings, survey.Finding{
				Path: file.Path, Member: file.Member, Package: owners[file.Member], Target: v.Name, Arch: v.Arch, Driver: v.Driver,
				Status: v.Status, Code: gencode.Code(v.CUDAError), Reason: v.Reason, Failed: !v.Passes || v.Known,
				Modules: v.holesJSON.Count, ModuleNames: lists.Map(v.Holes, func(hole holeJSON) []string { return hole.Kernels }),
				Kernels: v.kernelsJSON.Count, KernelNames: lists.Map(v.Faults, func(fault kernelFaultJSON) string { return fault.Name }),
			})
		}
	}
	return baseline, nil
}

// printChanges says how many failures the baseline accepts, and what has changed since.
func (s Style) printChanges(w io.Writer, report *survey.Report) {
	if report.Baseline == "" {
		return
	}
	known, fresh := countFailures(report)
	printLine(w, "since %s: %s, and %d known", report.Baseline, text.Count(fresh, "new failure"), known)
	for _, isBetter := range []bool{true, false} {
		label := map[bool]string{true: "better", false: "worse, but passes"}[isBetter]
		changes := lists.Filter(report.Changes, func(c survey.Change) bool { return c.IsBetter == isBetter })
		for i, c := range changes {
			if i == mostRows && !s.All {
				printLine(w, "  %s: %d more; --all lists them", label, len(changes)-i)
				break
			}
			name := c.File
			if c.Package != "" {
				name += " of " + c.Package
			}
			printLine(w, "  %s: %s on %s: %s, now %s", label, name, c.Target, withCount(c.From, c.FromModules), describeNow(c))
		}
	}
}

func describeNow(c survey.Change) string {
	switch {
	case c.To == "":
		return "gone or without fault"
	case c.To == c.From && c.ToModules == c.FromModules:
		return "passes"
	default:
		return withCount(c.To, c.ToModules)
	}
}

func withCount(status verdict.Status, modules int) string {
	if status == verdict.Partial && modules > 0 {
		return fmt.Sprintf("%s (%s missing)", status, text.Count(modules, "module"))
	}
	return string(status)
}

func countFailures(report *survey.Report) (known, fresh int) {
	for _, file := range report.Files {
		for _, v := range file.Targets {
			if v.Excuse == verdict.ByBaseline {
				known++
			} else if !v.Passes {
				fresh++
			}
		}
	}
	return known, fresh
}

type baselineJSON struct {
	Path   string       `json:"path"`
	New    int          `json:"new_failures"`
	Known  int          `json:"known_failures"`
	Better []changeJSON `json:"better"`
	Worse  []changeJSON `json:"worse"`
}

type changeJSON struct {
	Package string         `json:"package,omitempty"`
	File    string         `json:"file"`
	Target  string         `json:"target"`
	From    verdict.Status `json:"from"`
	To      verdict.Status `json:"to,omitempty"`
}

func newBaselineJSON(report *survey.Report) *baselineJSON {
	if report.Baseline == "" {
		return nil
	}
	document := &baselineJSON{Path: report.Baseline, Better: []changeJSON{}, Worse: []changeJSON{}}
	document.Known, document.New = countFailures(report)
	for _, c := range report.Changes {
		if change := (changeJSON{c.Package, c.File, c.Target, c.From, c.To}); c.IsBetter {
			document.Better = append(document.Better, change)
		} else {
			document.Worse = append(document.Worse, change)
		}
	}
	return document
}
