package cli

import (
	"github.com/spf13/cobra"

	"github.com/gogpu/gogpu/detect"
	"github.com/gogpu/gogpu/internal/gpu/probe"
	"github.com/gogpu/gogpu/internal/report"
)

func newDetectCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "detect",
		Short: "Show this machine's GPUs and driver",
		Long: `Show the GPUs that a CUDA program would see on this machine, and their driver.

The state is "ready", "no-gpu", "no-driver" or "driver-broken". Only a broken
driver gives exit status 1: a machine without a GPU can still build for a fleet.

CUDA_VISIBLE_DEVICES is honoured. The driver is asked afresh, in a child process
that gets 20 seconds, or GOGPU_DRIVER_TIMEOUT (such as "2m").`,
		Example: `  gogpu detect
  gogpu detect --json | jq -r '.gpus[].arch'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			write := report.MachineText
			if asJSON {
				write = report.MachineJSON
			}
			local := probe.Fresh(cmd.Context()).Machine
			if err := write(cmd.OutOrStdout(), local); err != nil || local.State != detect.DriverBroken {
				return err
			}
			return errCheckFailed
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}
