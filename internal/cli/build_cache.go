package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gogpu/gogpu/internal/gobuild/objcache"
)

func newCacheCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "cache",
		Short: "Show the cache of Go projects' compiled kernels",
		Long: `Cache prints the folder and the size of the kernel cache, which build, run, test,
install and generate share. Kernels that go unused for two weeks are removed.
GOGPU_CACHE moves it.`,
		Example: "  gogpu cache\n  gogpu cache clean",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			usage, err := objcache.Measure()
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), usage)
			return err
		},
	}
	command.AddCommand(&cobra.Command{
		Use:     "clean",
		Short:   "Empty the kernel cache",
		Long:    "Clean removes every compiled kernel from the cache. Installed toolkits stay.",
		Example: "  gogpu cache clean",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return objcache.Clean() },
	})
	return command
}
