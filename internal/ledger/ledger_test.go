package ledger

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/gogpu/gogpu/internal/fsutil"
)

var oldPlan, newPlan = Plan{Fleet: "T4"}, Plan{Fleet: "H100"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newOutput returns a ledger in a new folder, and the entry of an output there, which is not yet added.
func newOutput(t *testing.T) (Ledger, Entry) {
	t.Helper()
	dir := fsutil.RealPath(t.TempDir())
	path := filepath.Join(dir, "line\nbreak", "k.o")
	must(t, os.Mkdir(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, []byte("code"), 0o666))
	return Beside(filepath.Join(dir, "stamp")), Entry{Path: path, Digest: Digest(path), Plan: oldPlan}
}

func expire(book Ledger) bool {
	return Run{Ledger: book, Plan: newPlan, Build: Build{Program: "build.sh"}}.Expire(func(Entry) bool { return true })
}

func TestExpireChangesOnlyWhatGogpuWrote(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*testing.T, *Entry)
		want   string
	}{
		"as written":          {func(*testing.T, *Entry) {}, "dated back"},
		"touched":             {func(t *testing.T, e *Entry) { must(t, os.Chtimes(e.Path, time.Time{}, time.Now())) }, "dated back"},
		"source of 1970":      {func(_ *testing.T, e *Entry) { e.Undated = true }, "removed"},
		"SCons, same script":  {func(_ *testing.T, e *Entry) { e.IgnoresDates, e.Build.Program = true, "build.sh" }, "removed"},
		"SCons, other script": {func(_ *testing.T, e *Entry) { e.IgnoresDates, e.Build.Program = true, "other.sh" }, "dated back"},
		"same plan":           {func(_ *testing.T, e *Entry) { e.Plan = newPlan }, "kept"},
		"other toolkit":       {func(_ *testing.T, e *Entry) { e.Plan = Plan{Fleet: newPlan.Fleet, Toolkit: "12.4"} }, "dated back"},
		"only judged":         {func(_ *testing.T, e *Entry) { e.Digest = "" }, "kept"},
		"edited, with the same size and date": {func(t *testing.T, e *Entry) {
			info, err := os.Stat(e.Path)
			must(t, err)
			e.Undated, e.Version = true, VersionOf(info)
			must(t, os.WriteFile(e.Path, []byte("mine"), 0o666))
			must(t, os.Chtimes(e.Path, time.Time{}, info.ModTime()))
		}, "kept"},
		"now a link": {func(t *testing.T, e *Entry) {
			must(t, os.Rename(e.Path, e.Path+".mine"))
			must(t, os.Symlink(e.Path+".mine", e.Path))
		}, "kept"},
		"now behind a link": {func(t *testing.T, e *Entry) {
			folder := filepath.Dir(e.Path)
			must(t, os.Rename(folder, folder+".mine"))
			must(t, os.Symlink(folder+".mine", folder))
		}, "kept"},
	} {
		t.Run(name, func(t *testing.T) {
			book, entry := newOutput(t)
			test.change(t, &entry)
			must(t, book.Add(entry))
			changed, got := expire(book), "kept"
			if info, err := os.Stat(entry.Path); err != nil {
				got = "removed"
			} else if IsDatedBack(info) {
				got = "dated back"
			}
			if got != test.want || changed != (got != "kept") {
				t.Errorf("the file is %s, and Expire returned %t; want it %s", got, changed, test.want)
			}
		})
	}
}

func TestExpireLeavesAHardLinkAlone(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("hard links are not counted here")
	}
	book, entry := newOutput(t)
	entry.Build.ID = "run"
	must(t, book.Add(entry))
	must(t, os.Chmod(entry.Path, 0o750))
	backup := entry.Path + ".backup"
	must(t, os.Link(entry.Path, backup))
	expire(book)
	output, err := os.Stat(entry.Path)
	must(t, err)
	if !IsDatedBack(output) || !entry.IsExact() || output.Mode() != 0o750 {
		t.Errorf("the output is %s; want it as it was, but dated back", fs.FormatFileInfo(output))
	}
	must(t, os.WriteFile(entry.Path, []byte("built again"), 0o666))
	kept, err := os.Stat(backup)
	must(t, err)
	if IsDatedBack(kept) || Digest(backup) != entry.Digest {
		t.Errorf("the backup has changed: %s", fs.FormatFileInfo(kept))
	}
}

func TestExpireDatesBackTheBuildsOwnHardLink(t *testing.T) {
	book, entry := newOutput(t)
	entry.Build.ID = "run"
	alias := Entry{Path: entry.Path + ".alias", Build: entry.Build, Derived: true}
	must(t, os.Link(entry.Path, alias.Path))
	must(t, book.Add(entry))
	must(t, book.Add(alias))
	expire(book)
	if info, err := os.Stat(alias.Path); err != nil || !IsDatedBack(info) {
		t.Errorf("the build would not make its link again: %v", err)
	}
}

func TestCopyOfATreeHasItsOwnOutputs(t *testing.T) {
	book, entry := newOutput(t)
	must(t, book.Add(entry))
	copied := t.TempDir()
	must(t, os.CopyFS(copied, os.DirFS(book.Root())))
	if !expire(Beside(filepath.Join(copied, "stamp"))) {
		t.Error("the copy's output was not expired")
	}
	if info, err := os.Stat(entry.Path); err != nil || IsDatedBack(info) {
		t.Errorf("the original has changed: %v", err)
	}
}

func TestLastWholeEntryCountsAndSurvivesCompaction(t *testing.T) {
	book, entry := newOutput(t)
	gone := Entry{Path: entry.Path + ".gone", Modules: []string{strings.Repeat("0", 300<<10)}}
	must(t, book.Add(gone))
	must(t, book.Add(entry))
	entry.Plan = newPlan
	must(t, book.Add(entry))
	must(t, fsutil.AppendLine(string(book), `{"Path":"cut sh`))
	for _, want := range []int{2, 1} {
		if entries := book.Entries(); len(entries) != want || entries[entry.Path].Plan != newPlan {
			t.Errorf("%d entries with the plan %v, want %d with the last", len(entries), entries[entry.Path].Plan, want)
		}
		book.Compact()
	}
}

func TestCallsFindTheirRun(t *testing.T) {
	book, _ := newOutput(t)
	run, err := Run{Ledger: book, Plan: oldPlan}.Begin()
	must(t, err)
	t.Setenv(StampVariable, "")
	t.Setenv(Variable, book.Latest())
	joined := Join(book.Root())
	if joined != run || !run.IsFirst("warning") || joined.IsFirst("warning") {
		t.Errorf("joined %+v, want %+v with each message once", joined, run)
	}
	run.End()
	if after := Join(book.Root()); after != (Run{}) || !after.IsFirst("warning") {
		t.Errorf("joined %+v after the end", after)
	}
}
