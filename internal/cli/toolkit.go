package cli

import "github.com/spf13/cobra"

func newToolkitCommand() *cobra.Command { return &cobra.Command{Use: "toolkit"} }
