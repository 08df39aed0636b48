package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/gogpu/gogpu/internal/buildenv"
	"github.com/gogpu/gogpu/internal/gobuild"
	"github.com/gogpu/gogpu/internal/gpu/load"
	"github.com/gogpu/gogpu/internal/gpu/probe"
)

// newChildCommands returns the commands that only gogpu runs, most of them to call the driver from another process.
func newChildCommands() []*cobra.Command {
	hidden := func(name string, arguments int, run func(args []string) error) *cobra.Command {
		return &cobra.Command{
			Use: name, Hidden: true, Args: cobra.ExactArgs(arguments),
			RunE: func(_ *cobra.Command, args []string) error { return run(args) },
		}
	}
	launcher := func(name string, fewest int, run func(ctx context.Context, args []string) error) *cobra.Command {
		return &cobra.Command{
			Use: name, Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(fewest),
			RunE: func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args) },
		}
	}
	return []*cobra.Command{
		hidden(probe.Command, 0, func([]string) error { return probe.Serve() }),
		hidden(load.LibraryCommand, 0, func([]string) error { return load.ServeLibrary() }),
		hidden(load.ServerCommand, 1, func(args []string) error { return load.Serve(args[0]) }),
		// The go command runs this before each of its tools.
		launcher(gobuild.ToolexecCommand, 2, func(ctx context.Context, args []string) error { return gobuild.Toolexec(ctx, args[0], args[1:]) }),
		// The stand-in toolkit's ld runs this.
		launcher(buildenv.LinkerCommand, 1, buildenv.RunLinker),
	}
}
