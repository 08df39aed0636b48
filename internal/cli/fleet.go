package cli

import "github.com/spf13/cobra"

func newFleetCommand() *cobra.Command { return &cobra.Command{Use: "fleet"} }
