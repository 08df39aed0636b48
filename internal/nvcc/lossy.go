package nvcc

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/kernels"
)

// An architecture that gogpu adds can take a kernel away. With -arch=sm_75, plain
// nvcc's program runs on an H100 from its compute_75 PTX, and so has a kernel that
// stands under "#if __CUDA_ARCH__ < 800". The driver prefers gogpu's sm_90 image,
// where that kernel is absent or hollow.
//
// Such a pass is called lossy here. Its code is compiled again from the caller's
// pass, as "arch=compute_75,code=sm_90", which is what the driver would have made
// of the PTX. A pass that also has a kernel of its own stays, because the source
// then chooses its kernels by GPU. The checker reports what that one lacks.
//
// An added pass that does not compile is replaced in the same way. Code that calls
// __shfl_down, for one, compiles as compute_60 and not as compute_70 or later.

// A loss is what an added pass lacks beside the caller's pass that would have run in its place.
type loss struct {
	callers gencode.Arch
	example string
}

// replaceLossyPasses compiles a step again if it has lossy passes. It returns the step as it was run last.
func (c *call) replaceLossyPasses(ctx context.Context, s step) (step, error) {
	losses := s.losses(c.outputs, c.Toolkit.Version)
	if len(losses) == 0 {
		return s, nil
	}
	again := s
	for arch, loss := range losses {
		again = again.withPassFrom(arch, loss.callers)
	}
	if held, err := c.compileAgain(ctx, again); err != nil {
		_, _ = held.WriteTo(c.Stderr)
		return again, err
	}
	for _, arch := range slices.SortedFunc(maps.Keys(losses), gencode.Arch.Compare) {
		c.tellOfReplaced(s, "would lose "+losses[arch].example, arch, losses[arch].callers)
	}
	return again, nil
}

// replaceFailedPasses compiles a step again if only added passes have failed, and
// the caller's can stand in for all of them. Otherwise it returns the failure.
func (c *call) replaceFailedPasses(ctx context.Context, s step, failure Failure) (step, error) {
	displaced, failed := s.displacedPasses(c.Toolkit.Version), failure.failedPasses()
	again := s
	for _, arch := range failed {
		callers, found := displaced[arch]
		if !found {
			return s, failure
		}
		again = again.withPassFrom(arch, callers)
	}
	if _, err := c.compileAgain(ctx, again); err != nil {
		return s, cmp.Or(context.Cause(ctx), error(failure))
	}
	for _, arch := range failed {
		c.tellOfReplaced(s, "has errors", arch, displaced[arch])
	}
	return again, nil
}

// withPassFrom returns the step with the code of one virtual architecture compiled from another.
func (s step) withPassFrom(added, callers gencode.Arch) step {
	var pairs []gencode.Pair
	for _, pair := range s.pairs {
		if pair.Virtual == added {
			if pair.Virtual = callers; pair.Kind == gencode.PTX {
				pair.Arch = callers
			}
		}
		if !slices.Contains(pairs, pair) {
			pairs = append(pairs, pair)
		}
	}
	return s.withArchs(pairs, s.host)
}

func (c *call) tellOfReplaced(s step, fault string, added, callers gencode.Arch) {
	c.tell(fmt.Sprintf("note: %s %s as compute_%s, so its code for %s is compiled from your compute_%s",
		strings.Join(s.line.DeviceSources(), ", "), fault, added.Number(), added, callers.Number()))
}

// losses looks at the outputs of a step, and returns its lossy passes.
func (s step) losses(outputs openOutputs, toolkit gencode.Version) map[gencode.Arch]loss {
	displaced := s.displacedPasses(toolkit)
	if len(displaced) == 0 {
		return nil
	}
	losses, gains := map[gencode.Arch]loss{}, map[gencode.Arch]bool{}
	for module, pairs := range s.ownModules(outputs) {
		comparison, err := kernels.Compare(module)
		if err == nil && module.Host != nil {
			_, err = kernels.ReadHost(module.Host, []*kernels.Comparison{comparison})
		}
		if err != nil {
			return nil
		}
		// firstLacked names something that works in one pass and not in another.
		firstLacked := func(works, lacks gencode.Arch) (string, bool) {
			good := slices.IndexFunc(pairs, func(pair gencode.Pair) bool { return pair.Virtual == works })
			// PTX may keep an empty loop that its SASS has lost, so every image of the pass is asked.
			for entry, pair := range pairs {
				if pair.Virtual != lacks {
					continue
				}
				for _, finding := range comparison.In(module, entry) {
					if slices.Contains(finding.WorksIn, module.Entries[good].Arch) {
						return finding.Name, true
					}
				}
			}
			return "", false
		}
		for added, callers := range displaced {
			if name, found := firstLacked(callers, added); found {
				losses[added] = loss{callers, name}
			}
			if _, found := firstLacked(added, callers); found {
				gains[added] = true
			}
		}
	}
	maps.DeleteFunc(losses, func(arch gencode.Arch, _ loss) bool { return gains[arch] })
	return losses
}

// displacedPasses maps each pass that gogpu added to the caller's pass whose code that GPU would otherwise have run.
func (s step) displacedPasses(toolkit gencode.Version) map[gencode.Arch]gencode.Arch {
	// A device link gives its image the lowest virtual architecture of its inputs, which would mislead CUB in the others.
	if s.line.IsRelocatable() {
		return nil
	}
	var images []gencode.Image
	for _, pair := range s.callers {
		images = append(images, pair.Image(toolkit))
	}
	displaced := map[gencode.Arch]gencode.Arch{}
	for _, arch := range virtualArchs(s.pairs) {
		// "a" and "f" code is added only where gpu.toml asks for it.
		if arch.Variant != gencode.Plain || slices.Contains(virtualArchs(s.callers), arch) {
			continue
		}
		if selection := gencode.Select(images, gencode.Target{Arch: arch}); selection.Fit.Loads() {
			if callers := s.callers[selection.Picked].Virtual; slices.Contains(virtualArchs(s.pairs), callers) {
				displaced[arch] = callers
			}
		}
	}
	return displaced
}
