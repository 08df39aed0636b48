package nvcc

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/compile"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/proc"
)

// A Failure is a run of nvcc or of the host linker that did not succeed.
type Failure struct {
	proc.Exit

	// Job is the call that failed. Its Toolkit is nil for a host link.
	Job Job

	// Pieces tell for each architecture whether the source compiles, and Rule is the
	// one that chose them, or nil. Pieces is empty unless device code has failed.
	Pieces []Piece
	Rule   *config.Rule
}

func (f Failure) Unwrap() error { return f.Exit }

// blame returns a run's pieces with those marked that do not compile, or nil if the
// failure is not one of device code. A compile stops at its first error, so the
// pieces that it did not reach are tried one by one with compiles. An error that the
// host's pass finds, as most are, costs nothing more.
func blame(r run, failure compile.Failure, compiles func(Piece) bool) []Piece {
	isOfAssembler := regexp.MustCompile(`(?m)^ptxas .*error +:`).MatchString(failure.Stderr)
	// nvcc's status is 2 for an error in the host's pass, and 1 for one in a device's.
	// An #error gives 1 in either, and is quick to try again.
	isOfCompiler := failure.Status == 1 && regexp.MustCompile(`detected in the compilation of|#error`).MatchString(failure.Stderr)
	isOfDeviceCode := len(failure.Failed) > 0 || isOfAssembler || isOfCompiler
	if !isOfDeviceCode || failure.Signal != 0 || len(r.pieces) == 0 || len(r.line.DeviceSources()) == 0 {
		return nil
	}
	// The failure names passes. An error of ptxas in a pass that has added SASS may be that SASS's
	// alone, so it does not settle whether the pass itself compiles.
	failed := map[gencode.Arch]bool{}
	for _, pass := range failure.Compiled {
		failed[pass] = false
	}
	for _, pass := range failure.Failed {
		isDivided := slices.ContainsFunc(r.pieces, func(p Piece) bool { return p.isAssembly && p.pass == pass })
		if !isOfAssembler || !isDivided {
			failed[pass] = true
		}
	}
	passes := lists.Filter(r.pieces, func(p Piece) bool { return !p.isAssembly })
	fails := func(pass Piece) bool {
		if _, isKnown := failed[pass.pass]; !isKnown {
			isOnlyCause := len(r.pieces) == 1 || len(passes) == 1 && !isOfAssembler
			failed[pass.pass] = isOnlyCause || !compiles(pass)
		}
		return failed[pass.pass]
	}
	// A typo in device code fails in the first pass and in the last. Those between are then not tried.
	isGeneral := len(failure.Compiled) == 0 && fails(passes[0]) && fails(passes[len(passes)-1])
	pieces := slices.Clone(r.pieces)
	for i, piece := range pieces {
		pass := Piece{Arch: piece.pass, pass: piece.pass}
		switch {
		case isGeneral && piece.pass.Variant == gencode.Plain, fails(pass):
			pieces[i].Failed = true
		case piece.isAssembly && isOfAssembler && !slices.Contains(failure.Compiled, piece.pass):
			pieces[i].Failed = !compiles(piece)
		}
	}
	return pieces
}

// compiles tries one piece of a run by itself, and keeps nothing of it.
func compiles(ctx context.Context, runner compile.Runner, r run, piece Piece) bool {
	scratch, err := runner.Guard.ScratchPath("trial")
	if err != nil {
		return false
	}
	line := r.line.WithoutPhase().WithoutArchs().WithoutDependencies().
		Without(cmdline.OutputFile, cmdline.OutputDir).WithOnlyInputs(r.line.DeviceSources()...)
	if line.Phase() != cmdline.Compile {
		line = line.With("-c")
	}
	return runner.Succeeds(ctx, line.WithPairs(r.pairsOf(piece)).With("-odir", filepath.Dir(scratch)))
}
