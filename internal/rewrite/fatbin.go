package rewrite

import "github.com/gogpu/gogpu/internal/fatbin"

// Fatbin returns a module of the given entries, each with its header.
func Fatbin(entries ...Content) Content {
	body := Join(entries...)
	return Join(Bytes(fatbin.Header(body.Size())), body)
}

// A Container is a file whose modules can be replaced. They are numbered as when it was opened.
type Container interface {
	// Pinned says why a module must stay as it is, or returns "".
	Pinned(module int) string

	// Replace returns the file with new content for some modules that are not pinned.
	// The error says what in the file's structure is in the way.
	Replace(modules map[int]Content) (Content, error)
}

// A bare file is fatbins and nothing else.
type bare struct {
	input   Content
	modules []Span
}

// OpenFatbins opens a .fatbin file, whose modules lie at the given offsets.
func OpenFatbins(input Content, modules []Span) Container { return bare{input, modules} }

func (bare) Pinned(int) string { return "" }

func (b bare) Replace(modules map[int]Content) (Content, error) {
	var edits []edit
	for i, content := range modules {
		edits = append(edits, edit{b.modules[i], content})
	}
	return apply(b.input, edits)
}
