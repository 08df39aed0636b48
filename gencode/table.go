package gencode

import (
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/gogpu/gogpu/internal/lists"
)

// rows yields the cells of an embedded table, without comments and blank lines.
// A "-" cell is yielded empty.
func rows(table string) iter.Seq[[]string] { return rowsWith(table, "") }

// rowsWith is rows for the lines that hold a text.
func rowsWith(table, text string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for line := range strings.Lines(table) {
			line = strings.TrimRight(line, "\r\n")
			if line == "" || line[0] == '#' || !strings.Contains(line, text) {
				continue
			}
			cells := strings.Split(line, "\t")
			for i, cell := range cells {
				if cell == "-" {
					cells[i] = ""
				}
			}
			if !yield(cells) {
				return
			}
		}
	}
}

// parsedOnce returns a function that gives what parse makes of each row. The table is read at its first call.
func parsedOnce[T any](table string, parse func(row []string) T) func() []T {
	return sync.OnceValue(func() []T { return lists.Map(slices.Collect(rows(table)), parse) })
}

// cell parses one cell; an empty cell is the zero value. The tables are part
// of the program, so a bad cell is a programming error.
func cell[T any](text string, parse func(string) (T, error)) T {
	var value T
	if text == "" {
		return value
	}
	value, err := parse(text)
	if err != nil {
		panic("gencode: embedded table: " + err.Error())
	}
	return value
}
