// Package cli is gogpu's command line. Each command has a file, and leaves its
// work to the packages below.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

// Exit statuses of gogpu's own commands.
const (
	statusFailed = 1
	statusUsage  = 2
)

// An exitStatus ends the program without a further message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// errCheckFailed is returned by a command that has already said what failed.
const errCheckFailed = exitStatus(statusFailed)

// Main runs gogpu with the arguments of the process, and returns its exit status.
func Main(args []string) int {
	root := newRoot()
	root.SetArgs(args[1:])
	return statusOf(root.ExecuteContext(context.Background()))
}

func statusOf(err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	fmt.Fprintln(os.Stderr, "gogpu:", err)
	return statusUsage
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "gogpu",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().String("config", "", "the gpu.toml to use, instead of searching for one")
	root.AddCommand(
		newInitCommand(), newDetectCommand(), newFlagsCommand(), newVerifyCommand(), newInspectCommand(),
		newFleetCommand(), newToolkitCommand(), newDoctorCommand(), newExplainCommand(),
	)
	root.AddCommand(newGoCommands()...)
	root.AddCommand(newChildCommands()...)
	return root
}

// configFlag returns the value of --config.
func configFlag(cmd *cobra.Command) string { return cmd.Flag("config").Value.String() }
