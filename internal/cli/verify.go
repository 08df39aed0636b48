package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fit"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/report"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
	"github.com/gogpu/gogpu/internal/walk"
)

type verifyFlags struct {
	fleet                            fleet.Options
	walk                             *walk.Options
	runtime, baseline, containerMode string

	allowPartial, allowEmpty, follow, deep, noLoad, all, json, annotate bool
}

func newVerifyCommand() *cobra.Command {
	var flags verifyFlags
	cmd := &cobra.Command{
		Use:   "verify [flags] PATH...",
		Short: "Tell whether CUDA binaries load on some GPUs and drivers",
		Long: `Verify judges each module of device code against each target, as that target's
driver would, and then loads it on this machine's GPUs. It needs no toolkit, and
runs none of the code.

A PATH is a program, object, library, archive, fatbin, cubin or PTX file. It can
also be a folder, a Python wheel, a tar file, a .conda or .deb package, or a
container image: a docker save file, an OCI layout, a SIF file or a docker://
reference. Those get a summary of their packages. The targets are those of
gpu.toml and the local GPUs, unless --target names others.

The exit status is 0 if everything passes, 1 if something does not, and 2 if a
file is unreadable or, without --allow-empty, holds no device code.`,
		Example: `  gogpu verify build/app
  gogpu verify --target T4 --target H100 --driver 535 dist/*.whl
  gogpu verify .venv
  gogpu verify docker://example.com/team/model:v3
  gogpu verify --baseline v2.json docker://example.com/team/model:v3
  gogpu verify --target B200 --follow app
  gogpu verify --runtime gpgpu-sim/lib/libcudart.so app`,
		Args: cobra.MinimumNArgs(1),
		RunE: withFleet(&flags.fleet, flags.run),
	}
	set := cmd.Flags()
	set.StringArrayVar(&flags.fleet.Targets, "target", nil, "judge for this `GPU` instead of the declared and local ones (repeatable)")
	set.StringVar(&flags.fleet.Driver, "driver", "", "the oldest driver `version` of every target, such as 535 or 550.54.14")
	set.StringVar(&flags.fleet.CUDA, "cuda", "", "the newest CUDA `version` that every target's driver supports, in place of --driver")
	set.StringVar(&flags.fleet.OS, "os", "", "the targets' `system`: linux or windows (default: the file's)")
	set.StringVar(&flags.fleet.Processor, "processor", "", "the targets' `processor`: x86-64 or aarch64 (default: the file's)")
	set.StringVar(&flags.containerMode, "container-mode", "", "the `mode` of the hosts' NVIDIA Container Toolkit: legacy, which checks an image's requirements, or cdi")
	set.StringVar(&flags.baseline, "baseline", "", "fail only for what is new since this `report` from --json, and list what got better")
	set.BoolVar(&flags.allowEmpty, "allow-empty", false, "pass a path that holds no device code")
	set.StringVar(&flags.fleet.Via, "via", "", "the `layer` that the code runs through: cricket or gpgpu-sim")
	set.BoolVar(&flags.noLoad, "no-load", false, "do not load anything on this machine's GPUs")
	set.BoolVar(&flags.allowPartial, "allow-partial", false, "pass a file that has modules for other GPUs only")
	set.BoolVar(&flags.follow, "follow", false, "also judge the shared libraries that the files need")
	set.BoolVar(&flags.deep, "deep", false, "however large the file, look for damage, compare kernels, search data and assemble PTX")
	set.BoolVar(&flags.all, "all", false, "list every file, and every module that does not load with all its kernels")
	set.StringVar(&flags.runtime, "runtime", "", "list the CUDA runtime symbols that the files need and this `library` lacks")
	set.BoolVar(&flags.json, "json", false, "print the verdicts as JSON")
	set.BoolVar(&flags.annotate, "annotate", false, "print GitHub Actions annotations (the default there, except with --json)")
	flags.walk = addWalkFlags(set)
	return cmd
}

