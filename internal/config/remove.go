package config

import (
	"slices"
	"strings"
)

// RemoveTarget takes out the declared target with this index, and the comments that touch its table.
func (e *Editor) RemoveTarget(index int) {
	if e.err != nil {
		return
	}
	t := e.doc.named("target")[index]
	tokens := tokenize(e.source)
	first := slices.IndexFunc(tokens, func(k token) bool { return k.offset == t.fields[0].keyOffset })
	end := t.fields[len(t.fields)-1].end()
	if t.inline {
		open := first - 1
		last := open + len(span(tokens[open:])) - 1
		if last+1 < len(tokens) && tokens[last+1].text == "," {
			last++
		}
		e.removeInline(tokens[open].offset, tokens[last].end())
		return
	}
	// The header is on the line of the last token before the first key. Dotted keys have none.
	start := e.lineStart(t.fields[0].keyOffset)
	if first > 0 && tokens[first-1].text == "]" && tokens[first-1].line == t.at.Line {
		start = e.lineStart(tokens[first-1].offset)
	}
	// Comments count as the table's only if a blank line parts them from what is above.
	above := start
	for above > 0 && strings.HasPrefix(e.lineAt(above-1), "#") {
		above = e.lineStart(above - 1)
	}
	if above > 0 && e.lineAt(above-1) == "" {
		start = above
	}
	end = e.nextLine(end)
	isBlankAbove := start == 0 || e.lineAt(start-1) == ""
	if isBlankAbove && end < len(e.source) && e.lineAt(end) == "" {
		end = e.nextLine(end)
	} else if isBlankAbove && start > 0 && end == len(e.source) {
		start = e.lineStart(start - 1)
	}
	e.replace(start, end, "")
}

// removeInline takes out an element of a list, with its line if no other element is on that.
func (e *Editor) removeInline(start, end int) {
	rest := strings.TrimLeft(e.source[end:e.lineEnd(end)], " \t")
	beginsLine := strings.TrimSpace(e.source[e.lineStart(start):start]) == ""
	endsLine := rest == "" || rest[0] == '#'
	if beginsLine && endsLine {
		e.replace(e.lineStart(start), e.nextLine(end), "")
		return
	}
	e.replace(start, e.lineEnd(end)-len(rest), "")
}

func (e *Editor) lineStart(offset int) int { return strings.LastIndexByte(e.source[:offset], '\n') + 1 }

func (e *Editor) nextLine(offset int) int {
	_, rest, _ := strings.Cut(e.source[offset:], "\n")
	return len(e.source) - len(rest)
}

// lineAt returns the line that holds offset, without the space around it.
func (e *Editor) lineAt(offset int) string {
	return strings.TrimSpace(e.source[e.lineStart(offset):e.nextLine(offset)])
}
