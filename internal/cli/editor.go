package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/gogpu/gogpu/internal/editor"
	"github.com/gogpu/gogpu/internal/fleet"
)

func newEditorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "editor [BUILD-FOLDER]",
		Short: "Set clangd up for the project's CUDA sources",
		Long: `Editor writes a compilation database that clangd can read into .gogpu-editor, beside
gpu.toml, and a .clangd that points to it. Run it again after a change of flags or toolkit.

The flags come from each [[kernel]], and from the compile_commands.json of the build
folder, which is by default the newest in the project. If a CMake build has none,
editor turns CMAKE_EXPORT_COMPILE_COMMANDS on there.

It never changes an existing .clangd or database. If your .clangd lacks the setting,
it prints the lines to add, and ends with status 2.`,
		Example: "  gogpu editor\n  gogpu editor ../build-debug",
		Args:    cobra.MaximumNArgs(1),
		RunE: withFleet(new(fleet.Options), func(cmd *cobra.Command, args []string, f *fleet.Fleet) error {
			lines, err := editor.Configure(cmd.Context(), f, strings.Join(args, ""), cmd.ErrOrStderr())
			printResults(cmd, lines...)
			return err
		}),
	}
}
