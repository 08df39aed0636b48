package detect

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/gogpu/gogpu/gencode"
)

// An inventoryReader tells each line's format from the line itself, since
// inventories are often several outputs pasted together.
type inventoryReader struct {
	collector
	hosts map[string]*host

	headings      []heading
	isFromProgram bool // as opposed to a typed list of names

	tables      []*smiTable
	longReports []*report
}

// A heading names the host whose output follows. In a typed list of names, such a line is an unknown GPU.
type heading struct {
	inventoryLine
	reportsBefore int
}

// A host holds what its earlier lines said. pdsh interleaves the lines of many.
type host struct {
	table  *smiTable // the latest
	header csvHeader
	report *report // nil unless one is open
}

type inventoryLine struct {
	text  string // without the host's prefix
	where string
	host  *host
}

type linePatterns struct{ colour, comment, command, prompt, hostPrefix, heading, decoration *regexp.Regexp }

var patterns = sync.OnceValue(func() linePatterns {
	anyOf := func(choices ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(choices, "|")) }
	return linePatterns{
		colour:  anyOf(`\x1b\[[0-9;?]*[A-Za-z]`),
		comment: anyOf(`^(#+|//)(\s|$)`),
		command: anyOf(`\b(nvidia-smi(\.exe)?|sinfo|kubectl)( +-| +get | +describe | *$)`, `^(\S*deviceQuery(\.exe)?|python.*collect_env(\.py)?)$`),
		prompt: anyOf(
			`^(\(\S+\) )?(\S*[$#%>❯]|\[?[\w.-]+@[\w.-]+[^$#%>|,]*[$#%>]|PS [^>]*>)(\s|$)`,
			`^[A-Z]:\\[^>]*>`, `^➜`),
		hostPrefix: anyOf(
			`^([\w.,\[\]-]+):(?:\s+|$)`,
			`^([a-z][\w.-]*\d[\w.-]*)\s+((?:NVIDIA|Tesla|GeForce|Quadro|GPU) )`), // from a shell loop
		heading: anyOf(`^[\w.,\[\]-]+( \(\d+\))?$`, `^[=*-]{2,}>? *\w[\w./-]* *<?[=*-]*$`),
		decoration: anyOf(
			`^[^\pL\d]*$`, "^```", `^<.*>$`, `^sep=.$`, // rules, Markdown, its HTML, and spreadsheets
			`(?i)^set\s*\(\s*CMAKE_CUDA_ARCHITECTURES$`, // its list is on the next lines
			`^\w{3} \w{3} +\d+ \d+:\d+:\d+ .*\d{4}$`,    // the date above a table
			`^\S+ \| (CHANGED|SUCCESS) \| rc=0 >>$`,     // Ansible
			`^\[\d+\] [\d:]+ \[SUCCESS\] `,              // pssh
			`Permanently added|^Connection to \S+ closed\.$|infoROM is corrupted`),
	}
})

func newInventoryReader() *inventoryReader {
	return &inventoryReader{
		collector: collector{gpuIndex: map[gencode.Target]int{}, lookups: map[string]lookup{}},
		hosts:     map[string]*host{"": {table: &smiTable{}}},
	}
}

func (r *inventoryReader) read(text string) error {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ", "\ufeff", "", "…", "...").Replace(text)
	text = patterns().colour.ReplaceAllString(text, "")
	for number := 1; text != ""; {
		line, rest, _ := strings.Cut(text, "\n")
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "{") && !r.isAnnotation(line) {
			length, err := r.readKubernetes(text, number)
			if err != nil {
				return err
			}
			rest = text[length:]
		} else {
			r.readLine(line, number)
		}
		number += strings.Count(text[:len(text)-len(rest)], "\n")
		text = rest
	}
	r.finish()
	return nil
}

// finish settles what only the end of the input can tell.
func (r *inventoryReader) finish() {
	for _, open := range r.longReports {
		r.closeReport(open)
	}
	r.headings = append(r.headings, heading{reportsBefore: r.reports})
	for i, heading := range r.headings[:len(r.headings)-1] {
		switch {
		case !r.isFromProgram && !strings.ContainsAny(heading.text[:1], "=*-"):
			r.add(heading.where, gencode.Target{Name: heading.text})
		case heading.reportsBefore == r.headings[i+1].reportsBefore:
			r.addUnread(heading.inventoryLine) // a host that printed nothing, or one word such as "Killed"
		}
	}
	for _, table := range r.tables {
		if !table.hasRows {
			r.unread.add(table.where, "nvidia-smi's table lists no GPU", querySMI)
		}
	}
}

func (r *inventoryReader) readLine(text string, number int) {
	if text == "" {
		return
	}
	if isTyped(text) {
		if open := r.hosts[""].report; open != nil {
			open.isBehindPrompt = true
		}
		return
	}
	line := r.cutHost(text, number)
	// A report's "Key: value" looks like a host's prefix. It is one if that host has a report of its own.
	inReport := line
	kind, _ := openingOf(line.text)
	prefixMayBeKey := kind == "" || strings.HasPrefix(text, "Labels:") || r.isInNodeReport()
	if line.host.report == nil && prefixMayBeKey {
		inReport = inventoryLine{text, fmt.Sprint("line ", number), r.hosts[""]}
	}
	switch {
	case r.readReport(inReport):
	case patterns().decoration.MatchString(line.text), r.readTable(line), r.readListed(line), r.readSlurm(line):
	case line.host.readHeader(line.text), r.readUnderHeader(line), r.readArchList(line), r.readWithoutHeader(line):
	case line.text == text && patterns().heading.MatchString(text) && len(driverFields([]string{text})) == 0:
		r.headings = append(r.headings, heading{line, r.reports})
	default:
		r.addUnread(line)
	}
}

// isTyped reports a comment or a shell's command line. A GPU's name after what
// looks like a prompt is output, as in "gpu01> Tesla T4".
func isTyped(text string) bool {
	if strings.HasPrefix(text, "<") {
		return false // an element of XML ends as a prompt does
	}
	return patterns().comment.MatchString(text) || patterns().command.MatchString(text) ||
		patterns().prompt.MatchString(text) && !csvPatterns().brand.MatchString(text)
}

// cutHost takes off the "host: " that pdsh, clush and srun put before each line.
func (r *inventoryReader) cutHost(text string, number int) inventoryLine {
	line, name := inventoryLine{text: text, where: fmt.Sprint("line ", number)}, ""
	if match := patterns().hostPrefix.FindStringSubmatch(text); match != nil {
		name, line.text = match[1]+match[2], match[3]+text[len(match[0]):]
		line.where += " (" + name + ")"
	}
	if r.hosts[name] == nil {
		r.hosts[name] = &host{table: &smiTable{}}
	}
	line.host = r.hosts[name]
	return line
}

func (r *inventoryReader) addUnread(line inventoryLine) {
	const maxQuoted = 160
	r.unread.add(line.where, fmt.Sprintf("%.*q describes no GPU", maxQuoted, line.text),
		"if a host gave this in place of its GPUs, mend that host and import again; otherwise remove the line")
}

// parseReportedDriver reads a driver version. Tools write N/A where they have none.
func (r *inventoryReader) parseReportedDriver(where, text string) gencode.Driver {
	if isAbsent(text) {
		return gencode.Driver{}
	}
	driver, err := gencode.ParseDriver(text)
	if err != nil {
		r.unread.add(where, err.Error(), querySMI)
	}
	return driver
}

func isAbsent(value string) bool {
	value = strings.ToLower(strings.Trim(value, "[]"))
	return value == "" || value == "n/a" || value == "not supported"
}
