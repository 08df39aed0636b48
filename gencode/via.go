package gencode

import "fmt"

// selectViaCricket adds Cricket's limits to the server's driver. Its client
// reads kernel parameters out of every cubin, skips PTX, and unpacks LZ4 only.
// It then sends the whole fatbin to the server.
func selectViaCricket(images []Image, target Target) Selection {
	selection := selectDirect(images, target)
	if selection.Picked >= 0 && images[selection.Picked].Kind == PTX {
		selection = withoutJIT(selection, images, target)
	}
	for _, image := range images {
		if image.Kind != SASS || image.Compression != Zstd {
			continue
		}
		reason := fmt.Sprintf("its %s SASS is compressed with zstd, and Cricket unpacks LZ4 only", image)
		if selection.Fit.Loads() {
			return Selection{Fit: Fails, Picked: selection.Picked, Reason: reason, Fix: "build it with --compress-mode=speed"}
		}
		selection.Fit = Fails
		selection.Reason += "; " + reason
		selection.Fix += ", and with --compress-mode=speed"
		break
	}
	return selection
}

// withoutJIT restates a selection of PTX, which Cricket's client cannot read.
func withoutJIT(selection Selection, images []Image, target Target) Selection {
	gpu := target.Arch.Capability
	switch {
	case !selection.Fit.Loads():
		selection.Reason += "; Cricket also needs SASS, since it reads kernel parameters from there"
	case len(sortedArchs(images, SASS)) > 0:
		selection.Fit = Unsure
		selection.Reason = fmt.Sprintf("it has no SASS for %s, so Cricket would read kernel parameters from another GPU's SASS while its server compiles the PTX, which is not known to work", gpu)
	default:
		selection.Fit = Fails
		selection.Reason = fmt.Sprintf("it has no SASS for %s, and Cricket reads kernel parameters from SASS only", gpu)
	}
	selection.Fix, selection.Warning = buildFor(target), ""
	return selection
}

// selectViaSimulator picks for GPGPU-Sim, which interprets PTX and has no
// driver. PTX above the simulated capability does not count, though the
// simulator tries to parse it too.
func selectViaSimulator(images []Image, target Target) Selection {
	if ptx := best(images, PTX, target, yes); ptx >= 0 {
		return Selection{Fit: JIT, Picked: ptx, Reason: fmt.Sprintf("GPGPU-Sim interprets the %s PTX", images[ptx])}
	}
	number := target.Arch.Number()
	return Selection{Fit: Fails, Picked: -1,
		Reason: fmt.Sprintf("it has no PTX for %s or lower, and GPGPU-Sim runs PTX only (\"no PTX implementation\")", target.Arch.Capability),
		Fix:    fmt.Sprintf("build it with -gencode=arch=compute_%s,code=compute_%s", number, number)}
}
