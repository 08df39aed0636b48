package cli

import (
	"github.com/spf13/cobra"

	"github.com/gogpu/gogpu/internal/buildexec"
	"github.com/gogpu/gogpu/internal/buildtree"
)

func newStampCommand() *cobra.Command {
	var begin, finish, install bool
	cmd := &cobra.Command{
		Use:   "stamp FILE [NVCC]",
		Short: "Write a file that changes when the plan does",
		Long: `Stamp records the toolkit, the targets, the plan and gpu.toml in FILE, and leaves
FILE untouched if nothing has changed. Objects that depend on it are rebuilt after
GOGPU_TARGETS, the local GPUs, the toolkit or gpu.toml change. So are the outputs of
calls that had GOGPU_STAMP set to FILE: a change makes them older than their sources.
If one of those does not serve the fleet and is no longer gogpu's to change, stamp
names it and ends with status 1. NVCC names the toolkit, as for "gogpu launch".

The CMake module and the Make snippet run this at the start of every build.`,
		Example: "  gogpu stamp build/gogpu.stamp",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if finish {
				return buildexec.FinishModuleBuild(cmd.Context(), args[0], configSearch(cmd))
			}
			if install {
				return buildexec.CheckModuleInstall(cmd.Context(), args[0], configSearch(cmd), cmd.InOrStdin())
			}
			compiler, _, err := buildtree.ParseCompiler(args[1:])
			if err != nil {
				return err
			}
			if begin {
				return buildexec.BeginModuleBuild(cmd.Context(), args[0], configSearch(cmd), compiler)
			}
			return buildexec.Stamp(cmd.Context(), args[0], configSearch(cmd), compiler)
		},
	}
	cmd.Flags().BoolVar(&begin, "begin", false, "for the CMake module: start a build, in which each warning comes once")
	cmd.Flags().BoolVar(&finish, "finish", false, "for the CMake module: judge what the build wrote without gogpu, and print the closing line")
	cmd.Flags().BoolVar(&install, "install", false, "for the CMake module: fail if a file that standard input lists was built for other targets, and does not serve the fleet")
	cmd.Flags().SetInterspersed(false)
	return cmd
}
