// Package report prints verdicts as text, JSON, Markdown and CI annotations.
package report

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
)

func printLine(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, text.PrintableLine(fmt.Sprintf(format, args...)))
}

// A colour is the parameter of an ANSI escape sequence.
type colour string

const (
	plain  colour = ""
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

// isTerminal reports whether w leads to a terminal that knows escape sequences.
func isTerminal(w io.Writer) bool {
	file, ok := w.(interface{ Fd() uintptr })
	return ok && os.Getenv("TERM") != "dumb" && term.IsTerminal(int(file.Fd()))
}

// A cell is a table entry.
type cell struct {
	text   string
	colour colour
}

func cells(texts ...string) []cell {
	return lists.Map(texts, func(s string) cell { return cell{text: s} })
}

// printTable aligns rows by hand, since text/tabwriter counts colour codes as width.
func printTable(w io.Writer, rows [][]cell) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i := range row {
			row[i].text = text.PrintableLine(row[i].text)
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i].text))
		}
	}
	coloured := os.Getenv("NO_COLOR") == "" && isTerminal(w)
	for _, row := range rows {
		var line strings.Builder
		for i, c := range row {
			padding := strings.Repeat(" ", widths[i]-utf8.RuneCountInString(c.text))
			if coloured && c.colour != plain {
				c.text = "\x1b[" + string(c.colour) + "m" + c.text + "\x1b[0m"
			}
			line.WriteString("  " + c.text + padding)
		}
		fmt.Fprintln(w, strings.TrimRight(line.String(), " "))
	}
}

// withDetails returns "word (a, b)", or the word alone.
func withDetails(word string, details []string) string {
	if len(details) == 0 {
		return word
	}
	return word + " (" + strings.Join(details, ", ") + ")"
}

// orEmpty keeps JSON lists from being null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
