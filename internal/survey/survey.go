// Package survey judges all that is at some paths: single files, and the folders,
// archives and container images that this package calls collections. It is behind
// gogpu verify, inspect and explain, and the public package verify.
//
// Package judge gives each binary its verdicts as the walk meets it. Some facts
// are known only when the walk has ended: the package that owns a file, the
// libraries, the cuda-compat or the NVRTC beside it, and the other builds of the same
// name. With those, choose.go picks the verdict that holds for each file. It edits
// none: where the surroundings change the answer, a new verdict takes the place of the
// file's own. Last, a rule or a baseline may accept a failure in that way (rules.go).
//
// [Verify] asks about the user's targets. [Inspect] asks the same question about
// every generation of GPUs, so the two cannot disagree.
package survey

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cudalib"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/launch"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/verdict"
	"github.com/gogpu/gogpu/internal/walk"
)

// A Request is a check of files that a user named.
type Request struct {
	judge.Options
	Paths []string

	// Walk says how to find the files in folders, archives and images.
	Walk walk.Options

	// Follow also judges the shared libraries that the files need.
	Follow bool

	// Judged has results, by member, that stand in for those files' own. It may be nil.
	// So a folder can be judged as it will be when some of its files have been replaced.
	Judged map[string]*verdict.Result

	// Visit is shown each file with device code and its own result, from several goroutines at once. It may be nil.
	Visit func(file *fatbin.File, content *io.SectionReader, result *verdict.Result)

	// AllowEmpty passes a path that holds no device code.
	AllowEmpty bool

	// UsesCDI tells that the hosts' container toolkit works through CDI, and so checks no requirement of an image.
	UsesCDI bool

	// Rules and Baseline accept failures. Baseline may be nil.
	Rules    Rules
	Baseline *Baseline

	// Launch asks for [Report.Launches].
	Launch launch.Question
}

// A Report has a result for each named file, each member of a collection that
// bears on the answer, and each followed library.
type Report struct {
	Files []*verdict.Result

	// Summary covers the collections, and is nil when only single files were named.
	Summary *Summary

	// Warnings are those that belong to no file.
	Warnings []string

	// Baseline names the baseline that was asked for.
	// Changes lists the differences from it that are not new failures.
	Baseline string
	Changes  []Change

	// allowsEmpty is set if a path without device code was let pass.
	allowsEmpty bool

	// Launches says how the kernels of each file fit the targets, by the name of its result.
	Launches map[string]*launch.Table
}

// Outcome is a pass only if device code was judged, and nothing failed or went
// unread. A program without device code passes through its followed libraries.
func (r *Report) Outcome() verdict.Outcome {
	has := func(is func(*verdict.Result) bool) bool { return slices.ContainsFunc(r.Files, is) }
	switch {
	case has(func(file *verdict.Result) bool { return file.Outcome() == verdict.Failed }):
		return verdict.Failed
	case has((*verdict.Result).IsUnread), !has((*verdict.Result).OK) && !r.allowsEmpty:
		return verdict.NotChecked
	default:
		return verdict.Passed
	}
}

// OK reports whether the files were checked, and passed.
func (r *Report) OK() bool { return r.Outcome() == verdict.Passed }

// Complete reports whether every file could be opened and held something to judge.
func (r *Report) Complete() bool {
	return !slices.ContainsFunc(r.Files, func(result *verdict.Result) bool { return result.Err != nil })
}

// A run is the work on one Request.
type run struct {
	Request
	report Report

	// systemFolders returns the folders of this machine's shared libraries.
	systemFolders func() []string

	// forgotten are the targets for which none of the project's files has code, under caller_archs = "trust".
	forgotten []gencode.Target

	// comparison is nil without a baseline.
	comparison *comparison

	// describe tells what a file holds, while it is open. Only an inspection has it.
	describe func(*fatbin.File, *verdict.Result) (*Inspection, error)
}

// Verify judges every path, also after one that cannot be read.
func Verify(ctx context.Context, request Request) (*Report, error) {
	hasQuestion := len(request.Targets) > 0 || request.Runtime != nil
	if len(request.Paths) == 0 || !hasQuestion {
		return nil, errors.New("nothing can be verified without a path and a target")
	}
	if err := request.Walk.Check(); err != nil {
		return nil, err
	}
	r := &run{Request: request, systemFolders: sync.OnceValue(walk.Host().LibraryFolders), report: Report{Launches: map[string]*launch.Table{}}}
	if r.Baseline != nil {
		r.comparison = newComparison(r.Baseline, r.Paths)
	}
	var collections []*collection
	for _, path := range r.Paths {
		collections = append(collections, r.collectPlatforms(ctx, path)...)
	}
	findTwins(collections)
	for _, c := range collections {
		c.followed = r.follow(ctx, c)
	}
	r.findForgotten(collections)
	for _, c := range collections {
		r.conclude(c)
	}
	// A failure of the baseline would seem to be gone if its file could not be read, so such a run lists no changes.
	if r.comparison != nil && r.report.Complete() {
		r.report.Baseline, r.report.Changes = r.Baseline.Name, r.comparison.conclude(r.Targets)
	}
	return &r.report, context.Cause(ctx)
}

