package cli

import "github.com/spf13/cobra"

func newDetectCommand() *cobra.Command { return &cobra.Command{Use: "detect"} }
