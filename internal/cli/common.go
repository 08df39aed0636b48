package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// An answer can be printed for people or for programs.
type answer interface {
	WriteText(io.Writer) error
	WriteJSON(io.Writer) error
}

func printAnswer(cmd *cobra.Command, a answer, asJSON bool) error {
	if asJSON {
		return a.WriteJSON(cmd.OutOrStdout())
	}
	return a.WriteText(cmd.OutOrStdout())
}

// printResults writes lines that may hold foreign text to stdout.
func printResults(cmd *cobra.Command, lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(cmd.OutOrStdout(), text.PrintableLine(line))
	}
}

// configSearch looks for gpu.toml as --config says.
func configSearch(cmd *cobra.Command) fleet.Search { return fleet.Search{Explicit: configFlag(cmd)} }

// withFleet returns a command's RunE that loads the fleet first. The command's flags may fill in the options.
func withFleet(options *fleet.Options, run func(*cobra.Command, []string, *fleet.Fleet) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		options.Search = configSearch(cmd)
		loaded, err := fleet.Load(cmd.Context(), *options)
		if err != nil {
			return err
		}
		return run(cmd, args, loaded)
	}
}

// withSubcommands makes a command a group. Cobra alone would answer a mistyped
// subcommand with help and status 0.
func withSubcommands(group *cobra.Command, members ...*cobra.Command) *cobra.Command {
	group.AddCommand(members...)
	group.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		names := lists.Map(members, (*cobra.Command).Name)
		return problem.New("unknown command %q for %q", args[0], cmd.CommandPath()).Fix("write %s", text.Or(names))
	}
	return group
}
