package cmdline

import (
	"slices"
	"strings"
)

// With returns the line with more arguments after its own.
func (l Line) With(args ...string) Line {
	p := parser{dir: l.Dir}
	l.own.arguments = slices.Concat(l.own.arguments, p.parse(wordsOf(args), 0).arguments)
	return l
}

// Without returns the line without any use of the options.
func (l Line) Without(options ...Option) Line {
	return l.WithoutFunc(func(argument Argument) bool { return slices.Contains(options, argument.Option) })
}

// WithoutFunc returns the line without the arguments that drop picks.
func (l Line) WithoutFunc(drop func(Argument) bool) Line {
	l.before, l.own, l.after = l.before.without(drop), l.own.without(drop), l.after.without(drop)
	return l
}

// WithOnlyInputs returns the line without its other inputs.
func (l Line) WithOnlyInputs(kept ...string) Line {
	return l.WithoutFunc(func(argument Argument) bool {
		return argument.Option == Input && !slices.Contains(kept, argument.Value)
	})
}

func (s source) without(drop func(Argument) bool) source {
	kept := source{path: s.path, edited: s.edited}
	for _, argument := range s.arguments {
		if argument.Option != optionsFile && drop(argument) {
			kept.edited = true
			continue
		}
		argument.files = slices.Clone(argument.files)
		for i, file := range argument.files {
			argument.files[i] = file.without(drop)
			kept.edited = kept.edited || argument.files[i].edited
		}
		kept.arguments = append(kept.arguments, argument)
	}
	return kept
}

// WithInputReplaced returns the line with another file in an input's place,
// since the order of a link's inputs matters.
func (l Line) WithInputReplaced(input, replacement string) Line {
	for i, argument := range l.own.arguments {
		if argument.Option == Input && argument.Value == input {
			l.own.arguments = slices.Clone(l.own.arguments)
			l.own.arguments[i] = Argument{Value: replacement, words: wordsOf([]string{replacement})}
			return l
		}
	}
	l = l.WithoutFunc(func(argument Argument) bool { return argument.Option == Input && argument.Value == input })
	l.own.arguments = slices.Concat([]Argument{{Value: replacement, words: wordsOf([]string{replacement})}}, l.own.arguments)
	return l
}

// A Command is what to start nvcc with.
type Command struct {
	Args []string
	Env  []string // variables to override, as NAME=value
}

// Render turns the line into a command. The caller's options files are never
// changed: save stores an edited copy and returns its path.
func (l Line) Render(save func(content string) (path string, err error)) (Command, error) {
	var command Command
	var err error
	if command.Args, err = l.own.render(save, quoteCommas); err != nil {
		return Command{}, err
	}
	for i, variable := range []source{l.before, l.after} {
		if !variable.edited {
			continue
		}
		words, err := variable.render(save, quote)
		if err != nil {
			return Command{}, err
		}
		command.Env = append(command.Env, []string{prependVariable, appendVariable}[i]+"="+strings.Join(words, " "))
	}
	return command, nil
}

func quote(path string) string { return `"` + path + `"` }

// quoteCommas keeps a path on the command line from being read as a list.
func quoteCommas(path string) string {
	if strings.Contains(path, ",") {
		return quote(path)
	}
	return path
}

func (s source) render(save func(string) (string, error), quotePath func(string) string) ([]string, error) {
	var words []string
	for _, argument := range s.arguments {
		if !argument.hasEditedFile() {
			for _, word := range argument.words {
				words = append(words, word.raw)
			}
			continue
		}
		for _, file := range argument.files {
			path, err := file.saveIfEdited(save)
			if err != nil {
				return nil, err
			}
			words = append(words, "--options-file", quotePath(path))
		}
	}
	return words, nil
}

func (s source) saveIfEdited(save func(string) (string, error)) (string, error) {
	if !s.edited {
		return s.path, nil
	}
	words, err := s.render(save, quote)
	if err != nil {
		return "", err
	}
	return save(strings.Join(words, " ") + "\n")
}
