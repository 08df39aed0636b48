package gencode

import "fmt"

// selectViaCricket adds Cricket's limits to the server's driver. Its client
// reads kernel parameters out of every cubin, skips PTX, and unpacks LZ4 only.
func selectViaCricket(images []Image, target Target) Selection {
	selection := selectDirect(images, target)
	if selection.Picked >= 0 && images[selection.Picked].Kind == PTX {
		if selection.Fit.Loads() {
			selection.Reason = fmt.Sprintf("it has no SASS for %s, and Cricket reads kernel parameters from SASS only", target.Arch.Capability)
		} else {
			selection.Reason += "; Cricket also needs SASS, since it reads kernel parameters from there"
		}
		selection.Fit, selection.Fix, selection.Warning = Fails, buildFor(target), ""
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
		break
	}
	return selection
}

// selectViaSimulator picks as GPGPU-Sim does: it interprets PTX up to the
// simulated capability and has no driver.
func selectViaSimulator(images []Image, target Target) Selection {
	if ptx := best(images, PTX, target, yes); ptx >= 0 {
		return Selection{Fit: JIT, Picked: ptx, Reason: fmt.Sprintf("GPGPU-Sim interprets the %s PTX", images[ptx])}
	}
	number := target.Arch.Number()
	return Selection{Fit: Fails, Picked: -1,
		Reason: fmt.Sprintf("it has no PTX for %s or lower, and GPGPU-Sim runs PTX only (\"no PTX implementation\")", target.Arch.Capability),
		Fix:    fmt.Sprintf("build it with -gencode=arch=compute_%s,code=compute_%s", number, number)}
}
