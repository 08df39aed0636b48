package config

import (
	"fmt"
	"slices"

	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
)

// A section is a kind of table, with the keys that it takes.
type section struct {
	name   string
	listed bool
	keys   []string
}

// sections is the schema. The top level comes first.
func sections() []section {
	return []section{
		{"", false, []string{"driver", "cuda", "os", "processor", "via"}},
		{"target", true, []string{"gpu", "name", "arch", "driver", "cuda", "os", "processor", "via"}},
		{"build", false, []string{"local", "ptx", "optimize", "caller_archs", "toolkit", "launcher", "cache", "cores", "memory"}},
		{"verify", false, []string{"jit", "load", "unchecked", "empty_kernels", "allow_partial", "container_mode"}},
		{"rule", true, []string{"files", "kernels", "packages", "binaries", "targets", "ptx", "caller_archs"}},
		{"kernel", true, []string{"sources", "package", "output", "flags", "libs", "rdc", "syso", "tags"}},
	}
}

func findSection(name string) (section, bool) {
	all := sections()
	i := slices.IndexFunc(all, func(s section) bool { return s.name == name })
	return all[max(i, 0)], i >= 0
}

func (s section) String() string {
	switch {
	case s.name == "":
		return "the top level"
	case s.listed:
		return "[[" + s.name + "]]"
	default:
		return "[" + s.name + "]"
	}
}

func tableHeaders() string { return text.Or(sections()[1:]) }

// nearestTable returns the kind of table that name may be a slip for.
func nearestTable(name string) (section, bool) {
	names := lists.Map(sections()[1:], func(s section) string { return s.name })
	if near := text.Nearest(name, names); len(near) > 0 {
		return findSection(near[0])
	}
	return section{}, false
}

// checkKeys reports the first table or key that the schema lacks.
func (d *document) checkKeys() error {
	for _, f := range d.top.fields {
		if err := d.checkTopKey(f); err != nil {
			return err
		}
	}
	for _, t := range d.tables {
		s, err := d.sectionOf(t)
		if err != nil {
			return err
		}
		for _, f := range t.fields {
			if !slices.Contains(s.keys, f.key) {
				return s.unknownKey(f)
			}
		}
	}
	return nil
}

// checkTopKey allows the keys of the top level, and a key that holds inline tables.
func (d *document) checkTopKey(f field) error {
	top := sections()[0]
	holds, isTable := findSection(f.key)
	list, isList := f.value.([]any)
	isPlain := func(element any) bool { _, ok := element.(map[string]any); return !ok }
	switch {
	case slices.Contains(top.keys, f.key):
		return nil
	case !isTable || f.key == "":
		return top.unknownKey(f)
	case isList && slices.ContainsFunc(list, isPlain) || !isList && len(d.named(f.key)) == 0:
		return f.at.mistake(fmt.Sprintf("%s is a table, not a value", f.key), holds.howToWrite())
	}
	return nil
}

func (s section) howToWrite() string {
	return fmt.Sprintf("write %s on a line of its own, and below it a key such as %s", s, s.keys[0])
}

func (d *document) sectionOf(t *table) (section, error) {
	s, known := findSection(t.name)
	switch {
	case !known || t.name == "":
		fix := "the tables are " + tableHeaders()
		if near, ok := nearestTable(t.name); ok {
			fix = fmt.Sprintf("did you mean %s?", near)
		}
		return s, t.at.mistake(fmt.Sprintf("unknown table %q", t.name), fix)
	case s.listed && !t.listed:
		return s, t.at.mistake(fmt.Sprintf("[%s] needs two brackets, since a file may have several", t.name), fmt.Sprint("write ", s))
	case !s.listed && t.listed:
		return s, t.at.mistake(fmt.Sprintf("[[%s]] takes one bracket, since a file has only one", t.name), fmt.Sprint("write ", s))
	case !s.listed && d.named(t.name)[0] != t:
		return s, t.at.mistake(fmt.Sprintf("%s already begins on line %d", s, d.named(t.name)[0].at.Line), "merge the two")
	}
	return s, nil
}

func (s section) unknownKey(f field) error {
	cause := fmt.Sprintf("unknown key %q in %s", f.key, s)
	if s.name == "" {
		cause = fmt.Sprintf("unknown key %q at %s", f.key, s)
	}
	if near, ok := nearestTable(f.key); ok && s.name == "" {
		return f.at.mistake(cause, near.howToWrite())
	}
	if home := homeOf(f.key); home != "" {
		return f.at.mistake(cause, "move it "+home)
	}
	if near := text.Nearest(f.key, s.keys); len(near) > 0 {
		return f.at.mistake(cause, fmt.Sprintf("did you mean %q?", near[0]))
	}
	var everyKey []string
	for _, other := range sections() {
		everyKey = append(everyKey, other.keys...)
	}
	if near := text.Nearest(f.key, everyKey); len(near) > 0 {
		return f.at.mistake(cause, fmt.Sprintf("did you mean %q? It goes %s", near[0], homeOf(near[0])))
	}
	return f.at.mistake(cause, "remove it, or use "+text.Or(s.keys))
}

// homeOf says where a key belongs, or returns "" for an unknown one.
func homeOf(key string) string {
	var homes []string
	for _, s := range sections() {
		switch {
		case !slices.Contains(s.keys, key):
		case s.name == "":
			homes = append(homes, "above the first table")
		default:
			homes = append(homes, "under "+s.String())
		}
	}
	return text.Or(homes)
}
