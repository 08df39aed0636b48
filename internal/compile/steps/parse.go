package steps

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/gogpu/gogpu/internal/compile/action"
	"github.com/gogpu/gogpu/internal/lists"
)

// dependencyFilter stands for the one step that is no program: see rules.go.
const dependencyFilter action.Tool = "dependency filter"

// A step is one command of a dry run.
type step struct {
	tool action.Tool

	// command is for /bin/sh, as nvcc would pass it. Of the dependency filter, it is the file to write.
	command string
	words   []string

	// args are the words with the program's path. They are nil if the step must be left to a shell.
	args []string

	// needs are the earlier steps whose files this one reads.
	needs []*step

	// inputs are the temporary files that it reads, and outputs those of its own that are of any use.
	inputs, outputs []string
}

// setCommand takes a command in which only names have changed, so that it still splits into words.
func (s *step) setCommand(command string) {
	s.command = command
	if s.tool != dependencyFilter {
		s.words, _ = shellquote.Split(command)
	}
}

// isFrontEnd reports the two tools that parse CUDA C++.
func (s *step) isFrontEnd() bool { return s.tool == action.Cudafe || s.tool == action.Cicc }

// isOfOneArch reports the two tools that compile device code, and so run for each architecture.
func (s *step) isOfOneArch() bool { return s.tool == action.Cicc || s.tool == action.PTXAS }

// value returns the value of an option, whether it is attached with "=" or follows.
func (s *step) value(option string) string {
	for i, word := range slices.Backward(s.words) {
		if value, attached := strings.CutPrefix(word, option+"="); attached {
			return value
		}
		if word == option && i+1 < len(s.words) {
			return s.words[i+1]
		}
	}
	return ""
}

// A listing is what a dry run printed.
type listing struct {
	// warnings are nvcc's own, which it prints before any step runs.
	warnings string

	// env holds the variables that nvcc sets for its steps.
	env []string

	// steps are in the order in which nvcc would run them.
	steps []*step

	// hostsCicc writes the stub file, which the host's code includes as hostStub. A fatbin has neither.
	hostsCicc *step
	hostStub  string
}

func (l listing) first(wanted action.Tool) *step {
	s, _ := lists.Find(l.steps, func(s *step) bool { return s.tool == wanted })
	return s
}

func (l listing) last() *step { return l.steps[len(l.steps)-1] }

// parse reads a dry run whose temporary files are in the folder temp.
func parse(printed, temp string) (listing, error) {
	var l listing
	if !isPlain(temp, "") {
		return l, unrecognised("the temporary folder %q has an unusual name", temp)
	}
	for line := range strings.Lines(printed) {
		command, isListed := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "#$ ")
		name, _, assigns := strings.Cut(command, "=")
		switch {
		case !isListed && strings.HasPrefix(line, "nvcc warning") && len(l.steps) == 0:
			l.warnings += line
		case !isListed:
			return l, unrecognised("the dry run printed %q", line)
		case assigns && isPlain(name, "") && len(l.steps) == 0:
			l.env = append(l.env, command)
		case strings.HasPrefix(command, "rm "+temp+"/tmpxft_"):
			// The whole folder is removed at the end.
		default:
			next, err := parseStep(command)
			if err != nil {
				return l, err
			}
			l.steps = append(l.steps, next)
		}
	}
	rename(l.steps, temp)
	if err := l.detachHostStub(); err != nil {
		return l, err
	}
	return l, l.connect()
}

func parseStep(command string) (*step, error) {
	if path, ok := strings.CutPrefix(command, "-- Filter Dependencies -- > "); ok {
		return &step{tool: dependencyFilter, command: path}, nil
	}
	words, err := shellquote.Split(command)
	if err != nil || len(words) == 0 {
		return nil, unrecognised("gogpu cannot read the step %q", command)
	}
	s := &step{command: command, words: words}
	program := filepath.Base(words[0])
	if tool := action.Tool(program); slices.Contains([]action.Tool{action.Cudafe, action.Cicc, action.PTXAS, action.Fatbinary}, tool) {
		s.tool = tool
		isForGCC := s.value("--gnu_version") != "" && !slices.Contains(words, "--clang")
		if s.isFrontEnd() && !isForGCC {
			return nil, unrecognised("the host compiler is not GCC")
		}
		return s, nil
	}
	// Names such as x86_64-linux-gnu-g++-12 count.
	program = strings.TrimRight(program, "-.0123456789")
	if !slices.Contains([]string{"gcc", "g++", "cc", "c++"}, program[strings.LastIndexByte(program, '-')+1:]) {
		return nil, unrecognised("gogpu does not know the step %s", words[0])
	}
	if i := slices.IndexFunc(words, writesBesideOutput); i >= 0 {
		return nil, unrecognised("with %s, the host compiler's steps may write to the same file", words[i])
	}
	switch {
	case slices.Contains(words, "-E") && !slices.Contains(words, "-c"):
		s.tool = action.Preprocessor
	case slices.Contains(words, "-c") && !slices.Contains(words, "-E"):
		s.tool = action.HostCompiler
	default:
		return nil, unrecognised("gogpu does not know what %s is run for", words[0])
	}
	return s, nil
}

