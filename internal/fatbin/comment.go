package fatbin

import (
	"debug/elf"
	"slices"
	"strings"
)

// Compilers sign an ELF object with strings in its .comment section. Linkers gather
// those from all their inputs, strip keeps them, and nothing loads them.

const commentSection = ".comment"

// Comments returns those strings. A file that is not ELF, or is damaged, has none.
func (h *Host) Comments() []string {
	comments, _ := examine(h.content, parseELF, func(f *elfFile) []string {
		return strings.Split(string(f.data(f.named(commentSection))), "\x00")
	})
	return comments
}

// WithComments returns an ELF object with more comments, or nil if the content is
// no such object or has no section for them. The section moves to the end, and nothing else moves.
func WithComments(object []byte, comments []string) []byte {
	f, err := parseELF(region{}.holding(object))
	if err != nil || f.kind != elf.ET_REL {
		return nil
	}
	index := slices.IndexFunc(f.sections, func(s elfSection) bool { return s.name == commentSection && f.stores(s) })
	if index < 0 {
		return nil
	}
	old := f.sections[index]
	result := slices.Concat(object, object[old.offset:old.offset+old.size], []byte(strings.Join(comments, "\x00")+"\x00"))
	header := result[le.Uint64(object[40:])+uint64(index)*elfSectionSize:]
	le.PutUint64(header[24:], uint64(len(object)))
	le.PutUint64(header[32:], uint64(len(result)-len(object)))
	return result
}
