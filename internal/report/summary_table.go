package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// mostRows keeps a table of packages on one screen.
const mostRows = 20

func (s Style) packageTable(w io.Writer, summary *survey.Summary) {
	header := cells("PACKAGE")
	if !slices.ContainsFunc(summary.Packages, func(p *survey.Package) bool { return p.Owned }) {
		header = cells("FILE")
	}
	for _, target := range summary.Targets {
		header = append(header, cell{text: columnTitle(target)})
	}
	var rows []packageRow
	for _, p := range slices.SortedStableFunc(slices.Values(summary.Packages), func(a, b *survey.Package) int { return modulesOf(b) - modulesOf(a) }) {
		row := packageRow{name: p.String()}
		for _, target := range summary.Targets {
			row.standings = append(row.standings, standing(p.Standing(target)))
		}
		if row.urgency() > unjudged {
			rows = append(rows, row)
		}
	}
	// The first to be left out are the smallest of those that pass.
	slices.SortStableFunc(rows, func(a, b packageRow) int { return cmp.Compare(b.urgency(), a.urgency()) })
	var rest []packageRow
	if len(rows) > mostRows && !s.All {
		rows, rest = rows[:mostRows-1], []packageRow{sumUpRows(rows[mostRows-1:])}
	}
	slices.SortStableFunc(rows, func(a, b packageRow) int {
		return cmp.Or(cmp.Compare(b.urgency(), a.urgency()), strings.Compare(a.name, b.name))
	})
	table := [][]cell{header}
	for _, row := range slices.Concat(rows, rest) {
		table = append(table, append(cells(row.name), lists.Map(row.standings, standing.cell)...))
	}
	printTable(w, table)
}

// A packageRow has a package's standing on each target.
type packageRow struct {
	name      string
	standings []standing
}

func (r packageRow) urgency() urgency { return slices.MaxFunc(r.standings, standing.compare).urgency() }

// sumUpRows gives each target the most urgent standing of some rows.
func sumUpRows(rows []packageRow) packageRow {
	sum := packageRow{name: fmt.Sprintf("%d more (--all lists them)", len(rows))}
	for i := range rows[0].standings {
		worst := slices.MaxFunc(rows, func(a, b packageRow) int { return a.standings[i].compare(b.standings[i]) })
		sum.standings = append(sum.standings, worst.standings[i])
	}
	return sum
}

func modulesOf(p *survey.Package) (modules int) {
	for _, file := range p.Files {
		modules += file.Modules
	}
	return modules
}

// A standing is how a package does on one target.
type standing survey.Standing

// An urgency says how much a standing needs the reader's attention.
type urgency int

const (
	unjudged urgency = iota
	sound
	doubtful
	failing
)

func (s standing) urgency() urgency {
	switch {
	case s.Status == "":
		return unjudged
	case !s.Passes:
		return failing
	case s.HollowKernels == 0 && (s.Status == verdict.Native || s.Status == verdict.Compatible):
		return sound
	default:
		return doubtful
	}
}

func (s standing) compare(other standing) int { return cmp.Compare(s.urgency(), other.urgency()) }

func (s standing) cell() cell {
	word := cmp.Or(string(s.Status), "-")
	var details []string
	switch {
	case s.Status == verdict.Partial && s.Missing > 0:
		details = append(details, fmt.Sprintf("%d of %d", s.Missing, s.Modules))
	case s.Status == verdict.Partial && s.AbsentKernels > 0:
		details = append(details, text.Count(s.AbsentKernels, "kernel"))
	case s.Status.Loads() && s.HollowKernels > 0:
		word, details = hollow, append(details, text.Count(s.HollowKernels, "kernel"))
	case s.Status == verdict.JIT && s.PTXBytes > 0:
		details = append(details, text.Size(s.PTXBytes))
	}
	switch {
	case s.Status == "":
	case s.Passes && s.Known:
		details = append(details, "known")
	case !s.Passes && s.Status.Loads():
		details = append(details, "refused")
	case s.Passes && !s.Status.Loads():
		details = append(details, "allowed")
	}
	return cell{withDetails(word, details), map[urgency]colour{sound: green, doubtful: yellow, failing: red}[s.urgency()]}
}