// writesBesideOutput reports the options with which several preprocessors must not run at once.
func writesBesideOutput(word string) bool {
	if macro, ok := strings.CutPrefix(word, "-Wp,"); ok && !strings.Contains(macro, ",-M") {
		word = macro
	}
	return hasAnyPrefix(word, "-M", "-Wp,", "-Xpreprocessor", "-save-temps", "-fdeps", "@")
}

// connect finds what each step needs. The first step to name a temporary file
// writes it, and every later one that names it reads it.
func (l listing) connect() error {
	tempFile := regexp.MustCompile(regexp.QuoteMeta(prefix) + `[^"]*`)
	letters := map[action.Tool]string{
		action.Preprocessor: "p", dependencyFilter: "d", action.Cudafe: "f", action.Cicc: "c",
		action.PTXAS: "a", action.Fatbinary: "b", action.HostCompiler: "h",
	}
	writers, shape := map[string]*step{}, ""
	for i, s := range l.steps {
		shape += letters[s.tool]
		s.outputs = s.declaredOutputs()
		for _, file := range tempFile.FindAllString(s.command, -1) {
			if writer := writers[file]; writer == nil {
				writers[file] = s
			} else if writer != s {
				if !slices.Contains(writer.outputs, file) {
					return unrecognised("gogpu cannot tell which step writes %s", file)
				}
				s.needs, s.inputs = append(s.needs, writer), append(s.inputs, file)
			}
		}
		if s.tool == dependencyFilter || s == l.last() {
			// These write the user's files, which nvcc leaves alone if an earlier step fails.
			s.needs = l.steps[:i]
			continue
		}
		// Everything but a preprocessor works on an earlier step's file, and every step leaves one.
		isTemporary := lists.All(s.outputs, func(file string) bool { return strings.HasPrefix(file, prefix) })
		if (s.tool == action.Preprocessor) != (len(s.needs) == 0) || len(s.outputs) == 0 || !isTemporary {
			return unrecognised("gogpu cannot tell which files %s reads and writes", s.words[0])
		}
	}
	// The first alternative is the order of an object's steps, and the second that of a fatbin's.
	if !regexp.MustCompile(`^p+d?(f[pca]+bh|[pca]+b)$`).MatchString(shape) {
		return unrecognised("the steps come in an order that gogpu does not know")
	}
	if host := l.last(); host.tool == action.HostCompiler {
		host.inputs = append(host.inputs, l.hostStub, l.first(action.Fatbinary).value("--embedded-fatbin"))
	}
	return nil
}

// declaredOutputs returns the files that a step's options tell it to write, apart from those that nothing reads.
func (s *step) declaredOutputs() (files []string) {
	options := map[action.Tool][]string{
		action.Preprocessor: {"-o"}, action.Cudafe: {"--gen_c_file_name"}, action.Cicc: {"-o", "-olto", "--stub_file_name"},
		action.PTXAS: {"-o"}, action.Fatbinary: {"--embedded-fatbin"},
	}[s.tool]
	if slices.Contains(s.words, "--gen_module_id_file") {
		options = append(options, "--module_id_file_name")
	}
	for _, option := range options {
		if file := s.value(option); file != "" {
			files = append(files, file)
		}
	}
	return files
}

// isPlain reports text that needs no quoting in a shell, a C string or a Make
// rule, apart from the characters in also.
func isPlain(text, also string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		isAlphanumeric := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r > 0x7f
		return !isAlphanumeric && !strings.ContainsRune("_-./+@"+also, r)
	})
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
