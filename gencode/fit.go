package gencode

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/text"
)

type certainty int

const (
	no certainty = iota
	maybe
	yes
)

// fits tells whether an image's architecture suits the target's GPU, whatever
// its version or compression.
func fits(image Image, target Target) certainty {
	code, gpu := image.Arch.Capability, target.Arch.Capability
	switch {
	case code == gpu:
		return yes
	case code > gpu:
		return no
	case image.Kind != SASS && image.Arch.Variant == Plain:
		return yes
	case code == thorBefore13 && gpu == thorFrom13:
		return maybe
	case image.Arch.Variant == Specific || code.Major() != gpu.Major():
		return no
	}
	return crossesMinors(image, target)
}

const orin Capability = 87

// crossesMinors applies the Jetson exceptions to code for a lower minor.
func crossesMinors(image Image, target Target) certainty {
	code, gpu := image.Arch.Capability.Generation(), target.Arch.Capability.Generation()
	have := target.DriverCUDA()
	lifted := func(g Generation) bool { return !g.isolatedUntil.IsZero() && !have.Before(g.isolatedUntil) }
	switch {
	case code.isolated && lifted(code):
		// Only nvlink is known to accept this; no driver has been seen to.
		return maybe
	case code.isolated:
		return no
	case !gpu.isolated || lifted(gpu):
		return yes
	case gpu.Capability == orin:
		// NVIDIA's guide promises nothing here, and owners of the board report both results: see doubtAbout.
		return maybe
	case have.IsZero() && !gpu.isolatedUntil.IsZero() && image.Toolkit.Major >= gpu.isolatedUntil.Major:
		// Drivers on both sides of the change run this toolkit's code.
		return maybe
	default:
		return no
	}
}

func doubtAbout(image Image, target Target) string {
	if image.Arch.Capability == thorBefore13 {
		return fmt.Sprintf("it has %s, Thor's name before CUDA 13, and whether a driver that reports 11.0 takes that is undocumented", image)
	}
	isDesktopCode := !image.Arch.Capability.Generation().isolated
	if target.Arch.Capability == orin && isDesktopCode {
		// bitsandbytes pull 1939 ran sm_80 SASS on an Orin, and JAX pull 40492 got error 209 from it.
		doubt := fmt.Sprintf("it has %s, and before CUDA %s an Orin has been seen both to run desktop SASS and to refuse it with error 209",
			image, orin.Generation().isolatedUntil)
		if target.DriverCUDA().IsZero() {
			doubt += "; no driver is declared"
		}
		return doubt
	}
	if target.DriverCUDA().IsZero() && isDesktopCode {
		return fmt.Sprintf("it has %s, which a Jetson takes only under a driver for CUDA %s or later, and no driver is declared",
			image, target.Arch.Capability.Generation().isolatedUntil)
	}
	return fmt.Sprintf("it has %s, which is Jetson code, and whether %s runs that on %s is undocumented",
		image, target.driverLabel(), target.Arch.Capability)
}

// describeMismatch says what a module holds and why none of it suits the GPU.
func describeMismatch(images []Image, target Target) string {
	var holdings []string
	labels := map[Kind]string{SASS: "SASS", PTX: "PTX", LTO: "LTO-IR"}
	for _, kind := range []Kind{SASS, PTX, LTO} {
		if found := sortedArchs(images, kind); len(found) > 0 {
			holdings = append(holdings, labels[kind]+" for "+text.And(found))
		}
	}
	if len(holdings) == 0 {
		return "it has no images"
	}
	verdict := "none of these runs"
	if len(images) == 1 {
		verdict = "that does not run"
	}
	reason := fmt.Sprintf("it has %s; %s on %s", strings.Join(holdings, ", and "), verdict, blankGPU)
	if miss := nearMiss(images, target); miss != "" {
		reason += " (" + miss + ")"
	}
	return reason
}

// nearMiss explains the image that a reader would most expect to run.
func nearMiss(images []Image, target Target) string {
	gpu := target.Arch.Capability
	ordered := slices.SortedFunc(slices.Values(images), func(a, b Image) int { return b.Arch.Compare(a.Arch) })
	for _, image := range ordered {
		code := image.Arch.Capability
		switch {
		case code > gpu:
		case image.Kind == LTO && fits(image, target) == yes:
			return "no driver loads LTO-IR; it needs a device link"
		case image.Arch.Variant == Specific:
			return fmt.Sprintf("%s is architecture-specific: it fits %s only", image, code)
		case code.Major() == gpu.Major() && code.Generation().isolated:
			return fmt.Sprintf("%s is Jetson code, which does not serve other GPUs", image)
		case code.Major() == gpu.Major() && !gpu.Generation().isolatedUntil.IsZero():
			return fmt.Sprintf("a Jetson takes desktop SASS only under a driver for CUDA %s or later", gpu.Generation().isolatedUntil)
		case code.Major() == gpu.Major() && gpu.Generation().isolated:
			return "a Jetson does not take desktop SASS"
		case image.Arch.Variant == Family:
			return fmt.Sprintf("%s fits the %d.x family only", image, code.Major())
		}
	}
	if lowest := ordered[len(ordered)-1].Arch.Capability; lowest > gpu {
		return "its lowest image is for " + lowest.String()
	}
	return ""
}
