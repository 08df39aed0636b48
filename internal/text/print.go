package text

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
)

// Printable escapes whatever a terminal would act on instead of showing.
func Printable(s string) string {
	var out strings.Builder
	for _, r := range s {
		if strconv.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// PrintableLine is Printable for a whole line, on which a CI runner may act too.
// Runners obey "::" at the start of a line, and "##[" or "##vso[" anywhere.
func PrintableLine(line string) string {
	line = strings.NewReplacer("##[", `##\x5b`, "##vso[", `##vso\x5b`).Replace(Printable(line))
	if strings.HasPrefix(strings.TrimSpace(line), "::") {
		return strings.Replace(line, ":", `\x3a`, 1)
	}
	return line
}

// PrintableLines is PrintableLine for a message of several lines.
func PrintableLines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = PrintableLine(line)
	}
	return strings.Join(lines, "\n")
}

// Say prints each message after "gogpu: ".
func Say(w io.Writer, messages ...string) { say(w, "", messages) }

// Note prints each message after "gogpu: note: ".
func Note(w io.Writer, messages ...string) { say(w, "note: ", messages) }

// Warn prints each message after "gogpu: warning: ".
func Warn(w io.Writer, messages ...string) { say(w, "warning: ", messages) }

// Verbose reports whether the user has asked for each decision to be explained.
func Verbose() bool {
	value := os.Getenv("GOGPU_VERBOSE")
	return value != "" && value != "0"
}

func say(w io.Writer, kind string, messages []string) {
	for _, message := range messages {
		fmt.Fprintln(w, "gogpu: "+kind+PrintableLines(message))
	}
}

// WriteJSON prints a document for programs.
func WriteJSON(w io.Writer, document any) error {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(document); err != nil {
		return err
	}
	// The same text to a JSON reader, and no command to a CI runner.
	_, err := w.Write(bytes.ReplaceAll(buffer.Bytes(), []byte("##"), []byte(`#\u0023`)))
	return err
}
