package doctor

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// A level says how much a finding matters.
type level string

// Only an error fails an examination.
const (
	levelOK      level = "ok"
	levelNote    level = "note"
	levelWarning level = "warning"
	levelError   level = "error"
)

// A Finding is one thing that a check saw. Every level but "ok" has a fix.
type Finding struct {
	Check   string `json:"check"`
	Level   level  `json:"level"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`

	// causes are the CUDA errors that programs get because of it.
	causes []gencode.Code
}

func (f Finding) causing(codes ...gencode.Code) Finding {
	f.causes = codes
	return f
}

// A topic names the subject of findings.
type topic string

func (c topic) ok(message string) Finding { return c.found(levelOK, message, "") }

func (c topic) found(level level, message, fix string) Finding {
	return Finding{Check: string(c), Level: level, Message: message, Fix: fix}
}

// failed turns one of gogpu's errors into a finding, keeping its own fix if it has one.
func (c topic) failed(level level, err error, otherFix string) Finding {
	p := problem.Of(err)
	message := strings.Join(append([]string{p.What}, p.Why...), "\n")
	return c.found(level, strings.ReplaceAll(message, "\n  ", "\n"), cmp.Or(strings.Join(p.Fixes, "; or "), otherFix))
}

// A Report is the result of [Examine].
type Report []Finding

// OK reports whether no finding is an error.
func (r Report) OK() bool {
	return !slices.ContainsFunc(r, func(f Finding) bool { return f.Level == levelError })
}

// WriteText prints the findings for people.
func (r Report) WriteText(w io.Writer) error {
	const indent = "\n         "
	var out strings.Builder
	for _, finding := range r {
		fmt.Fprintf(&out, "%-8s %s: %s", finding.Level, finding.Check, strings.ReplaceAll(finding.Message, "\n", indent))
		if finding.Fix != "" {
			out.WriteString(indent + "fix: " + finding.Fix)
		}
		out.WriteString("\n")
	}
	return writeText(w, out.String())
}

// WriteJSON prints the findings for programs.
func (r Report) WriteJSON(w io.Writer) error {
	return text.WriteJSON(w, struct {
		Schema   int       `json:"schema"`
		OK       bool      `json:"ok"`
		Findings []Finding `json:"findings"`
	}{schema, r.OK(), r})
}

const schema = 1

func writeText(w io.Writer, lines string) error {
	_, err := io.WriteString(w, text.PrintableLines(lines))
	return err
}
