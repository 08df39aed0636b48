package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/gogpu/gogpu/internal/lists"
)

// A document is a TOML file as flat tables, in the order of the file. Headers,
// inline tables and dotted keys all come to the same.
type document struct {
	top    *table
	tables []*table
}

// A table is the top level, a [table], or one element of a [[table]].
type table struct {
	name   string // in lower case; "" for the top level
	at     Position
	listed bool // an element of a list of tables
	inline bool
	fields []field
}

// A field is a key with its value.
type field struct {
	key    string // in lower case
	at     Position
	value  any     // as the TOML library decodes it
	tokens []token // of the value

	keyOffset int
}

func (f field) end() int { return f.tokens[len(f.tokens)-1].end() }

func (t *table) field(key string) (field, bool) {
	i := slices.IndexFunc(t.fields, func(f field) bool { return f.key == key })
	if i < 0 {
		return field{}, false
	}
	return t.fields[i], true
}

func (d *document) named(name string) []*table {
	return lists.Filter(d.tables, func(t *table) bool { return t.name == name })
}

// A layout pairs the library's keys with tokens: it lists one key for each
// header and each equals sign, in the order of the file.
type layout struct {
	document
	path   string
	values map[string]any
	keys   []toml.Key
	opened map[string][]*table // by name as typed
}

func parseDocument(path, source string) (*document, error) {
	l := layout{path: path, opened: map[string][]*table{}}
	meta, err := toml.Decode(source, &l.values)
	if err != nil {
		return nil, syntaxError(path, source, err)
	}
	l.keys, l.top = meta.Keys(), &table{at: Position{File: path, Line: 1}}
	return &l.document, l.walk(tokenize(source), "")
}

// walk lays out a whole file, or the value of the top-level key named inline.
func (l *layout) walk(tokens []token, inline string) (err error) {
	for i := 0; i < len(tokens) && err == nil; i++ {
		switch t := tokens[i]; {
		case t.text == "[" && inline == "":
			err = l.header(t)
			i += len(span(tokens[i:])) - 1
		case t.text == "{":
			l.open(inline, Position{File: l.path, Line: t.line}).inline = true
		case t.text == "=":
			value := span(tokens[i+1:])
			err = l.assignment(tokens[i-1], value)
			i += len(value)
		}
	}
	return err
}

func (l *layout) nextKey() toml.Key {
	key := l.keys[0]
	l.keys = l.keys[1:]
	return key
}

func (l *layout) header(first token) error {
	key, at := l.nextKey(), Position{File: l.path, Line: first.line}
	if len(key) > 1 {
		return nestedTable(key, at)
	}
	l.open(key[0], at)
	return nil
}

func (l *layout) open(name string, at Position) *table {
	_, single := l.values[name].(map[string]any)
	opened := &table{name: strings.ToLower(name), at: at, listed: !single}
	l.tables, l.opened[name] = append(l.tables, opened), append(l.opened[name], opened)
	return opened
}

func (l *layout) assignment(name token, value []token) error {
	key, at := l.nextKey(), Position{File: l.path, Line: value[0].line}
	hasTables := slices.ContainsFunc(value, func(t token) bool { return t.text == "{" })
	switch {
	case len(key) > 2 || key[0] == "" || len(key) == 2 && hasTables:
		return nestedTable(key, at)
	case len(key) == 2:
		if len(l.opened[key[0]]) == 0 {
			l.open(key[0], at) // by a dotted key
		}
		index := len(l.opened[key[0]]) - 1
		return l.opened[key[0]][index].add(field{key[1], at, element(l.values[key[0]], index)[key[1]], value, name.offset})
	}
	if err := l.top.add(field{key[0], at, l.values[key[0]], value, name.offset}); err != nil || !hasTables {
		return err
	}
	return l.walk(value, key[0])
}

func (t *table) add(f field) error {
	f.key = strings.ToLower(f.key)
	if first, ok := t.field(f.key); ok {
		return f.at.mistake(fmt.Sprintf("%s is already set on line %d", f.key, first.at.Line), "keep one of the two")
	}
	t.fields = append(t.fields, f)
	return nil
}

// element returns a decoded table, or one of a list of tables.
func element(value any, index int) map[string]any {
	switch list := value.(type) {
	case []map[string]any:
		return list[index]
	case []any:
		value = list[min(index, len(list)-1)]
	}
	fields, _ := value.(map[string]any)
	return fields
}

func nestedTable(key toml.Key, at Position) error {
	return at.mistake(fmt.Sprintf("unknown table %q: gpu.toml has no tables inside tables", key.String()),
		"write plain keys under "+tableHeaders())
}
