package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/planview"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/toolchain"
)

// guideArguments sets up shell completion for a command and those below it, and has each answer a wrong
// number of arguments with its usage. Flags are completed by name, since a name means the same in every command.
func guideArguments(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if values := flagValues(flag.Name); values != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, values) // fails only for a flag that has one
		}
	})
	if accepts := cmd.Args; accepts != nil {
		takesNone := accepts(cmd, nil) == nil && accepts(cmd, []string{"word"}) != nil
		if takesNone && cmd.ValidArgsFunction == nil {
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if err := accepts(cmd, args); err != nil {
				return usageError(cmd, args)
			}
			return nil
		}
	}
	for _, member := range cmd.Commands() {
		guideArguments(member)
	}
}

func usageError(cmd *cobra.Command, args []string) error {
	what := problem.New("%s needs an argument", strings.TrimPrefix(cmd.CommandPath(), "gogpu "))
	if len(args) > 0 {
		what = problem.New("%s does not take %s", strings.TrimPrefix(cmd.CommandPath(), "gogpu "), text.Count(len(args), "argument"))
	}
	what.Because("usage: %s", cmd.UseLine())
	for example := range strings.Lines(cmd.Example) {
		what.Because("  %s", strings.TrimSpace(example))
	}
	return what.Fix(`see "%s --help"`, cmd.CommandPath())
}

func flagValues(name string) cobra.CompletionFunc {
	fixed := func(values ...string) cobra.CompletionFunc {
		return completing(func(*cobra.Command) []string { return values })
	}
	switch name {
	case "target":
		return completing(func(cmd *cobra.Command) []string {
			return slices.Concat(declaredNames(cmd), []string{config.LocalName}, gpuNames(cmd))
		})
	case "driver":
		return completing(releaseWords(func(r gencode.Release) string {
			return strconv.Itoa(gencode.FirstDriver(r.Version, gencode.Linux).Major())
		}))
	case "cuda":
		return completing(releaseWords(func(r gencode.Release) string { return r.Version.String() }))
	case "os":
		return fixed(string(gencode.Linux), string(gencode.Windows))
	case "processor":
		return fixed(string(gencode.AMD64), string(gencode.ARM64))
	case "via":
		return fixed(string(gencode.Cricket), string(gencode.GPGPUSim))
	case "container-mode":
		return fixed("legacy", "cdi")
	case "platform":
		return fixed("linux/amd64", "linux/arm64")
	case "format":
		return fixed(planview.FormatNames()...)
	case "name":
		return cobra.NoFileCompletions
	default:
		return nil
	}
}

// completing offers the words that begin with what is typed, in their order, and no file names.
func completing(words func(*cobra.Command) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		// The shell hands over a name with spaces as it is typed.
		typed = strings.NewReplacer(`\`, "", `"`, "", `'`, "").Replace(strings.ToLower(typed))
		matches := slices.DeleteFunc(text.Distinct(words(cmd)), func(word string) bool {
			return word == "" || !strings.HasPrefix(strings.ToLower(word), typed)
		})
		return matches, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

// gpuNames lists the models and the capabilities, the newest first.
func gpuNames(*cobra.Command) (names []string) {
	for _, generation := range slices.Backward(gencode.Generations()) {
		for _, gpu := range gencode.KnownGPUs(generation.Capability) {
			names = append(names, gpu.Name)
		}
		names = append(names, generation.Capability.String(), gencode.Arch{Capability: generation.Capability}.String())
	}
	return names
}

func declaredNames(cmd *cobra.Command) (names []string) {
	if found, err := fleet.FindConfig(configSearch(cmd)); err == nil {
		for _, target := range found.Targets {
			names = append(names, target.Name)
		}
	}
	return names
}

// releaseWords lists a word for each CUDA release, the newest first.
func releaseWords(word func(gencode.Release) string) func(*cobra.Command) []string {
	return func(*cobra.Command) (words []string) {
		for _, release := range slices.Backward(gencode.Releases()) {
			words = append(words, word(release))
		}
		return words
	}
}

func installableVersion(release gencode.Release) string {
	if !release.OnCondaForge {
		return ""
	}
	return release.Version.String()
}

func installedVersions(*cobra.Command) []string {
	return lists.Map(toolchain.Installed(), gencode.Version.String)
}

// completeUnparsed completes the values of flags for a command that parses its own, which cobra passes over.
func completeUnparsed(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	flag, value, isJoined := strings.Cut(typed, "=")
	if !isJoined && len(args) > 0 {
		flag, value = args[len(args)-1], typed
	}
	if name, isFlag := strings.CutPrefix(flag, "--"); isFlag && flagValues(name) != nil {
		return flagValues(name)(cmd, args, value)
	}
	return nil, cobra.ShellCompDirectiveDefault
}
