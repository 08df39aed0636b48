package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/doctor"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/toolchain"
)

func newToolkitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "toolkit",
		Short: "List, install and remove CUDA toolkits",
		Long: `List, install and remove CUDA toolkits.

A build uses the first toolkit that meets "toolkit" in gpu.toml, out of
GOGPU_NVCC, CUDA_HOME, CUDA_PATH, PATH, the usual install folders, and gogpu's own
installs. Among those it takes the one that suits the fleet best.
GOGPU_TOOLKIT_DIRS, a path list of globs, replaces the usual folders.`,
		Example: `  gogpu toolkit list
  gogpu toolkit install`,
	}
	return withSubcommands(command, newToolkitListCommand(), newToolkitInstallCommand(), newToolkitRemoveCommand())
}

func newToolkitListCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "list",
		Short: "Show every toolkit, which is used, and why",
		Long: `Show every CUDA toolkit in the order of the search, which one builds use and
why, and the targets that each cannot serve.`,
		Example: `  gogpu toolkit list
  gogpu toolkit list --json | jq -r '.toolkits[] | select(.used).nvcc'`,
		Args: cobra.NoArgs,
		RunE: withFleet(new(fleet.Options), func(cmd *cobra.Command, _ []string, f *fleet.Fleet) error {
			return printAnswer(cmd, doctor.ListToolkits(f), asJSON)
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func newToolkitInstallCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "install [VERSION]",
		Short: "Install a toolkit that serves the fleet",
		Long: `Install nvcc, the CUDA runtime and its headers from conda-forge into gogpu's cache
folder, with micromamba, mamba or conda. It needs no root, takes about 350 MB, and
does nothing if that version is already there. It prints the path of nvcc.

Without a version, it takes the newest toolkit that serves every target, meets
"toolkit" in gpu.toml and accepts this machine's gcc.

In a Go project it also adds the CUDA libraries, such as cuBLAS, that "libs" and
#cgo lines name. Run it again after naming another.

The toolkit is under NVIDIA's licence: https://docs.nvidia.com/cuda/eula/`,
		Example: `  gogpu toolkit install
  gogpu toolkit install 12.9`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completing(releaseWords(installableVersion)),
		RunE: withFleet(new(fleet.Options), func(cmd *cobra.Command, args []string, f *fleet.Fleet) error {
			toolkit, err := doctor.InstallToolkit(cmd.Context(), f, strings.Join(args, ""), cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "CUDA %s is installed: %s\n", toolkit.Release, text.Printable(toolkit.NVCC))
			return err
		}),
	}
}

func newToolkitRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "remove VERSION",
		Short: "Remove a toolkit that gogpu installed",
		Long: `Remove a toolkit that "gogpu toolkit install" made, with the libraries that were
added to it. A program that uses one of its shared libraries, such as cuBLAS,
then no longer finds that. The installer keeps its downloads until
"micromamba clean --all", or the same with conda.`,
		Example:           "  gogpu toolkit remove 13.0",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completing(installedVersions),
		RunE: func(cmd *cobra.Command, args []string) error {
			version, err := gencode.ParseVersion(args[0])
			if err != nil {
				return err
			}
			folder, err := toolchain.Remove(cmd.Context(), version, cmd.ErrOrStderr())
			if err == nil {
				printResults(cmd, fmt.Sprintf("removed CUDA %s: %s", version, folder))
			}
			return err
		},
	}
}
