package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/mod/module"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print gogpu's version",
		Long:    `Version prints gogpu's version and the commit that it was built from. "gogpu --version" is nvcc's.`,
		Example: "  gogpu version",
		Args:    cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			version, commit := "(devel)", "unknown"
			if info, ok := debug.ReadBuildInfo(); ok {
				version = info.Main.Version
				// "go install ...@latest" records the commit in the version only.
				if revision, err := module.PseudoVersionRev(version); err == nil {
					commit = revision
				}
				for _, setting := range info.Settings {
					if setting.Key == "vcs.revision" {
						commit = setting.Value
					}
				}
			}
			fmt.Fprintf(cmd.OutOrStdout(), "gogpu %s, commit %s, %s %s/%s\n", version, commit, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
