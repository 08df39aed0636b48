package ledger

import (
	"io"
	"os"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/proc/guard"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A Recorder takes down the outputs of one process.
type Recorder struct {
	run      Run
	fleet    *fleet.Fleet
	messages io.Writer

	// reported is the result of the output that is about to be recorded, if it has one.
	reported *verdict.Result
}

// Recorder returns one for a process that has loaded its fleet.
func (r Run) Recorder(loaded *fleet.Fleet, messages io.Writer) *Recorder {
	return &Recorder{run: r, fleet: loaded, messages: messages}
}

// Report is a [check.Reporter]. It prints each warning once in a build, and keeps the result for the closing line.
func (r *Recorder) Report(found *verdict.Result) {
	r.reported = found
	fresh := *found
	fresh.Warnings = lists.Filter(found.Warnings, func(w verdict.Warning) bool { return r.run.IsFirst(w.Text) })
	check.PrintTo(r.messages)(&fresh)
	outcome := resultOf(found)
	outcome.IsRepeat = len(fresh.Warnings) < len(found.Warnings)
	if r.fleet.Override() == fleet.TargetsVariable {
		outcome.Override = os.Getenv(fleet.TargetsVariable)
	}
	r.run.record(outcome)
}

// HasResult reports whether the output that is about to be recorded had anything to judge.
func (r *Recorder) HasResult() bool { return r.reported != nil }

// An Output is a file that a call has written, and that may leave the build.
type Output struct {
	Path, Name string

	// Sources are the paths of the device sources of a verified compile, and Scope is theirs.
	Sources []string
	Scope   fleet.Scope

	// Lacks are the targets that a trusted compile has no code for. Surplus is code that no target runs.
	Lacks   []gencode.Target
	Surplus []gencode.Arch
}

// Record enters an output as gogpu's own, with the result that was reported for it.
func (r *Recorder) Record(out Output) error {
	found := r.reported
	r.reported = nil
	path, regular := guard.RegularFile(out.Path)
	info, err := os.Stat(path)
	if !regular || err != nil || r.run.Ledger == "" {
		return nil //nolint:nilerr // Nothing is kept of a stream, or of a file that is gone.
	}
	outcome := result{Name: out.Name, Surplus: out.Surplus, Ledger: r.run.Ledger}
	if len(out.Lacks) > 0 && len(out.Lacks) == len(out.Scope.Targets) {
		outcome.Unchecked, found = []string{"its code is for GPUs outside the fleet"}, &verdict.Result{}
	}
	outcome.Empty = found == nil && len(out.Sources) > 0
	r.run.record(outcome)
	entry := Entry{Path: path, Version: VersionOf(info), Digest: Digest(path), Built: true, Plan: r.run.Plan.For(r.fleet), Build: r.run.Build}
	if out.Path != path {
		entry.Via = out.Path
	}
	entry.IgnoresDates = r.run.Build.Program != "" && buildtree.CallerIgnoresDates()
	entry.Undated = slices.ContainsFunc(out.Sources, func(source string) bool {
		info, err := os.Stat(source)
		return err == nil && IsDatedBack(info)
	})
	if found != nil {
		entry.Origins = found.Origins
		if len(out.Sources) > 0 {
			describeCompile(&entry, out, found)
		}
	}
	return r.run.Ledger.Add(entry)
}

func describeCompile(entry *Entry, out Output, found *verdict.Result) {
	entry.Lacks = lists.Map(out.Lacks, NameOf)
	entry.Serves = lists.Map(resultOf(found).Served, func(target served) string { return target.Name })
	if file, err := fatbin.Open(entry.Path); err == nil {
		entry.Modules = Fingerprints(file)
		_ = file.Close()
	}
	if out.Scope.Rule == nil || entry.Origins != nil {
		return
	}
	// Whatever links this object need not serve the targets that its rule leaves out.
	entry.Origins = map[string]verdict.Origin{}
	for _, module := range entry.Modules {
		entry.Origins[module] = verdict.Origin{Name: out.Name, Targets: out.Scope.Targets, Rule: out.Scope.Rule.At.String()}
	}
}

// Fingerprints returns those of a file's modules that can be read. It leaves out
// the module that every link by nvcc adds, which is the same in unrelated programs.
func Fingerprints(file *fatbin.File) (fingerprints []string) {
	for _, module := range file.Modules {
		if fingerprint, err := module.Fingerprint(); err == nil && !module.DeviceLinked {
			fingerprints = append(fingerprints, fingerprint)
		}
	}
	return fingerprints
}
