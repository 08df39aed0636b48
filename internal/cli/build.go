package cli

import "github.com/spf13/cobra"

func newGoCommands() []*cobra.Command { return nil }
