package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gogpu/gogpu/internal/buildenv"
	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/text"
)

const targetUsage = "build for this `GPU`, declared name or \"local\" alone, whatever the project lists; may be repeated"

func newEnvCommand() *cobra.Command {
	var options fleet.Options
	var asJSON bool
	var cmakeCompiler string
	cmd := &cobra.Command{
		Use:   "env [VARIABLE...]",
		Short: "Print the settings that put gogpu in nvcc's place",
		Long: `Env prints environment variables under which CMake, Make, Meson, PyTorch and others
find gogpu in nvcc's place, and cgo finds the toolkit. Use them in a shell, an editor or
a Dockerfile. With the names of variables, it prints only their values.`,
		Example: `  eval "$(gogpu env)"
  gogpu env --json
  gogpu env CGO_CPPFLAGS`,
		RunE: withFleet(&options, func(cmd *cobra.Command, names []string, loaded *fleet.Fleet) error {
			tree, _ := buildtree.FindTree(".")
			if cmd.Flags().Changed("cmake") {
				return text.WriteJSON(cmd.OutOrStdout(), buildenv.ForCMake(loaded, tree, cmakeCompiler))
			}
			env, err := buildenv.New(loaded, buildenv.Options{Tree: tree, Targets: options.Targets, Config: options.Search.Explicit})
			if err != nil {
				return err
			}
			if len(names) == 0 {
				text.Warn(cmd.ErrOrStderr(), env.Warnings...)
			} else if err := env.Keep(names); err != nil {
				return err
			}
			if err := env.Install(); err != nil {
				return err
			}
			if len(names) == 0 || asJSON {
				return printAnswer(cmd, env, asJSON)
			}
			for _, variable := range env.Variables {
				if _, err := fmt.Fprintln(cmd.OutOrStdout(), variable.Value); err != nil {
					return err
				}
			}
			return nil
		}),
	}
	cmd.Flags().StringArrayVar(&options.Targets, "target", nil, targetUsage)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.Flags().StringVar(&cmakeCompiler, "cmake", "", "for the CMake module: print its settings for a project with this `compiler`")
	return cmd
}