// conclude adds what was found at a path to the report.
func (r *run) conclude(c *collection) {
	followed := c.followed
	for _, library := range followed {
		r.adopt(library, slices.Clone(library.alone), true)
	}
	if c.Single && len(followed) > 0 && c.members[0].Modules == 0 {
		dropUnusedRuntime(c.members[0].Result)
	}
	for _, m := range c.members {
		if m.launches != nil {
			r.report.Launches[m.Name()] = m.launches
		}
	}
	own := r.settleAll(c)
	if c.Single {
		r.warnOfSharedLaunchers(slices.Concat(own, followed))
	}
	if !slices.ContainsFunc(own, r.answers) {
		if !c.Single {
			own = slices.Insert(own, 0, outsider(&verdict.Result{Path: c.path}))
		}
		if !slices.ContainsFunc(slices.Concat(own, followed), r.bearsOnOutcome) {
			own[0].Omit(verdict.Omission{Reason: verdict.NoDeviceCode, Detail: "it holds no device code"})
			if r.report.allowsEmpty = r.AllowEmpty; !r.AllowEmpty {
				own[0].Err = r.noDeviceCode(c)
			}
		}
	}
	for _, library := range followed {
		if !slices.ContainsFunc(r.report.Files, func(other *verdict.Result) bool { return other.Path == library.Path }) {
			own = append(own, library)
		}
	}
	r.report.Files = append(r.report.Files, resultsOf(own)...)
	if !c.Single {
		r.report.Summary = cmp.Or(r.report.Summary, &Summary{Targets: r.Targets, allowsEmpty: r.AllowEmpty})
		r.report.Summary.add(c, own)
	}
}

// answers reports whether a file bears on the request. Runtime symbols alone say nothing of a target.
func (r *run) answers(m *member) bool {
	answersRuntime := len(r.Targets) == 0 && m.Runtime != nil
	return m.Modules > 0 || m.IsUnread() || answersRuntime
}

func (r *run) bearsOnOutcome(m *member) bool {
	return r.answers(m) || len(m.Targets) > 0 || m.Outcome() == verdict.Failed
}

// findForgotten finds the targets that every one of the project's files was trusted to leave out.
func (r *run) findForgotten(collections []*collection) {
	if !r.Policy.TrustsArchs {
		return
	}
	served := map[gencode.Target]bool{}
	for _, c := range collections {
		withCode := lists.Filter(c.members, func(m *member) bool { return m.Modules > 0 })
		for _, m := range slices.Concat(withCode, c.followed) {
			for _, target := range c.options.Targets {
				if v := c.verdictOn(m, host{target, target}); m.Supplier == "" && v.Status != "" && !isLeftOutOnTrust(v) {
					served[target] = true
				}
			}
		}
	}
	r.forgotten = lists.Filter(r.Targets, func(target gencode.Target) bool { return !served[target] })
}

func isLeftOutOnTrust(v verdict.Verdict) bool {
	return v.Excuse == verdict.ByTrust && v.Status == verdict.Fails
}

// withinTrust returns a failure in place of a verdict that trusts other files to serve a forgotten target.
func (r *run) withinTrust(v verdict.Verdict) verdict.Verdict {
	if !isLeftOutOnTrust(v) || !slices.Contains(r.forgotten, v.Declared) {
		return v
	}
	return failure(v.Declared, gencode.NoKernelImage, "add that GPU to the project's architectures, or verify it together with the files that serve that GPU",
		`caller_archs = "trust" lets single files leave it out, but nothing here has code for it`)
}

func judgeFile(ctx context.Context, file *fatbin.File, subject judge.Subject, options judge.Options) *verdict.Result {
	result, err := judge.File(ctx, file, subject, options)
	if err != nil {
		return &verdict.Result{Path: file.Path, Member: file.Member, Err: err}
	}
	return result
}

func (r *run) noDeviceCode(c *collection) error {
	fix := "name the file that has the CUDA kernels"
	needsLibraries := slices.ContainsFunc(c.members, (*member).needsLibraries)
	if needsLibraries && !r.Follow && len(c.Roots) == 0 {
		fix += ", or judge the libraries that this one needs with gogpu verify --follow"
	}
	var libraries []string
	for _, m := range c.members {
		libraries = append(libraries, c.missingLibraries(m, isCUDALibrary)...)
	}
	p := problem.New("%s holds no device code, so nothing was checked", c.path)
	if len(libraries) > 0 {
		p = problem.New("%s holds no device code of its own", c.path).
			Because("the CUDA libraries that it needs were not checked: %s", strings.Join(distinct(libraries), ", "))
	}
	if c.Excluded > 0 {
		p.Because("--exclude left out %d of its paths", c.Excluded)
	}
	if r.describe == nil {
		fix += ", or let such a path pass with gogpu verify --allow-empty"
	}
	return p.Fix("%s", fix)
}

func isCUDALibrary(library string) bool {
	return cudalib.IsRuntime(library) || cudalib.IsDriver(library) || cudalib.MayHoldKernels(library)
}

func baseName(file, member string) string { return filepath.Base(filepath.Join(file, member)) }

func distinct(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
