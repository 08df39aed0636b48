package steps

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"strings"

	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/text"
)

// One step of a dry run is no command: nvcc writes the dependency file itself.
// It lists the source, and then each file for which a preprocessor's output has
// a line marker with the line number 1:
//
//	# 1 "/usr/include/stdio.h" 1 3 4
//
// The flag 3 marks a system header. This file does the same, for the names
// whose escaping is known. Any other name leaves the compile to nvcc.

// checkRules returns an [Unrecognised] error if there is a dependency file whose wording is not known.
func checkRules(line cmdline.Line, listed listing) error {
	filter, source := listed.first(dependencyFilter), line.Value(cmdline.Input)
	if filter == nil {
		return nil
	}
	_, target := line.DependencyRule(source)
	hasPlainNames := isPlain(target, "") && isPlain(source, " ") && isPlain(filter.command, " ")
	hasOneKindOfRule := line.Has(cmdline.DepsWithCompile) != line.Has(cmdline.OwnDepsWithCompile)
	if !hasPlainNames || !hasOneKindOfRule || line.Has(cmdline.OutputDir) || len(line.Values(cmdline.DepTarget)) > 1 {
		return unrecognised("gogpu does not know how nvcc words this dependency file")
	}
	return nil
}

// writeRules makes the dependency file from the preprocessors' outputs.
func (r *run) writeRules(filter *step) error {
	source, wantsSystemHeaders := r.Line.Value(cmdline.Input), r.Line.Has(cmdline.DepsWithCompile)
	names := []string{source}
	for _, preprocessor := range filter.needs {
		output, err := os.Open(r.workspace.Path(preprocessor.value("-o")))
		if err != nil {
			return err
		}
		defer output.Close()
		err = scanMarkers(output, func(name string, isSystem bool) {
			if wantsSystemHeaders || !isSystem {
				names = append(names, name)
			}
		})
		if err != nil {
			return err
		}
	}
	names = text.Distinct(names)
	for i, name := range names {
		names[i] = strings.ReplaceAll(name, " ", `\ `)
	}
	_, target := r.Line.DependencyRule(source)
	rules := target + " : " + strings.Join(names, " \\\n    ") + "\n"
	if r.Line.Has(cmdline.DepPhonies) && len(names) > 1 {
		rules += "\n" + strings.Join(names[1:], ":\n\n") + ":\n"
	}
	return os.WriteFile(r.Line.Resolve(filter.command), []byte(rules), 0o666)
}

// scanMarkers reports the files that a preprocessor's output names.
func scanMarkers(preprocessed io.Reader, report func(name string, isSystem bool)) error {
	lines := bufio.NewScanner(preprocessed)
	lines.Buffer(make([]byte, 64<<10), 1<<30)
	for lines.Scan() {
		directive, ok := bytes.CutPrefix(bytes.TrimLeft(lines.Bytes(), " \t\v\f\r"), []byte("#"))
		if !ok {
			continue
		}
		// A raw string can hold any text, so only what cannot be a marker for line 1 is skipped.
		afterOne, startsWithOne := bytes.CutPrefix(bytes.TrimLeft(directive, " \t"), []byte("1"))
		hasMoreDigits := len(afterOne) > 0 && afterOne[0] >= '0' && afterOne[0] <= '9'
		if !startsWithOne || hasMoreDigits {
			continue
		}
		rest, isMarker := strings.CutPrefix(string(directive), ` 1 "`)
		name, flags, closed := strings.Cut(rest, `"`)
		switch {
		case isMarker && (name == "<built-in>" || name == "<command-line>" || strings.HasSuffix(name, "/")):
			// These are no files. A name that ends in a slash is the working folder, which GCC gives under -g.
		case isMarker && closed && isPlain(name, " =,~") && strings.Trim(flags, " 1234") == "":
			report(name, strings.Contains(flags, "3"))
		default:
			return unrecognised("gogpu does not know what nvcc makes of the line %.200q", lines.Bytes())
		}
	}
	return lines.Err()
}
