package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gofrs/flock"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/text/charset"
)

// An Editor changes the text of a gpu.toml and leaves the rest as it was typed.
// After a change that would make the file invalid, it ignores further ones, and
// [Edit] returns the error.
type Editor struct {
	source  string
	config  *Config
	doc     *document
	comment string // goes above the next addition
	err     error
}

// Edit lets change edit the file at path, which need not exist, and saves the
// result whole or not at all.
func Edit(path string, change func(*Editor) error) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	// The folder is locked because saving replaces the file. Where folders
	// cannot be locked, save still notices another writer.
	physical, _ := filepath.EvalSymlinks(path)
	lock := flock.New(filepath.Dir(cmp.Or(physical, path)), flock.SetFlag(os.O_RDONLY))
	if lock.Lock() == nil {
		defer lock.Close()
	}
	content, err := readFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	original := charset.Decode(content)
	var editor Editor
	if err := editor.load(path, original); err != nil {
		return err
	}
	if err := cmp.Or(change(&editor), editor.err); err != nil || editor.source == original {
		return err
	}
	return save(path, content, editor.source)
}

func save(path string, old []byte, source string) error {
	const replacement, byteOrderMark = "\ufffd", "\ufeff"
	if strings.Contains(source, replacement) && !bytes.Contains(old, []byte(replacement)) {
		return problem.New("%s is not UTF-8, and editing it would damage its comments", fsutil.Short(path)).
			Fix("save it as UTF-8")
	}
	if now, _ := os.ReadFile(path); !bytes.Equal(now, old) {
		return problem.New("%s changed while gogpu was editing it", fsutil.Short(path)).Fix("run the command again")
	}
	// Replacing a file needs only its folder to be writable.
	if info, err := os.Stat(path); err == nil && info.Mode()&0o222 == 0 {
		return problem.New("cannot write %s: it is read-only", fsutil.Short(path)).
			Fix("make it writable, as with chmod u+w")
	}
	if bytes.HasPrefix(old, []byte(byteOrderMark)) {
		source = byteOrderMark + source
	}
	return fsutil.WriteFile(path, []byte(source))
}

// Config returns the file as edited so far.
func (e *Editor) Config() *Config { return e.config }

// IsEmpty reports whether the file has no text yet.
func (e *Editor) IsEmpty() bool { return strings.TrimSpace(e.source) == "" }

// Append adds TOML text at the end, after a blank line.
func (e *Editor) Append(lines string) { e.insertBlock(len(e.source), lines) }

// Comment puts a remark above the next table or driver that is added.
func (e *Editor) Comment(remark string) { e.comment = "# " + text.Printable(remark) + "\n" }

// AddTarget adds a [[target]], without the keys that the top level already gives it.
func (e *Editor) AddTarget(target gencode.Target) { e.addTable("target", e.config.targetPairs(target)) }

// AddKernel adds a [[kernel]].
func (e *Editor) AddKernel(kernel Kernel) { e.addTable("kernel", kernelPairs(kernel)) }

// AddDriver adds the top-level driver, which the file must lack.
func (e *Editor) AddDriver(driver gencode.Driver) {
	lines := e.takeComment() + pair("driver", driver.String()) + "\n"
	offset := len(e.source)
	if opening := e.openingComments(); opening != e.source {
		// Above the first key or table, and above the comments that touch it.
		offset, lines = 0, lines+"\n"
		for _, blankLine := range []string{"\n\n", "\n\r\n"} {
			if i := strings.LastIndex(opening, blankLine); i >= 0 {
				offset = i + len(blankLine)
			}
		}
	}
	e.insertBlock(offset, lines)
}

// openingComments returns the text before the first key or table. A table that is commented
// out counts, because it would take over any key below it once the user uncomments it.
func (e *Editor) openingComments() string {
	opening := e.source
	if tokens := tokenize(e.source); len(tokens) > 0 {
		opening = e.source[:tokens[0].offset]
	}
	commentedHeader := regexp.MustCompile(`(?m)^[ \t]*#[# \t]*\[+[ \w]+\]+\s*(#|$)`)
	return commentedHeader.Split(opening, 2)[0]
}

