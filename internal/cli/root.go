// Package cli is gogpu's command line. Each command has a file, and leaves its
// work to the packages below.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/compile/action"
	"github.com/gogpu/gogpu/internal/hint"
	"github.com/gogpu/gogpu/internal/nvcc"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/proc"
	"github.com/gogpu/gogpu/internal/proc/guard"
	"github.com/gogpu/gogpu/internal/text"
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
	if len(args) == 2 && args[1] == guard.Command {
		guard.Serve()
		return 0
	}
	if len(args) == 3 && args[1] == action.ServeCommand {
		return statusOf(proc.Interruptibly(context.Background(), func(ctx context.Context) error { return action.Serve(ctx, args[2]) }))
	}
	if actsAsNVCC(args) {
		return statusOf(proc.Interruptibly(context.Background(), func(ctx context.Context) error { return nvcc.AsNVCC(ctx, args[1:]) }))
	}
	root := NewRoot()
	root.SetArgs(args[1:])
	results := &checkedWriter{out: os.Stdout}
	root.SetOut(results)
	err := root.ExecuteContext(context.Background())
	_, isBareStatus := errors.AsType[exitStatus](err)
	if hasMessage := err != nil && !isBareStatus; results.err != nil && !hasMessage {
		err = fmt.Errorf("cannot write the results: %w", results.err)
	}
	return statusOf(err)
}

// actsAsNVCC tells nvcc's arguments from a command of gogpu's own. A bare word
// that names no file is taken for a command, so that a slip gets a suggestion.
func actsAsNVCC(args []string) bool {
	if strings.TrimSuffix(filepath.Base(args[0]), ".exe") == "nvcc" {
		return true
	}
	_, rest := nvcc.TakeConfigFlag(args[1:])
	if len(rest) == 0 || slices.Contains([]string{"--help", "-h", "--config", "help", "completion", cobra.ShellCompRequestCmd, cobra.ShellCompNoDescRequestCmd}, rest[0]) {
		return false
	}
	if strings.HasPrefix(rest[0], "-") || strings.ContainsAny(rest[0], "./") {
		return true
	}
	if _, _, err := NewRoot().Find(rest[:1]); err == nil {
		return false
	}
	info, err := os.Stat(rest[0])
	return err == nil && !info.IsDir()
}

func statusOf(err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if exit, ok := errors.AsType[proc.Exit](err); ok {
		printHint(err)
		// This process ends the way that its child ended.
		if exit.Signal != 0 {
			proc.DieBy(exit.Signal)
		}
		return exit.Status
	}
	if errors.Is(err, check.ErrRefused) {
		return statusFailed
	}
	text.Say(os.Stderr, strings.TrimSpace(strings.ReplaceAll(cache.Explain(err).Error(), "\t", "  ")))
	return statusUsage
}

// printHint says why a compiler or linker failed, if the cause is a known one.
func printHint(err error) {
	failure, ok := errors.AsType[nvcc.Failure](err)
	if !ok || failure.Signal != 0 {
		return
	}
	if message := hint.For(failure); message != "" {
		text.Say(os.Stderr, message)
	}
}

// NewRoot returns the tree of gogpu's own commands.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "gogpu",
		Short: "Build CUDA code for a whole fleet of GPUs, and prove that it loads",
		Long: `gogpu stands in for nvcc. It reads the GPUs and drivers that gpu.toml declares,
adds this machine's GPUs, gives nvcc the architecture flags for them all, and
verifies that the output loads on each.

With anything but a command as its first argument, or through a link named
nvcc, gogpu acts as nvcc. So "gogpu --version" is nvcc's version, and
"gogpu version" is gogpu's.`,
		Example: `  gogpu init T4 A100 H100
  gogpu exec -- make -j8
  cmake -B build -DCMAKE_CUDA_COMPILER=$(which gogpu)
  gogpu verify --target "RTX 5090" --driver 570 ./app`,
		PersistentPreRun: noteNamesakes,
		SilenceErrors:    true,
		SilenceUsage:     true,
	}
	root.PersistentFlags().String("config", "", "the gpu.toml to use, instead of searching for one")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return problem.New("%w", err).Fix(`see "%s --help"`, cmd.CommandPath())
	})
	// The help lists the commands by job, in the order that a newcomer needs them.
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
		}
		root.AddCommand(commands...)
	}
	// Scripts know gogpu's help from nvcc's by the heading "Available Commands".
	group("Available Commands\n\nStart here:", newInitCommand(), newExecCommand(), newVerifyCommand())
	group("Find out what is wrong:", newExplainCommand(), newInspectCommand(), newDoctorCommand(), newDetectCommand())
	group("Finished binaries:", newFitCommand())
	group("Go projects:", newGoCommands()...)
	group("Fleet, toolkits and cache:", newFleetCommand(), newToolkitCommand(), newCacheCommand())
	group("For build systems and editors:",
		newEditorCommand(), newEnvCommand(), newFlagsCommand(), newLaunchCommand(), newLinkCommand(), newStampCommand())
	root.AddCommand(newVersionCommand())
	root.AddCommand(newChildCommands()...)
	guideArguments(root)
	_ = root.MarkPersistentFlagFilename("config", "toml") // fails only for an unknown flag
	return root
}

// configFlag returns the value of --config.
func configFlag(cmd *cobra.Command) string { return cmd.Flag("config").Value.String() }
