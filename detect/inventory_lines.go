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
	tally
	hosts map[string]*host

	// loneWords are headings in a program's output, and unknown GPUs in a list of names.
	loneWords     []inventoryLine
	isFromProgram bool
}

// A host holds what its earlier lines said. pdsh interleaves the lines of many.
type host struct {
	banner report // the drivers that head nvidia-smi's table
	header csvHeader
}

type inventoryLine struct {
	text  string // without the host's prefix
	where string
	host  *host
}

type linePatterns struct{ prompt, hostPrefix, hostName, decoration *regexp.Regexp }

var patterns = sync.OnceValue(func() linePatterns {
	anyOf := func(choices ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(choices, "|")) }
	return linePatterns{
		prompt: anyOf(
			`^(\(\S+\) )?(\S*[$#%>❯]|\[?[\w.-]+@[\w.-]+[^$#%>|,]*[$#%>]|PS [^>]*>)(\s|$)`,
			`^[A-Z]:\\[^>]*>`, `^(#|➜)`,
			`\b(nvidia-smi(\.exe)?|sinfo|kubectl)( +-| +get | *$)`),
		hostPrefix: anyOf(`^([\w.,\[\]-]+):(\s+|$)`),
		hostName:   anyOf(`^[\w.,\[\]-]+$`),
		decoration: anyOf(
			`^[^\pL\d]*$`, "^```", `^sep=.$`, // rules, Markdown and spreadsheets
			`^[=*-]{2,}>? *[\w.-]+ *<?[=*-]*$`,       // a heading that names a host
			`^\w{3} \w{3} +\d+ \d+:\d+:\d+ .*\d{4}$`, // the date above a table
			`^\S+ \| (CHANGED|SUCCESS) \| rc=0 >>$`,  // Ansible
			`^\[\d+\] [\d:]+ \[SUCCESS\] `,           // pssh
			`Permanently added|^Connection to \S+ closed\.$|infoROM is corrupted`),
	}
})

func newInventoryReader() *inventoryReader {
	return &inventoryReader{
		tally: tally{gpuIndex: map[gpuKind]int{}, lookups: map[string]lookup{}},
		hosts: map[string]*host{},
	}
}

func (r *inventoryReader) read(text string) error {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ", "\ufeff", "", "…", "...").Replace(text)
	for number := 1; text != ""; {
		line, rest, _ := strings.Cut(text, "\n")
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "{") {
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
	if !r.isFromProgram {
		for _, line := range r.loneWords {
			r.add(line.where, report{name: line.text})
		}
	}
	return nil
}

func (r *inventoryReader) readLine(text string, number int) {
	if text == "" || patterns().prompt.MatchString(text) {
		return
	}
	line := r.cutHost(text, number)
	switch {
	case patterns().decoration.MatchString(line.text), r.readTable(line), r.readListed(line), r.readSlurm(line):
	case line.host.readHeader(line.text), r.readUnderHeader(line), r.readArchList(line), r.readWithoutHeader(line):
	case patterns().hostName.MatchString(line.text):
		r.loneWords = append(r.loneWords, line)
	default:
		r.addUnread(line)
	}
}

// cutHost takes off the "host: " that pdsh, clush and srun put before each line.
func (r *inventoryReader) cutHost(text string, number int) inventoryLine {
	line, name := inventoryLine{text: text, where: fmt.Sprint("line ", number)}, ""
	if match := patterns().hostPrefix.FindStringSubmatch(text); match != nil {
		name, line.text = match[1], text[len(match[0]):]
		line.where += " (" + name + ")"
	}
	if r.hosts[name] == nil {
		r.hosts[name] = &host{}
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
		r.unread.add(where, err.Error(), "import the output of `"+smiQuery+"` from there")
	}
	return driver
}

func isAbsent(value string) bool {
	value = strings.ToLower(strings.Trim(value, "[]"))
	return value == "" || value == "n/a" || value == "not supported"
}