func (f *verifyFlags) run(cmd *cobra.Command, paths []string, loaded *fleet.Fleet) error {
	checker := check.New(loaded, nil, nil)
	defer checker.Close()
	options, err := f.options(loaded, checker)
	if err != nil {
		return err
	}
	request, err := f.request(loaded, options, paths)
	if err != nil {
		return err
	}
	var advisor fit.Advisor
	if !f.json {
		request.Visit = advisor.Visit
	}
	stop := report.ShowProgress(cmd.ErrOrStderr(), f.walk.Progress)
	answer, err := survey.Verify(cmd.Context(), request)
	stop()
	if err != nil {
		return err
	}
	answer.Warnings = slices.Concat(loaded.Warnings, answer.Warnings)
	if policy := loaded.Config.Verify.Load; f.noLoad && policy.Value == config.LoadRequire {
		answer.Warnings = append(answer.Warnings, fmt.Sprintf(`--no-load overrides load = "require" (%s)`, policy.At))
	}
	if err := f.print(cmd, answer); err != nil {
		return err
	}
	if !f.json {
		text.Note(cmd.ErrOrStderr(), advisor.Advice(answer, f.fleet)...)
	}
	switch {
	case answer.OK():
		return nil
	case answer.Outcome() == verdict.Failed && answer.Complete():
		return errCheckFailed
	default:
		return exitStatus(statusUsage)
	}
}

// request adds what the flags and gpu.toml say about whole paths, and about the failures to accept.
func (f *verifyFlags) request(loaded *fleet.Fleet, options judge.Options, paths []string) (request survey.Request, err error) {
	mode := cmp.Or(config.ContainerMode(f.containerMode), loaded.Config.Verify.ContainerMode.Value)
	if mode != config.Legacy && mode != config.CDI {
		return request, problem.New("--container-mode is %q", mode).Fix("write legacy or cdi")
	}
	request = survey.Request{Options: options, Paths: paths, Walk: *f.walk, Follow: f.follow, AllowEmpty: f.allowEmpty, UsesCDI: mode == config.CDI}
	request.Rules.TargetsWithout = loaded.TargetsWithout
	for _, rule := range loaded.Config.Rules {
		if rule.IsForShipped() {
			request.Rules.List = append(request.Rules.List, survey.Rule{At: rule.At.String(), Packages: rule.Packages, Binaries: rule.Binaries,
				Covers: func(target gencode.Target) bool { return loaded.Covers(&rule, target) }})
		}
	}
	if f.baseline != "" {
		request.Baseline, err = report.ReadBaseline(f.baseline)
	}
	return request, err
}

// options joins the flags and the policy of gpu.toml.
func (f *verifyFlags) options(loaded *fleet.Fleet, checker *check.Checker) (options judge.Options, err error) {
	options = judge.Options{Targets: loaded.Targets(), Policy: check.Policy(loaded)}
	if f.runtime == "" {
		err = loaded.RequireTargets()
	} else {
		options.Runtime, err = judge.OpenRuntime(f.runtime)
	}
	if err != nil {
		return options, err
	}
	if f.allowPartial {
		options.Policy.AllowsPartial = judge.AllowAll
	}
	if f.deep {
		options.Depth, options.Assembler = judge.Deep, check.NewPTXAS(loaded, nil)
	}
	if f.all {
		options.Detail = judge.AllHoles
	}
	if !f.noLoad && len(options.Targets) > 0 {
		checker.WarmUp()
		options.Load = checker.LoadOptions()
	}
	return options, nil
}

func (f *verifyFlags) print(cmd *cobra.Command, results *survey.Report) error {
	style := report.Style{All: f.all}
	if f.json {
		if f.annotate {
			// The runner reads both streams, and stdout must stay JSON.
			style.Annotations(cmd.ErrOrStderr(), results)
		}
		return style.JSON(cmd.OutOrStdout(), cmd.ErrOrStderr(), results)
	}
	style.Report(cmd.OutOrStdout(), cmd.ErrOrStderr(), results)
	annotatesByDefault := !cmd.Flags().Changed("annotate") && os.Getenv("GITHUB_ACTIONS") == "true"
	if f.annotate || annotatesByDefault {
		style.Annotations(cmd.OutOrStdout(), results)
	}
	return nil
}
