package cli

import (
	"github.com/spf13/cobra"

	"github.com/gogpu/gogpu/internal/declare"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/planview"
	"github.com/gogpu/gogpu/internal/text"
)

func newFleetCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "fleet",
		Short: "Show and declare the GPUs to build for",
		Long:  `Show the targets of gpu.toml, add or remove GPUs by name, or import them from a cluster's inventory.`,
		Example: `  gogpu fleet add T4 H100 --driver 535
  kubectl get nodes -o json | gogpu fleet import
  gogpu fleet list`,
	}
	return withSubcommands(command, newFleetListCommand(), newFleetAddCommand(), newFleetRemoveCommand(), newFleetImportCommand())
}

func newFleetListCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "list",
		Short: "Show what each target gets from a build, and why",
		Long: `Show each declared target and each GPU of this machine, with the image that its
driver will pick from a build. A target that the toolkit cannot serve has the
status "fails", and a warning names the toolkits that can.

Without an installed toolkit, the plan comes from gogpu's tables.`,
		Example: `  gogpu fleet list
  gogpu fleet list --json | jq -r '.targets[] | select(.status != "native") | .name'`,
		Args: cobra.NoArgs,
		RunE: withFleet(new(fleet.Options), func(cmd *cobra.Command, _ []string, loaded *fleet.Fleet) error {
			listing, err := planview.List(loaded)
			if err != nil {
				return err
			}
			err = printAnswer(cmd, listing, asJSON)
			text.Warn(cmd.ErrOrStderr(), listing.Warnings...)
			text.Note(cmd.ErrOrStderr(), listing.Notes...)
			return err
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func newFleetAddCommand() *cobra.Command {
	var declaration declare.Declaration
	command := &cobra.Command{
		Use:   "add GPU...",
		Short: "Declare GPUs in gpu.toml",
		Long: `Add a [[target]] for each GPU: a model, a compute capability or a cloud instance type.

A GPU that is declared already keeps the older of the two drivers. The rest of
the file stays as it was typed. Without a gpu.toml, one is made in this folder.`,
		Example: `  gogpu fleet add T4 "RTX 4090" g5.xlarge
  gogpu fleet add H100 --name training --driver 550.54.14
  gogpu fleet add 8.6 --cuda 12.6 --os windows`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completing(gpuNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			declaration.GPUs = args
			lines, err := declare.Add(configSearch(cmd), declaration)
			printResults(cmd, lines...)
			return err
		},
	}
	flags := command.Flags()
	flags.StringVar(&declaration.Name, "name", "", "a label for messages, rules and GOGPU_TARGETS")
	flags.StringVar(&declaration.Driver, "driver", "", "the oldest driver, such as 535")
	flags.StringVar(&declaration.CUDA, "cuda", "", "the CUDA version that nvidia-smi prints, in place of --driver")
	flags.StringVar(&declaration.OS, "os", "", "linux or windows")
	flags.StringVar(&declaration.Processor, "processor", "", "x86-64 or aarch64")
	flags.StringVar(&declaration.Via, "via", "", "cricket or gpgpu-sim")
	return command
}

func newFleetRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "remove TARGET...",
		Short: "Take targets out of gpu.toml",
		Long: `Remove each [[target]] with that name, or else with that model or compute capability.
The comments that touch a table go with it, and the rest stays as it was typed.
If a target is unknown, or a [[rule]] needs its name, nothing is removed.`,
		Example:           "  gogpu fleet remove V100 training",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completing(declaredNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			lines, err := declare.Remove(configSearch(cmd), args)
			printResults(cmd, lines...)
			return err
		},
	}
}
