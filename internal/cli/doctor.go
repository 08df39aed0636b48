package cli

import (
	"github.com/spf13/cobra"

	"github.com/gogpu/gogpu/internal/doctor"
)

func newDoctorCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Find what is wrong with this machine",
		Long: `Check the driver, NVML, libcuda, forward-compatibility packages, WSL, Jetson and
MIG; gpu.toml; the toolkit against the driver, the fleet and the host compiler;
and whether a compile cache runs outside gogpu.

Each finding is "ok", "note", "warning" or "error", and all but "ok" have a fix.
An error gives exit status 1. A build machine without a GPU is not an error.`,
		Example: `  gogpu doctor
  gogpu doctor --json | jq '.findings[] | select(.level == "error")'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings := doctor.Examine(cmd.Context(), configSearch(cmd))
			if err := printAnswer(cmd, findings, asJSON); err != nil || findings.OK() {
				return err
			}
			return errCheckFailed
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}
