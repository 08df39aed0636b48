package ledger

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// Variable names the folder of the run of "gogpu exec" that a process belongs to.
const Variable = "GOGPU_BUILD_LOG"

// A Build tells which run of which command wrote a file.
type Build struct {
	ID string

	// Folder and Command are digests, and are empty outside "gogpu exec".
	Folder, Command string `json:",omitempty"`

	// Includes is the digest of a second command whose outputs this one makes too: "make all" includes "make".
	Includes string `json:"-"`

	// Program is the name of the program or script that the command runs.
	// IgnoresDates tells that the command names a build system such as SCons.
	Program      string `json:",omitempty"`
	IgnoresDates bool   `json:",omitempty"`

	// OnlyAsks tells that the command is a dry run or asks for help, and so would make no removed file again.
	OnlyAsks bool `json:",omitempty"`

	// HasOwnTargets tells that the command was run for other targets than those of gpu.toml.
	HasOwnTargets bool `json:",omitempty"`
}

// Repeats reports whether a build is expected to make what an earlier one has made. Code
// for a few GPUs must not outlast a build for the fleet, even if it was made from a subfolder.
func (b Build) Repeats(earlier Build) bool {
	coversFolder := b.Folder == earlier.Folder || earlier.HasOwnTargets
	coversCommand := b.Command == earlier.Command || b.Includes == earlier.Command
	return earlier.Command != "" && coversCommand && coversFolder
}

// ignoresDateOf reports whether the build may run the system, such as SCons, that wrote an output.
// The output must be removed for such a build, but not for a command that merely runs or copies it.
func (b Build) ignoresDateOf(output Entry) bool {
	isSameProgram := b.Program != "" && b.Program == output.Build.Program
	return output.IgnoresDates && (b.IgnoresDates || isSameProgram)
}

// A Run joins the many gogpu processes of one build, so that each warning comes
// once and one closing line can say what was verified. They share a folder:
//
//	start       this value as JSON, dated when the build began
//	said/HASH   one for each message; creating it decides who prints it
//	results     one line of JSON for each output
//
// Outside such a build there is no folder, and a call acts as if it were the whole build.
type Run struct {
	Build  Build
	Plan   Plan
	Ledger Ledger

	dir string
}

// Begin starts a run of "gogpu exec". Several may share a ledger.
func (r Run) Begin() (Run, error) {
	r, err := r.beginIn(filepath.Join(filepath.Dir(string(r.Ledger)), rand.Text()))
	latest := r.Ledger.Latest()
	_ = os.Remove(latest)
	_ = os.Symlink(r.dir, latest)
	return r, err
}

// Latest returns a value for [Variable] that leads to the newest run for as long as
// that lasts. It never changes, so it can be given to a build that empties its environment.
func (l Ledger) Latest() string { return filepath.Join(filepath.Dir(string(l)), "latest") }

// BeginModule starts the run of a tree with the CMake module, in place of the one before.
func BeginModule(stamp string) error {
	_, err := Run{Ledger: Beside(stamp)}.beginIn(moduleRun(stamp))
	return err
}

// OfModule returns the run that [BeginModule] has started.
func OfModule(stamp string) Run { return open(moduleRun(stamp)).Under(stamp) }

func moduleRun(stamp string) string { return stamp + ".run" }

// OfExec returns the run of "gogpu exec" around this process, which is zero if there is none.
func OfExec() Run { return open(os.Getenv(Variable)) }

func (r Run) beginIn(dir string) (Run, error) {
	r.dir, r.Build.ID = dir, rand.Text()
	start, _ := json.Marshal(r)
	return r, errors.Join(os.RemoveAll(dir), os.MkdirAll(filepath.Join(dir, "said"), 0o777), fsutil.AppendLine(filepath.Join(dir, "start"), string(start)))
}

func open(dir string) Run {
	if runs := readLines[Run](filepath.Join(dir, "start")); dir != "" && len(runs) > 0 {
		runs[0].dir = fsutil.RealPath(dir)
		return runs[0]
	}
	return Run{}
}

// Join returns the run that a call in dir belongs to. Its outputs go into one ledger: that of
// the CMake module, or else of the Make snippet, since those also build without "gogpu exec".
func Join(dir string) Run {
	run := OfExec()
	switch stamp := buildtree.ModuleStamp(dir); {
	case buildtree.IsScratch(dir):
		run.Ledger = ""
	case stamp != "" && run.dir == "":
		run = OfModule(stamp)
	case stamp != "":
		run = run.Under(stamp)
	case os.Getenv(StampVariable) != "":
		run = run.Under(fsutil.JoinUncleaned(dir, os.Getenv(StampVariable)))
	}
	return run
}

// Under returns the part of the run that follows a stamp.
func (r Run) Under(stamp string) Run {
	r.Ledger, r.Plan = Beside(stamp), ReadStamp(stamp).Plan()
	return r
}

// Parts returns the run, and then the run under each other stamp that it has used.
func (r Run) Parts() []Run {
	parts := []Run{r}
	for _, used := range r.Results() {
		if used.Ledger != "" && !slices.ContainsFunc(parts, func(part Run) bool { return part.Ledger == used.Ledger }) {
			parts = append(parts, r.Under(strings.TrimSuffix(string(used.Ledger), suffix)))
		}
	}
	return parts
}

// Announce tells the end of the run to read this ledger too.
func (r Run) Announce() { r.record(result{Ledger: r.Ledger}) }

// NoteFit tells the end of the run that gogpu fit has written a file or folder for targets of its own.
func (r Run) NoteFit(path string) { r.record(result{Fitted: fsutil.RealPath(path)}) }

// Env returns the variable by which a build's processes find the run.
func (r Run) Env() string { return Variable + "=" + r.dir }

// Began returns the time of the run's start, by the clock that dates files.
func (r Run) Began() (time.Time, error) {
	info, err := os.Stat(filepath.Join(r.dir, "start"))
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}

// End removes the run's folder.
func (r Run) End() { _ = os.RemoveAll(r.dir) }

// IsFirst reports whether this build has yet to print a message.
func (r Run) IsFirst(message string) bool {
	return r.dir == "" || !errors.Is(os.Mkdir(filepath.Join(r.dir, "said", cache.Key(message)), 0o777), os.ErrExist)
}

// Warn prints a warning about a file, unless the build has printed it about another.
func (r Run) Warn(messages io.Writer, warning verdict.Warning) {
	if r.IsFirst(warning.Text) {
		text.Warn(messages, warning.String())
	} else {
		r.record(result{IsRepeat: true})
	}
}

// record is bookkeeping. If it fails, the closing line counts less.
func (r Run) record(outcome result) {
	if line, err := json.Marshal(outcome); err == nil && r.dir != "" {
		_ = fsutil.AppendLine(filepath.Join(r.dir, "results"), string(line))
	}
}
