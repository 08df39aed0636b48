package report

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/launch"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A page lays out an inspection as plain text, or as Markdown for release notes.
type page struct {
	out        io.Writer
	isMarkdown bool
	hasBegun   bool
}

// begin starts the part about one file or collection. Markdown has no use for the details.
func (p *page) begin(name, details string) {
	if p.hasBegun {
		fmt.Fprintln(p.out)
	}
	if p.hasBegun = true; p.isMarkdown {
		fmt.Fprintf(p.out, "### %s\n", markdown(name))
	} else {
		printLine(p.out, "%s: %s", name, details)
	}
}

func (p *page) table(rows [][]cell) {
	fmt.Fprintln(p.out)
	if p.isMarkdown {
		printMarkdownTable(p.out, rows)
		return
	}
	for i := range rows[0] {
		rows[0][i].text = strings.ToUpper(rows[0][i].text)
	}
	printTable(p.out, rows)
}

func (p *page) remarks(indent string, lines []string) {
	for _, line := range lines {
		if p.isMarkdown {
			fmt.Fprintf(p.out, "\n%s\n", markdown(line))
		} else {
			printLine(p.out, "%s%s", indent, line)
		}
	}
}

func (p *page) file(inspection *survey.Inspection) {
	p.begin(inspection.Name(), contents(inspection))
	if !p.isMarkdown {
		p.table(shareRows(inspection))
	}
	p.table(generationRows(inspection))
	p.remarks("  ", caveats(inspection))
	title, kernels := "Kernels", inspection.Kernels
	if inspection.Launches != nil {
		p.launches(inspection.Launches)
		loaded := lists.Map(inspection.Launches.Kernels, func(kernel launch.Kernel) string { return kernel.Name })
		title, kernels = "Kernels that no target loads", lists.Without(kernels, loaded)
	}
	heading, item := "\n  "+strings.ToUpper(title), func(kernel string) string { return text.PrintableLine("  " + kernel) }
	if p.isMarkdown {
		heading, item = "\n"+title+":\n", func(kernel string) string { return "- " + markdown(kernel) }
	}
	if len(kernels) > 0 {
		fmt.Fprintln(p.out, heading)
	}
	for _, kernel := range kernels {
		fmt.Fprintln(p.out, item(kernel))
	}
}

func printMarkdownTable(out io.Writer, rows [][]cell) {
	for i, row := range rows {
		for _, c := range row {
			fmt.Fprintf(out, "| %s ", markdown(c.text))
		}
		fmt.Fprintln(out, "|")
		if i == 0 {
			fmt.Fprintln(out, strings.Repeat("|---", len(row))+"|")
		}
	}
}

// markdown escapes what could be taken for markup. An underscore inside a word is none.
func markdown(s string) string {
	s = text.PrintableLine(s)
	var out strings.Builder
	for i, r := range s {
		inWord := i > 0 && isAlphanumeric(s[i-1]) && i+1 < len(s) && isAlphanumeric(s[i+1])
		mayEmphasise := r == '_' && !inWord
		if mayEmphasise || strings.ContainsRune("\\`*[]<>|&~$#", r) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}

func isAlphanumeric(b byte) bool {
	return b < utf8.RuneSelf && unicode.In(rune(b), unicode.Letter, unicode.Digit)
}

func contents(inspection *survey.Inspection) string {
	words := fmt.Sprintf("%s, %s", inspection.Format, text.Count(inspection.Modules, "module"))
	if !inspection.Runtime.IsZero() {
		words += fmt.Sprintf(", CUDA %d runtime", inspection.Runtime.Major)
	}
	return words
}

func caveats(inspection *survey.Inspection) []string {
	var lines []string
	if len(inspection.Unknown) > 0 {
		lines = append(lines, "Entries that this gogpu cannot read: "+strings.Join(inspection.Unknown, ", "))
	}
	if len(inspection.Libraries) > 0 {
		lines = append(lines, "CUDA libraries that it needs, not checked: "+strings.Join(inspection.Libraries, ", "))
	}
	return lines
}

func shareRows(inspection *survey.Inspection) [][]cell {
	rows := [][]cell{cells("IMAGE", "KIND", "COUNT", "SIZE", "UNPACKED", "COMPRESSION")}
	for _, share := range inspection.Shares {
		kind := strings.TrimSpace(kindName(share.Image.Kind) + " " + versionText(share.ISA))
		rows = append(rows, cells(share.Image.String(), kind, strconv.Itoa(share.Count),
			text.Size(share.Bytes), text.Size(share.UnpackedBytes), listOrDash(compressionNames(share))))
	}
	return rows
}

func kindName(kind gencode.Kind) string {
	return map[gencode.Kind]string{gencode.SASS: "SASS", gencode.PTX: "PTX", gencode.LTO: "LTO-IR"}[kind]
}

func compressionNames(share survey.Share) []string {
	return lists.Map(share.Compressions, func(c gencode.Compression) string { return string(c) })
}

func generationRows(inspection *survey.Inspection) [][]cell {
	driver := "Oldest driver"
	if inspection.OS == gencode.Windows {
		driver = "Oldest Windows driver"
	}
	rows := [][]cell{cells("Generation", "Capability", "GPUs", "Runs", driver)}
	for _, reach := range inspection.Reach {
		var details []string
		if reach.Status == verdict.Partial && reach.Loading < inspection.Modules {
			details = append(details, fmt.Sprintf("%d of %d modules", reach.Loading, inspection.Modules))
		}
		rows = append(rows, reachCells(reach, details...))
	}
	return rows
}

// reachCells adds the details to the word for the status.
func reachCells(reach survey.Reach, details ...string) []cell {
	word := cmp.Or(map[verdict.Status]string{verdict.Fails: "no", verdict.JIT: "JIT"}[reach.Status], string(reach.Status))
	if reach.Status == verdict.Partial && reach.Runs.Loads() {
		details = append(details, "allowed")
	}
	return append(cells(reach.Generation.Name, reach.Generation.Capability.String(), listOrDash(reach.Models())),
		cell{withDetails(word, details), colourOf(reach.Runs)}, cell{text: describeDriver(reach.Driver, reach.CUDA)})
}
