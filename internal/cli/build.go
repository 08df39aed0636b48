package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/gogpu/gogpu/internal/gobuild"
	"github.com/gogpu/gogpu/internal/gocmd"
	"github.com/gogpu/gogpu/internal/proc"
)

const goFlagsHelp = `

It takes all of the go command's flags and package patterns; see "go help build".
Kernels are the [[kernel]] tables of gpu.toml, and of the dependencies' own.
Without a gpu.toml, it is the plain go command. Nothing is written into the
source tree.`

func newGoCommands() []*cobra.Command {
	return []*cobra.Command{
		asGo(&cobra.Command{
			Use:   "build [go flags] [packages]",
			Short: "Compile Go packages with their CUDA kernels",
			Long: `Build is "go build" for packages with CUDA kernels. It compiles the kernels for
the fleet, links them and verifies the result.` + goFlagsHelp,
			Example: "  gogpu build\n  gogpu build -tags cuda -o bin/ ./cmd/...",
		}),
		asGo(&cobra.Command{
			Use:   "run [go flags] package [arguments]",
			Short: "Compile and run a Go program with its CUDA kernels",
			Long: `Run is "go run" for programs with CUDA kernels. The program starts only once its
kernels are verified.` + goFlagsHelp,
			Example: "  gogpu run . input.dat\n  GOGPU_TARGETS=local gogpu run ./cmd/train",
		}),
		asGo(&cobra.Command{
			Use:   "test [go flags] [packages] [test flags]",
			Short: "Test Go packages with their CUDA kernels",
			Long: `Test is "go test" for packages with CUDA kernels. Tests start only once their
kernels are verified, and a changed kernel is never answered from Go's test cache.` + goFlagsHelp,
			Example: "  gogpu test ./...\n  gogpu test -race ./saxpy -run TestSaxpy -v",
		}),
		asGo(&cobra.Command{
			Use:   "install [go flags] [packages]",
			Short: "Compile and install Go programs with their CUDA kernels",
			Long: `Install is "go install" for programs with CUDA kernels. For package@version, the
fleet is that of the gpu.toml found from here, or else the module's own.` + goFlagsHelp,
			Example: "  gogpu install ./cmd/...\n  GOGPU_TARGETS=local gogpu install example.com/tool@latest",
		}),
		asGo(&cobra.Command{
			Use:   "vet [go flags] [packages]",
			Short: "Run go vet with the toolkit's headers",
			Long: `Vet is "go vet" for packages whose cgo files include CUDA's headers. It compiles no
kernels. For gopls and golangci-lint, see "gogpu env".`,
			Example: "  gogpu vet ./...\n  gogpu vet -tags cuda ./...",
		}),
		newGenerateCommand(),
	}
}

// asGo makes a command stand in for the go command's verb of the same name.
func asGo(command *cobra.Command) *cobra.Command {
	command.DisableFlagParsing, command.DisableFlagsInUseLine = true, true
	command.RunE = func(cmd *cobra.Command, args []string) error {
		line, err := gocmd.Parse(gocmd.Verb(cmd.Name()), args)
		if err != nil {
			return err
		}
		if line.Help {
			return cmd.Help()
		}
		var ending error
		err = proc.Interruptibly(cmd.Context(), func(ctx context.Context) error {
			ending = gobuild.Run(ctx, line)
			return ending
		})
		// After a signal, the go command's own way of ending counts.
		if exit, ok := errors.AsType[proc.Exit](ending); ok {
			return exit
		}
		return err
	}
	return command
}
