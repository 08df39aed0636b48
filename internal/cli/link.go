package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/wrap"
)

func newLinkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "link COMMAND [ARGUMENT]...",
		Short: "Run a host link and verify its output",
		Long: `Link runs a link by the host compiler, which gogpu does not see as nvcc, and then
verifies the file that its -o names. It is strict about objects and the project's
own archives, and warns about third-party archives. An output that fails is removed.

The CMake module puts this before every link.`,
		Example: "  gogpu link g++ -o app main.o kernel.o -lcudart",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return interruptibly(cmd.Context(), func(ctx context.Context) error {
				dir, err := os.Getwd()
				if err != nil {
					return err
				}
				loaded, err := fleet.Load(ctx, fleet.Options{Search: config.Search{Explicit: configFlag(cmd), Dir: dir}})
				if err != nil {
					return err
				}
				return wrap.HostLink(ctx, wrap.Job{Fleet: loaded, Dir: dir, Args: args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
			})
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}
