package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/compile"
	"github.com/gogpu/gogpu/internal/gobuild/objcache"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
)

func newCacheCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "cache",
		Short: "Show what gogpu keeps between builds",
		Long: `Cache prints the cache's folder, and the entries and the size of each store in it.
"steps" holds the steps of compiles, and "kernels" those of Go projects. The others
hold what gogpu has learnt of toolkits, GPUs and sources.

GOGPU_CACHE moves the cache. GOGPU_CACHE_SIZE bounds the steps, and 0 turns them off.
Kernels that go unused for two weeks are removed.`,
		Example: "  gogpu cache\n  gogpu cache clean",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := cache.CheckWritable(); err != nil {
				text.Warn(cmd.ErrOrStderr(), err.Error())
			}
			return showCache(cmd.OutOrStdout())
		},
	}
	command.AddCommand(&cobra.Command{
		Use:     "clean",
		Short:   "Empty the cache",
		Long:    "Clean empties every store of the cache. Installed toolkits and the records of builds stay.",
		Example: "  gogpu cache clean",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			root, err := cache.Root()
			if err != nil {
				return err
			}
			return cache.Clean(root)
		},
	})
	return command
}

func showCache(w io.Writer) error {
	root, err := cache.Root()
	if err != nil {
		return err
	}
	stores, err := cache.Measure(root)
	limit, badLimit := compile.CacheSize()
	if err := cmp.Or(err, badLimit); err != nil {
		return err
	}
	var steps, kernels cache.Usage
	var total int64
	var others strings.Builder
	for _, store := range stores {
		switch store.Name {
		case objcache.Store:
			kernels = store
		case compile.StepStore:
			steps = store
		default:
			fmt.Fprintf(&others, "%s: %d, %s\n", text.Printable(store.Name), len(store.Entries), text.Size(store.Bytes))
		}
		total += store.Bytes
	}
	objects := lists.Filter(kernels.Entries, objcache.IsObject)
	_, err = fmt.Fprintf(w, "folder:  %s\nsize:    %s\nsteps:   %d, %s of at most %s\nkernels: %d, %s\n%s", root, text.Size(total),
		len(steps.Entries), text.Size(steps.Bytes), text.Size(limit), len(objects), text.Size(kernels.Bytes), &others)
	return err
}
