package nvcc

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A repair looks at an attempt, and may propose another run in place of the one that
// made it. It runs nothing and prints nothing. No repair adds a pass.
type repair func(run, attempt) (proposal, bool)

// A proposal is a run to try next.
type proposal struct {
	run run

	// purpose is shown under GOGPU_VERBOSE, and warnings are shown if the run succeeds.
	purpose  string
	warnings []verdict.Warning

	// isGuess tells that the earlier failure is the one to report if this run fails too.
	isGuess bool
}

func propose(r run, a attempt) (proposal, bool) {
	for _, repair := range []repair{withoutOptionalCode, withHostThatLinks, withFullerHost, withoutLTO} {
		if proposed, found := repair(r, a); found {
			return proposed, true
		}
	}
	return proposal{}, false
}

// withoutOptionalCode leaves out the pieces that failed, if the build can do without all of them.
func withoutOptionalCode(r run, a attempt) (proposal, bool) {
	p := proposal{run: r, purpose: "without the code that failed"}
	failed := lists.Filter(a.pieces, func(piece Piece) bool { return piece.Failed })
	for _, piece := range failed {
		p.run = p.run.withoutPiece(piece)
	}
	warn := func(format string, subject any) {
		p.warnings = append(p.warnings, verdict.Warning{File: strings.Join(r.line.DeviceSources(), ", "), Text: fmt.Sprintf(format, subject)})
	}
	isDeclared := func(target gencode.Target) bool { return !target.Local }
	for _, piece := range failed {
		isForLocals := len(piece.Targets) > 0 && !slices.ContainsFunc(piece.Targets, isDeclared)
		isOnlyPTX := lists.All(r.pairsOf(piece), func(pair gencode.Pair) bool { return pair.Kind == gencode.PTX })
		isForwardPTX := isOnlyPTX && len(piece.Targets) == 0
		switch {
		case !piece.Added:
			return proposal{}, false
		case piece.isAssembly && a.failed && stillRunsPass(p.run, piece, a.toolkit):
			// -Werror makes an error of what ptxas has to say about one GPU.
			warn(" does not assemble for %s, so that GPU runs other code of the same pass", piece.Arch)
		case isForwardPTX:
			// It is plain code, and a source that is built as "a" or "f" code may not compile so.
			warn(" does not compile as compute_%s PTX, so it has no code for GPUs newer than the fleet; "+
				"ptx = false in a [[rule]] or under [build] accepts that", piece.Arch.Number())
		case isForLocals && slices.ContainsFunc(r.targets, isDeclared):
			p.run.targets = lists.Without(p.run.targets, piece.Targets)
			fault := "does not compile for"
			if !a.failed {
				fault = "has kernels that would not work on"
			}
			warn(" %s, so it is built without that GPU", fault+" "+text.And(piece.Targets))
		default:
			return proposal{}, false
		}
	}
	p.run = withHostListOf(r, p.run)
	return p, len(failed) > 0
}

// withHostListOf gives a run that has lost a local GPU's pass the __CUDA_ARCH_LIST__ that it had.
// Thrust and CUB put the list into their names, so the file would otherwise not link with its
// neighbours. If that GPU runs code of another pass, the list stays shorter, since host code
// would otherwise take the lost pass for the one that runs.
func withHostListOf(whole, r run) run {
	lost := lists.Without(whole.targets, r.targets)
	runsOtherCode := slices.ContainsFunc(lost, func(target gencode.Target) bool { return picksOneOf(r.pairs, target) })
	if len(lost) == 0 || runsOtherCode || r.listIsSettled {
		return r
	}
	var entries []string
	for _, pass := range slices.SortedFunc(slices.Values(virtualArchs(whole.pairs)), gencode.Arch.Compare) {
		entries = append(entries, strconv.Itoa(10*int(pass.Capability)))
	}
	r.line = r.line.With("-Xcompiler=-U__CUDA_ARCH_LIST__,-D__CUDA_ARCH_LIST__=" + strings.Join(slices.Compact(entries), `\,`))
	r.listIsSettled = true
	return r
}

// stillRunsPass reports whether the targets of SASS that a run has lost load other code of the same pass.
func stillRunsPass(r run, lost Piece, toolkit gencode.Version) bool {
	return lists.All(lost.Targets, func(target gencode.Target) bool {
		selection := gencode.Select(imagesOf(r.pairs, toolkit), target)
		return selection.Fit.Loads() && r.pairs[selection.Picked].Virtual == lost.pass
	})
}

// withHostThatLinks tries another host architecture after an undefined reference. A
// kernel that the stub lacks may not link at all, and then there is no output to look at.
func withHostThatLinks(r run, a attempt) (proposal, bool) {
	if !a.failed || !strings.Contains(a.stderr, "undefined reference") {
		return proposal{}, false
	}
	host := r.plainHost
	if host == r.host {
		host = nearestHost(r.pairs, gencode.Arch{})
	}
	p, found := withHost(r, host)
	p.isGuess = true
	return p, found
}

// withFullerHost takes the host side from a pass that has seen more kernels.
func withFullerHost(r run, a attempt) (proposal, bool) { return withHost(r, r.betterHost(a.symbols)) }

func withHost(r run, host gencode.Arch) (proposal, bool) {
	if r.host == (gencode.Arch{}) || host == r.host || r.hostIsSettled {
		return proposal{}, false
	}
	r.hostIsSettled = true
	return proposal{run: r.withArchs(r.pairs, host), purpose: "to register the kernels of " + host.String()}, true
}

// withoutLTO links the SASS of the inputs in place of their LTO-IR. With LTO, nvlink
// labels compute_80 code that it links for sm_90 as compute_90. Host code reads that label
// as a kernel's ptxVersion. CUB, Thrust and others choose their launches by it, so they
// would refuse to run, or launch the wrong way.
func withoutLTO(r run, a attempt) (proposal, bool) {
	if !a.isMislabelled {
		return proposal{}, false
	}
	r.line = r.line.Without(cmdline.LTO)
	warning := verdict.Warning{Text: "linking without -dlto, under which CUB, Thrust and cudaFuncGetAttributes would see the wrong ptxVersion on a GPU that runs an older pass; " +
		"to keep it, name the architecture of each GPU"}
	return proposal{run: r, purpose: "without LTO", warnings: []verdict.Warning{warning}}, true
}

func (r run) linksWithLTO() bool {
	return r.line.Has(cmdline.LTO) && r.line.Phase() >= cmdline.DeviceLink && len(r.pieces) > 0
}
