package cli

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/fit"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/ledger"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/proc"
	"github.com/gogpu/gogpu/internal/report"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
	"github.com/gogpu/gogpu/internal/walk"
	"github.com/gogpu/gogpu/toolchain"
)

type fitFlags struct {
	// The output is judged as verify would judge it.
	verifyFlags

	output string

	inPlace, dryRun, addOnly, dropOnly, noPTX bool
}

func newFitCommand() *cobra.Command {
	flags := fitFlags{verifyFlags: verifyFlags{walk: new(walk.Options)}}
	cmd := &cobra.Command{
		Use:   "fit [flags] PATH (-o OUTPUT | --in-place | --dry-run)",
		Short: "Make a finished binary serve the fleet, and carry nothing else",
		Long: `Fit adds the SASS that a target lacks, by assembling the PTX that its driver would
pick. That cures error 222 and spares the JIT at start-up. It also drops the images
that no target picks, and cuts their bytes out of the file.

A PATH is an ELF program or shared library, a .fatbin file, a wheel or a folder. The
targets are those of gpu.toml and the local GPUs, unless --target names others. Every
result is verified and loaded before it is written. What cannot be changed safely is
left alone and named, as are NVIDIA's own libraries, whose licence forbids changes.

The exit status is 0 if the output passes, 1 if some target still fails, and 2 if
nothing was written because of an error.`,
		Example: `  gogpu fit app -o app-fitted
  gogpu fit --dry-run --target A100 --target H100 .venv
  gogpu fit --in-place --target H100 --driver 580 .venv
  gogpu fit dist/model-1.0-cp312-cp312-linux_x86_64.whl -o wheelhouse/`,
		Args: cobra.ExactArgs(1),
		RunE: flags.run,
	}
	set := cmd.Flags()
	set.StringVarP(&flags.output, "output", "o", "", "write the result to this `path`")
	set.BoolVar(&flags.inPlace, "in-place", false, "replace each file that changes")
	set.BoolVar(&flags.dryRun, "dry-run", false, "report the same, and write nothing")
	set.StringArrayVar(&flags.fleet.Targets, "target", nil, "fit for this `GPU` instead of the declared and local ones (repeatable)")
	set.StringVar(&flags.fleet.Driver, "driver", "", "the oldest driver `version` of every target, such as 535 or 550.54.14")
	set.StringVar(&flags.fleet.CUDA, "cuda", "", "the newest CUDA `version` that every target's driver supports, in place of --driver")
	set.BoolVar(&flags.addOnly, "add-only", false, "add what is missing, and drop nothing")
	set.BoolVar(&flags.dropOnly, "drop-only", false, "drop what no target picks, and add nothing; this needs no toolkit")
	set.BoolVar(&flags.noPTX, "no-ptx", false, "drop the forward PTX too, as ptx = false does")
	set.StringArrayVar(&flags.walk.Exclude, "exclude", nil, "leave alone the files and folders that match this `pattern` (repeatable)")
	set.BoolVar(&flags.allowPartial, "allow-partial", false, "pass a file that has modules for other GPUs only")
	set.BoolVar(&flags.noLoad, "no-load", false, "do not load anything on this machine's GPUs")
	set.BoolVar(&flags.deep, "deep", false, "check the result as verify --deep does")
	set.BoolVar(&flags.all, "all", false, "list every file")
	set.BoolVar(&flags.json, "json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("output", "in-place")
	cmd.MarkFlagsMutuallyExclusive("add-only", "drop-only")
	return cmd
}

func (f *fitFlags) run(cmd *cobra.Command, paths []string) error {
	if f.output == "" && !f.inPlace && !f.dryRun {
		return problem.New("fit needs a place for its result").Fix("add -o OUTPUT, --in-place or --dry-run")
	}
	f.fleet.Search = configSearch(cmd)
	loaded, err := fleet.Load(cmd.Context(), f.fleet)
	if err != nil {
		return err
	}
	if err := f.walk.Check(); err != nil {
		return err
	}
	checker := check.New(loaded, nil, nil)
	defer checker.Close()
	request, err := f.fitRequest(paths[0], loaded, checker)
	if err != nil {
		return err
	}

	var answer *fit.Report
	stop := report.ShowStatus(cmd.ErrOrStderr(), request.Progress.String)
	var wasInterrupted bool
	err = proc.Interruptibly(cmd.Context(), func(ctx context.Context) (err error) {
		answer, err = fit.Run(ctx, request)
		wasInterrupted = err != nil && ctx.Err() != nil
		return err
	})
	if stop(); wasInterrupted {
		text.Say(cmd.ErrOrStderr(), "interrupted; nothing was changed")
	}
	if err != nil {
		return err
	}
	if len(f.fleet.Targets) > 0 && !f.dryRun {
		ledger.OfExec().NoteFit(cmp.Or(f.output, paths[0]))
	}
	answer.Verdicts.Warnings = slices.Concat(loaded.Warnings, answer.Verdicts.Warnings)
	if f.json {
		if err := answer.WriteJSON(cmd.OutOrStdout(), cmd.ErrOrStderr(), f.all); err != nil {
			return err
		}
	} else {
		answer.Print(cmd.OutOrStdout(), f.all)
		report.Style{}.Report(io.Discard, cmd.ErrOrStderr(), answer.Verdicts)
		printResults(cmd, report.ChecksMade(answer.Verdicts)...)
	}
	if answer.Verdicts.Outcome() == verdict.Failed {
		return errCheckFailed
	}
	return nil
}

// fitRequest joins the flags and gpu.toml.
func (f *fitFlags) fitRequest(path string, loaded *fleet.Fleet, checker *check.Checker) (request fit.Request, err error) {
	options, err := f.options(loaded, checker)
	if err != nil {
		return request, err
	}
	settings := loaded.Config.Build
	request = fit.Request{
		Jobs: fit.Jobs{Add: !f.dropOnly, Drop: !f.addOnly, ForwardPTX: loaded.DefaultScope().PTX.Value && !f.noPTX},
		Path: path, Output: f.output, DryRun: f.dryRun, Settings: settings, Progress: new(fit.Progress),
		Toolkits: func() []*toolchain.Toolkit { return assemblers(settings.Toolkit.Value) },
	}
	request.Request, err = f.request(loaded, options, nil)
	return request, err
}

// assemblers returns the toolkits at hand. The project's own come first, but another's code may be too new for them.
func assemblers(own gencode.Constraint) []*toolchain.Toolkit {
	var allowed, others []*toolchain.Toolkit
	for _, found := range toolchain.List() {
		switch {
		case found.Toolkit == nil || found.Toolkit.PTXAS == "":
		case own.Allows(found.Toolkit.Version):
			allowed = append(allowed, found.Toolkit)
		default:
			others = append(others, found.Toolkit)
		}
	}
	return append(allowed, others...)
}
