package cli

import (
	"github.com/spf13/cobra"

	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/wrap"
)

func newStampCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stamp FILE",
		Short: "Write a file that changes when the plan does",
		Long: `Stamp records the toolkit, the targets, the plan and gpu.toml in FILE, and leaves
FILE untouched if nothing has changed. Objects that depend on it are rebuilt after
GOGPU_TARGETS, the local GPUs, the toolkit or gpu.toml change.

The CMake module and the Make snippet run this at the start of every build.`,
		Example: "  gogpu stamp build/gogpu.stamp",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			loaded, err := fleet.Load(cmd.Context(), fleet.Options{Search: config.Search{Explicit: configFlag(cmd), Dir: "."}})
			if err != nil {
				return err
			}
			return wrap.WriteStamp(args[0], loaded)
		},
	}
}
