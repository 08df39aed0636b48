package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/text"
)

// Annotations prints a GitHub Actions annotation for each warning and failure.
func (s Style) Annotations(w io.Writer, report *survey.Report) {
	for _, warning := range report.Warnings {
		annotate(w, "warning", "", warning)
	}
	for _, result := range report.Files {
		for _, warning := range result.Warnings {
			annotate(w, "warning", result.Path, warning.String())
		}
		for _, p := range s.problems(result) {
			annotate(w, "error", result.Path, append([]string{p.What}, p.Details()...)...)
		}
	}
}

func annotate(w io.Writer, level, path string, lines ...string) {
	escapeData := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A").Replace
	properties := "title=gogpu verify"
	if path != "" {
		properties = "file=" + strings.NewReplacer(":", "%3A", ",", "%2C").Replace(escapeData(text.PrintableLine(path))) + "," + properties
	}
	message := lists.Map(lines, text.PrintableLine)
	fmt.Fprintf(w, "::%s %s::%s\n", level, properties, escapeData(strings.Join(message, "\n")))
}
