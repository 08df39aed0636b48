package nvcc

import (
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
)

// nvcc compiles a source once for each virtual architecture. Each of those
// passes writes a stub file, which registers the kernels and device variables
// that the pass has seen, but the host object includes only one of the stubs.
// A kernel that is missing from that stub cannot be launched on any GPU, even
// if the GPU's own image has it (error 98), or it does not link at all.
//
// This file calls the architecture of that stub the host architecture. nvcc
// takes -arch first, wherever it stands, then each -gencode in order, and uses
// the last virtual architecture that it had not met before:
//
//	-arch=sm_90                                    compute_90
//	-arch=sm_90 -gencode arch=compute_75,...       compute_75
//	-gencode ...90 -gencode ...80 -gencode ...90   compute_80
//
// Appending a pass for the fleet would therefore change which kernels
// exist. So gogpu orders the flags to keep the host architecture that the
// caller's own flags give. Where the caller chose none, it is the highest,
// because guards nearly always read "__CUDA_ARCH__ >= N".
//
// That choice is checked against the output, whose images show what each pass
// saw. If another pass saw all that plain nvcc would register and more, or the
// chosen one saw less, the source is compiled again with that host architecture.

// virtualArchs returns the virtual architectures in the order of nvcc's passes.
func virtualArchs(pairs []gencode.Pair) []gencode.Arch {
	return text.Distinct(lists.Map(pairs, func(pair gencode.Pair) gencode.Arch { return pair.Virtual }))
}

// hostArch returns the host architecture of pairs in nvcc's order, or zero for none.
func hostArch(pairs []gencode.Pair) gencode.Arch {
	archs := virtualArchs(pairs)
	if len(archs) == 0 {
		return gencode.Arch{}
	}
	return archs[len(archs)-1]
}

// nearestHost picks the host architecture among the pairs: the wanted one, or
// else the next above it, or else the highest.
func nearestHost(pairs []gencode.Pair, wanted gencode.Arch) gencode.Arch {
	archs := slices.SortedFunc(slices.Values(virtualArchs(pairs)), gencode.Arch.Compare)
	for i, arch := range archs {
		reachesWanted := wanted != (gencode.Arch{}) && arch.Compare(wanted) >= 0
		if reachesWanted || i == len(archs)-1 {
			return arch
		}
	}
	return gencode.Arch{}
}

// withHostLast orders pairs so that nvcc makes the host side from host.
func withHostLast(pairs []gencode.Pair, host gencode.Arch) []gencode.Pair {
	if hostArch(pairs) == host {
		return pairs
	}
	own := lists.Filter(pairs, func(pair gencode.Pair) bool { return pair.Virtual == host })
	return append(lists.Without(pairs, own), own...)
}

// withArchs returns the run with exactly these pairs, and the host architecture nearest to host.
func (r run) withArchs(pairs []gencode.Pair, host gencode.Arch) run {
	r.pairs, r.host, r.plainHost = pairs, nearestHost(pairs, host), nearestHost(pairs, r.plainHost)
	r.line = r.line.WithoutArchs().WithPairs(withHostLast(pairs, r.host))
	return r
}

// betterHost returns the architecture whose stub would register the most kernels and
// variables, among those that lose none of plain nvcc's.
func (r run) betterHost(modules []symbols) gencode.Arch {
	archs := virtualArchs(r.pairs)
	count, unfit := map[gencode.Arch]int{}, map[gencode.Arch]bool{}
	for _, module := range modules {
		if len(module) < len(archs) {
			// LTO-IR shows no names.
			return r.host
		}
		for _, arch := range archs {
			count[arch] += len(module[arch])
			unfit[arch] = unfit[arch] || len(lists.Without(module[r.plainHost], module[arch])) > 0
		}
	}
	best := r.host
	for _, arch := range archs {
		if beatsBest := unfit[best] || count[arch] > count[best]; beatsBest && !unfit[arch] {
			best = arch
		}
	}
	return best
}

// symbols are the kernels and variables of one module in each pass.
type symbols map[gencode.Arch][]string

// symbolsOf reads a module, given the pair of each entry.
func symbolsOf(module *fatbin.Module, pairs []gencode.Pair) symbols {
	byPass, isFromSASS := symbols{}, map[gencode.Arch]bool{}
	for i, pair := range pairs {
		// PTX and SASS do not list quite the same, so one kind is compared where there is a choice.
		if isFromSASS[pair.Virtual] {
			continue
		}
		if contents, err := module.Contents(i); err == nil && !contents.Opaque {
			byPass[pair.Virtual] = slices.Concat(contents.KernelNames(), contents.Variables)
			isFromSASS[pair.Virtual] = pair.Kind == gencode.SASS
		}
	}
	return byPass
}
