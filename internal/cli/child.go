package cli

import "github.com/spf13/cobra"

func newChildCommands() []*cobra.Command { return nil }