func (e *Editor) takeComment() (comment string) {
	comment, e.comment = e.comment, ""
	return comment
}

// SetTargetDriver gives the declared target with this index the driver of target.
func (e *Editor) SetTargetDriver(index int, target gencode.Target) {
	if !target.DriverCUDA().IsZero() {
		e.setTargetKey(index, driverPair(target), "driver", "cuda")
	}
}

// SetTargetProcessor gives the declared target with this index a processor.
func (e *Editor) SetTargetProcessor(index int, processor gencode.Processor) {
	e.setTargetKey(index, pair("processor", processor), "processor")
}

// setTargetKey writes a pair in place of one of some keys, or else at the end of the table.
func (e *Editor) setTargetKey(index int, line string, keys ...string) {
	if e.err != nil {
		return
	}
	t := e.doc.named("target")[index]
	for _, key := range keys {
		if f, ok := t.field(key); ok {
			e.replace(f.keyOffset, f.end(), line)
			return
		}
	}
	last := t.fields[len(t.fields)-1]
	if t.inline {
		e.replace(last.end(), last.end(), ", "+line)
		return
	}
	indent := e.source[e.lineStart(last.keyOffset):last.keyOffset]
	end := e.lineEnd(last.end())
	e.replace(end, end, "\n"+indent+line)
}

// addTable adds a table after the last of its kind, in the same style.
func (e *Editor) addTable(name string, pairs []string) {
	comment := e.takeComment()
	if list, ok := e.doc.top.field(name); ok {
		e.addInline(list, "{ "+strings.Join(pairs, ", ")+" }")
		return
	}
	offset := len(e.source)
	if others := e.doc.named(name); len(others) > 0 {
		fields := others[len(others)-1].fields
		end := e.lineEnd(fields[len(fields)-1].end())
		// Without a blank line, the comment that follows may belong to that table.
		if rest := strings.ReplaceAll(e.source[end:], "\r", ""); strings.HasPrefix(rest, "\n\n") {
			offset = e.nextLine(end)
		}
	}
	e.insertBlock(offset, comment+"[["+name+"]]\n"+strings.Join(pairs, "\n")+"\n")
}

func (e *Editor) addInline(list field, element string) {
	last := list.tokens[len(list.tokens)-2]
	switch last.text {
	case "[":
	case ",":
		element = " " + element + ","
	default:
		element = ", " + element
	}
	e.replace(last.end(), last.end(), element)
}

func (e *Editor) insertBlock(offset int, lines string) {
	before := strings.ReplaceAll(e.source[:offset], "\r", "")
	switch {
	case before == "" || strings.HasSuffix(before, "\n\n"):
	case strings.HasSuffix(before, "\n"):
		lines = "\n" + lines
	default:
		lines = "\n\n" + lines
	}
	e.replace(offset, offset, lines)
}

// lineEnd returns the offset of the line break at or after offset.
func (e *Editor) lineEnd(offset int) int {
	if length := strings.IndexAny(e.source[offset:], "\r\n"); length >= 0 {
		return offset + length
	}
	return len(e.source)
}

func (e *Editor) replace(start, end int, with string) {
	if e.err != nil {
		return
	}
	if strings.Contains(e.source, "\r\n") {
		with = strings.ReplaceAll(with, "\n", "\r\n")
	}
	if err := e.load(e.config.Path, e.source[:start]+with+e.source[end:]); err != nil {
		e.err = fmt.Errorf("%s is left as it was, since the change would make it invalid\n  %w", fsutil.Short(e.config.Path), err)
	}
}

// load takes source as the file's text, if it is valid.
func (e *Editor) load(path, source string) error {
	doc, err := parseDocument(path, source)
	if err != nil {
		return err
	}
	config, err := doc.config()
	if err == nil {
		e.source, e.config, e.doc = source, config, doc
	}
	return err
}
