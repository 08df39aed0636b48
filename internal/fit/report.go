package fit

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A Report says what a fit did, or would do.
type Report struct {
	// Output is empty if the input was replaced.
	Path, Output string
	DryRun       bool
	Targets      []gencode.Target

	// Files are those with device code.
	Files []File

	// Verdicts are those on the output, under the input's names.
	Verdicts *survey.Report
}

// A File is what became of one binary.
type File struct {
	Name string

	// Package and Version are empty for a file without an owner.
	Package, Version string

	Before, After int64

	// These have one image for each entry.
	Added, Dropped, Repacked []gencode.Image

	Notes []Note
}

func (f File) isChanged() bool { return len(f.Added)+len(f.Dropped)+len(f.Repacked) > 0 }

// A Note says what was not done to a file, and why.
type Note struct {
	Kind NoteKind `json:"kind"`

	// Image is the one that was not added. Modules is zero if the note is about the whole file.
	Image   string `json:"image,omitempty"`
	Modules int    `json:"modules,omitempty"`

	Why   string   `json:"reason"`
	Fixes []string `json:"fixes,omitempty"`
}

// A NoteKind is what was not done.
type NoteKind string

// The kinds, as they are printed.
const (
	LeftFile    NoteKind = "left alone"
	LeftModules NoteKind = "modules left alone"
	NotAdded    NoteKind = "not added"
	NotDropped  NoteKind = "nothing dropped"
	NotShrunk   NoteKind = "not made smaller"
	NotListed   NoteKind = "not all listed for cuda.Check"
)

func (n Note) isLike(other Note) bool {
	return n.Kind == other.Kind && n.Image == other.Image && n.Why == other.Why
}

// These keep the report to one screen.
const (
	mostRows  = 15
	mostNames = 4
)

// Print writes the report. With all set, it has a row for each file, and names every file in its notes.
func (r *Report) Print(w io.Writer, all bool) {
	say := func(format string, args ...any) { fmt.Fprintln(w, text.PrintableLine(fmt.Sprintf(format, args...))) }
	say("%s", r.headline())
	if rows := r.rows(all); len(rows) > 0 {
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "  \tbefore\tafter\tadded\tdropped")
		for _, row := range rows {
			added := describe(row.Added)
			if len(row.Repacked) > 0 {
				added = strings.TrimPrefix(added+", ", "-, ") + describe(row.Repacked) + " with LZ4"
			}
			fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\n", text.PrintableLine(row.Name), text.Size(row.Before), text.Size(row.After), added, describe(row.Dropped))
		}
		_ = table.Flush() // the command's own writer reports a failure
	}
	for _, line := range r.noteLines(all) {
		say("%s", line)
	}
	for _, target := range r.Targets {
		standing := r.standing(target)
		if standing == verdict.Fails {
			standing = "still fails"
		}
		say("%s: %s", target, standing)
	}
}

func (r *Report) headline() string {
	total := sum("", r.Files)
	sizes := fmt.Sprintf("%s with device code, from %s to %s", text.Count(len(r.Files), "file"), text.Size(total.Before), text.Size(total.After))
	switch {
	case !total.isChanged() && r.Output != "" && !r.DryRun:
		return fmt.Sprintf("%s: nothing to change, so %s is a copy", r.Path, r.Output)
	case !total.isChanged():
		return r.Path + ": nothing to change"
	case r.DryRun:
		return fmt.Sprintf("%s would be fitted: %s", r.Path, sizes)
	case r.Output == "":
		return fmt.Sprintf("%s is fitted: %s", r.Path, sizes)
	default:
		return fmt.Sprintf("%s is fitted as %s: %s", r.Path, r.Output, sizes)
	}
}

// sum returns one row that stands for some files.
func sum(name string, files []File) File {
	f := File{Name: name}
	for _, other := range files {
		f.Before, f.After = f.Before+other.Before, f.After+other.After
		f.Added, f.Dropped, f.Repacked = append(f.Added, other.Added...), append(f.Dropped, other.Dropped...), append(f.Repacked, other.Repacked...)
	}
	return f
}

// rows sums the files up by package, with the greatest change first.
func (r *Report) rows(byFile bool) (rows []File) {
	rowName := func(file File) string {
		if file.Package == "" || byFile {
			return file.Name
		}
		return strings.TrimSpace(file.Package + " " + file.Version)
	}
	for _, files := range lists.Group(r.Files, rowName) {
		rows = append(rows, sum(rowName(files[0]), files))
	}
	rows = lists.Filter(rows, File.isChanged)
	change := func(f File) int64 { return max(f.Before-f.After, f.After-f.Before) }
	slices.SortStableFunc(rows, func(a, b File) int { return cmp.Compare(change(b), change(a)) })
	if byFile || len(rows) <= mostRows {
		return rows
	}
	rest := rows[mostRows-1:]
	return append(rows[:mostRows-1], sum(fmt.Sprintf("%d more (--all lists them)", len(rest)), rest))
}

// describe names some images briefly: "sm_75, 80, 86 and compute_75".
func describe(images []gencode.Image) string {
	var kinds []string
	for _, kind := range []gencode.Kind{gencode.SASS, gencode.PTX, gencode.LTO} {
		var names []string
		for _, image := range slices.SortedFunc(slices.Values(images), judge.CompareImages) {
			if image.Kind == kind {
				names = append(names, strings.TrimPrefix(image.String(), string(kind)+"_"))
			}
		}
		if len(names) > 0 {
			kinds = append(kinds, string(kind)+"_"+strings.Join(slices.Compact(names), ", "))
		}
	}
	return cmp.Or(text.And(kinds), "-")
}

// noteLines says each kind of note once, with the files that it is about.
func (r *Report) noteLines(all bool) (lines []string) {
	var notes []Note
	var names [][]string
	for _, file := range r.Files {
		for _, note := range file.Notes {
			i := slices.IndexFunc(notes, note.isLike)
			if i < 0 {
				i, notes, names = len(notes), append(notes, note), append(names, nil)
			}
			name := file.Name
			if !all {
				name = name[strings.LastIndexByte(name, '/')+1:]
			}
			if note.Modules > 0 {
				name += " (" + text.Count(note.Modules, "module") + ")"
			}
			names[i] = append(names[i], name)
		}
	}
	for i, note := range notes {
		if !all && len(names[i]) > mostNames {
			names[i] = append(names[i][:mostNames-1], fmt.Sprintf("%d more (--all lists them)", len(names[i])-mostNames+1))
		}
		lines = append(lines, fmt.Sprintf("%s: %s", strings.TrimSpace(note.Image+" "+string(note.Kind)), text.And(names[i])), "  "+note.Why)
		if len(note.Fixes) > 0 {
			lines = append(lines, "  fix: "+strings.Join(note.Fixes, "; "))
		}
	}
	return lines
}

// standing sums up how the output does on a target.
func (r *Report) standing(target gencode.Target) verdict.Status {
	var worst verdict.Status
	for _, file := range r.Verdicts.Files {
		v, found := file.VerdictFor(target)
		if found && !v.Passes {
			return verdict.Fails
		}
		if found && v.Runs.Loads() && v.Runs.Compare(worst) > 0 {
			worst = v.Runs
		}
	}
	return cmp.Or(worst, "passes")
}
