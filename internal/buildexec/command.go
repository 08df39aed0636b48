package buildexec

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/lists"
)

// foldersOf returns the folder that a command builds in, and every folder that it names.
func foldersOf(command []string) (folder string, named []string) {
	folder = "."
	for i, word := range command[1:] {
		option := command[i]
		if value, attached := strings.CutPrefix(word, "--directory="); attached {
			option, word = "-C", value
		} else if len(word) > 2 && slices.Contains([]string{"-C", "-B", "-S"}, word[:2]) {
			option, word = word[:2], word[2:]
		}
		if info, err := os.Stat(word); err != nil || !info.IsDir() {
			continue
		}
		named = append(named, word)
		if isBuildTree(word) || option == "-C" || option == "--directory" {
			folder = word
		}
	}
	if line := strings.Join(command, " "); strings.Count(line, "cd ") == 1 {
		if entered := regexp.MustCompile(`sh -\w*c cd (\S+) *(&&|;)`).FindStringSubmatch(line); entered != nil && isBuildTree(entered[1]) {
			return entered[1], append(named, entered[1])
		}
	}
	return folder, named
}

func isBuildTree(folder string) bool {
	tree, found := buildtree.FindTree(folder)
	return found && fsutil.Same(tree.Dir, folder)
}

// essentialWords leaves out a command's targets, its number of jobs and how much it prints.
func essentialWords(command []string) []string {
	incidental := regexp.MustCompile(`^(GOGPU_\w+=.*|-[jl]?\d*|\d+|-[skv]|--(jobs|parallel|verbose|silent|quiet)\b.*)$`)
	return slices.DeleteFunc(append([]string{buildtree.ProgramName(command[0])}, command[1:]...), incidental.MatchString)
}

// withoutGoalAll turns "make all" or "cmake --build b --target all" into the command for the default goal.
func withoutGoalAll(words []string) []string {
	if !slices.Contains(words, "all") {
		return words
	}
	return lists.Without(words, []string{"all", "--target", "-t"})
}

// programOf returns the name of the program or script that a command runs, past any interpreter.
func programOf(command []string) string {
	leadsUp := regexp.MustCompile(`^(env|nice|time|(ba|da|z)?sh|python[\d.]*|-.*|\w+=.*)$`)
	line := regexp.MustCompile(`\bcd \S+ *(&&|;)`).ReplaceAllString(strings.Join(command, " "), "")
	for word := range strings.FieldsSeq(line) {
		if !leadsUp.MatchString(word) && !leadsUp.MatchString(filepath.Base(word)) {
			return filepath.Base(word)
		}
	}
	return filepath.Base(command[0])
}

// runsCompilerByHand reports nvcc itself, or a line of shell that runs nvcc and no build system.
func runsCompilerByHand(command []string) bool {
	line := strings.Join(essentialWords(command), " ")
	runsNVCC := regexp.MustCompile(`^((ba|da|z)?sh -\w*c (.*\W)?)?nvcc `).MatchString(line)
	return runsNVCC && !regexp.MustCompile(`make|ninja|meson`).MatchString(line)
}

// cleans reports a command such as "make -j8 distclean", whose last goal is to clean, or "scons -c".
func cleans(command []string) bool {
	hasCleanOption := slices.Contains(command, "-c") || slices.Contains(command, "--clean")
	if hasCleanOption && buildtree.IgnoresDates(command[:1]) {
		return true
	}
	goals := goalsOf(command)
	return len(goals) > 0 && regexp.MustCompile(`(clean(all|up|[-_]\w+)?|^clobber|^mrproper)$`).MatchString(goals[len(goals)-1])
}

// onlyCleans is false for "make all clean", and for a line of shell.
func onlyCleans(command []string) bool {
	goals := goalsOf(command)
	return cleans(command) && len(goals) <= 2 && !strings.ContainsAny(strings.Join(goals, ""), " ;&")
}

// goalsOf returns a command's program, and its words that are no options, variables or folders.
func goalsOf(command []string) []string {
	return lists.Filter(essentialWords(command), func(word string) bool {
		info, err := os.Stat(word)
		isFolder := err == nil && info.IsDir()
		return !isFolder && !strings.HasPrefix(word, "-") && !strings.Contains(word, "=")
	})
}

// filesWanted returns the goals of a command that is make, as paths.
func filesWanted(command []string, folder string) []string {
	if isMake := slices.Contains([]string{"make", "gmake"}, buildtree.ProgramName(command[0])); !isMake || onlyAsks(command) {
		return nil
	}
	return lists.Map(goalsOf(command), func(goal string) string { return fsutil.RealPath(fsutil.Resolve(folder, goal)) })
}

// onlyAsks reports a command such as "scons -n", which builds nothing.
func onlyAsks(command []string) bool {
	return slices.ContainsFunc(command, regexp.MustCompile(`^(-n|-h|--(dry-run|just-print|no-exec|help|version))$`).MatchString)
}
