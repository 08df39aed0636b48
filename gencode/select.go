package gencode

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// This file is the driver's rule for picking one of a module's images.
//
// The driver first looks for SASS that fits the GPU: that of the GPU itself, or of
// a lower minor version within its major one (fit.go has the exceptions). It takes
// the highest, and of equal ones the most specific, so sm_90a beats sm_90. Only if
// no SASS fits does it look for PTX, again the highest that is not above the GPU.
//
// It picks by architecture alone, and does not try a second image. Take a module
// with compute_80 PTX from CUDA 12.9 and compute_90 PTX from CUDA 13.2, on an H100
// with driver 580. The driver picks compute_90, finds its version too new, and
// gives error 222, although the other image would have loaded. So Select picks
// first, and then asks whether the driver can read what it picked (obstacle.go).
//
// Where NVIDIA promises nothing and no driver has been seen to decide, or where
// reports differ, the answer is Unsure, which never counts as loading.

// A Fit says how a module would load on a target.
type Fit string

// The fits, from best to worst.
const (
	Native     Fit = "native"     // SASS for exactly this GPU
	Compatible Fit = "compatible" // SASS of a lower minor
	JIT        Fit = "jit"        // the driver compiles PTX
	Unsure     Fit = "unsure"     // depends on something unknown or undocumented
	Fails      Fit = "fails"
)

// Loads reports whether the module is known to load.
func (f Fit) Loads() bool { return f == Native || f == Compatible || f == JIT }

// A Code is a CUDA error number.
type Code int

// The errors that the selection rule predicts.
const (
	InsufficientDriver    Code = 35
	NoDevice              Code = 100
	InvalidImage          Code = 200
	NoKernelImage         Code = 209
	InvalidPTX            Code = 218
	UnsupportedPTXVersion Code = 222
	SymbolNotFound        Code = 500
)

// A Selection is what a driver would do with one module.
type Selection struct {
	Fit Fit

	// Picked is the index of the image that the driver would take, even if it
	// then fails, or -1.
	Picked int

	// Code is the error that the driver would give, or 0 when there is none
	// or it is not known.
	Code Code

	// NeedsCUDA is the CUDA release of the oldest driver that loads the picked
	// image on this GPU, or zero when the tables do not tell.
	NeedsCUDA Version

	// Reason explains every fit but Native and Compatible.
	Reason string

	// Fix says what would make a module load that does not.
	Fix string

	// Warning names a risk for a module that loads, such as a known-bad driver
	// above the target's floor.
	Warning string

	draft draft
}

// Select predicts which of a module's images the target's driver picks, and
// whether it loads. The target's variant plays no part: a GPU takes any code
// that fits it.
func Select(images []Image, target Target) Selection {
	if err := target.CheckDriver(); err != nil {
		return Selection{Fit: Fails, Picked: -1, Code: NoDevice, Reason: err.Error(),
			Fix: "declare the driver that this GPU really runs"}
	}
	switch target.Via {
	case Cricket:
		return selectViaCricket(images, target).finish(target)
	case GPGPUSim:
		return selectViaSimulator(images, target).finish(target)
	}
	selection := selectDirect(images, target)
	if selection.Fit.Loads() && selection.Warning == "" {
		selection.Warning = cmp.Or(doubtAboutThor(images, target), doubtAboutChip(images, target))
	}
	return selection.finish(target)
}

func selectDirect(images []Image, target Target) Selection {
	if sass := best(images, SASS, target, yes); sass >= 0 {
		return judgePicked(images, sass, target)
	}
	selection := noImage(images, target)
	if ptx := best(images, PTX, target, yes); ptx >= 0 {
		selection = judgePicked(images, ptx, target)
	}
	// Doubtful SASS matters only when there is no PTX to fall back on.
	if selection.Fit == Fails {
		for _, kind := range []Kind{SASS, PTX} {
			if doubtful := best(images, kind, target, maybe); doubtful >= 0 {
				return Selection{Fit: Unsure, Picked: doubtful, Reason: doubtAbout(images[doubtful], target), Fix: buildFor(target, images...)}
			}
		}
	}
	return selection
}

// doubtAboutChip returns a warning for code that misses the rarer of two chips
// which were sold under the target's name. Only Fermi and Kepler parts have one.
func doubtAboutChip(images []Image, target Target) string {
	if target.Model == "" || target.Local || target.Arch.Capability.Major() > 3 {
		return ""
	}
	for _, other := range models() {
		if strings.HasPrefix(other.Name, target.Model+" (") && !selectDirect(images, Target{Arch: Arch{Capability: other.Capability}}).Fit.Loads() {
			return fmt.Sprintf("this name is read as %s, but it was also sold as the %q (%s), where the code does not load; write the board's compute capability instead",
				target.Arch.Capability, other.Name, other.Capability)
		}
	}
	return ""
}

// best returns the index of the most specific image of a kind that fits with
// the given certainty, or -1. Of two PTX images for one architecture, drivers take
// the last if that is the GPU's own plain one, and otherwise the first.
func best(images []Image, kind Kind, target Target, wanted certainty) int {
	found := -1
	for i, image := range images {
		if image.Kind != kind || fits(image, target) != wanted {
			continue
		}
		lastWins := kind == PTX && image.Arch == target.Arch.plain()
		winsTie := found >= 0 && lastWins && image.Arch == images[found].Arch
		if found < 0 || image.Arch.Compare(images[found].Arch) > 0 || winsTie {
			found = i
		}
	}
	return found
}

func noImage(images []Image, target Target) Selection {
	return Selection{Fit: Fails, Picked: -1, Code: NoKernelImage, Reason: describeMismatch(images, target), Fix: buildFor(target, images...)}
}

// buildFor advises SASS for the target in place of some images. It also names the
// newest toolkit that will do, if the GPU sets a limit or their toolkit is too new for the driver.
func buildFor(target Target, images ...Image) string {
	fix := "build it with " + blankSASSFlag
	last := target.Arch.Capability.Generation().lastUsableToolkit()
	isTooNew := func(toolkit Version) bool { return !target.DriverCUDA().IsZero() && !target.runsToolkit(toolkit) }
	if isTooNew(last) || slices.ContainsFunc(images, func(image Image) bool { return isTooNew(image.Toolkit) }) {
		for _, release := range slices.Backward(releases()) {
			if release.HasToolkit && !isTooNew(release.Version) && !release.Toolkit().Dropped(target.Arch.Capability) {
				last = release.Version
				break
			}
		}
	}
	if !last.IsZero() {
		fix += fmt.Sprintf(", with CUDA %s or older", last)
	}
	return fix
}

// judgePicked decides whether the driver can read the image that it picked.
// It does not fall back to another one.
func judgePicked(images []Image, picked int, target Target) Selection {
	selection := judgeImage(images[picked], target)
	selection.Picked = picked
	if doubt, found := doubtAboutTwins(images, selection, target); found {
		return doubt
	}
	if !selection.Fit.Loads() {
		return selection
	}
	for _, other := range images {
		if mayUpsetOldDrivers(other) {
			if target.predatesZstd() {
				return doubtAboutZstd(other, picked, target)
			}
			selection.NeedsCUDA = slices.MaxFunc([]Version{selection.NeedsCUDA, firstCUDAWithZstd()}, Version.Compare)
		}
	}
	return selection
}

// doubtAboutTwins finds a second image for the picked architecture that would fare
// differently. Which of the two wins is undocumented. The order that best follows
// was seen for plain PTX, under drivers 580 and 595, and is trusted from there on.
func doubtAboutTwins(images []Image, selection Selection, target Target) (Selection, bool) {
	picked := images[selection.Picked]
	if picked.Kind == PTX && picked.Arch.Variant == Plain && target.DriverCUDA().Major >= 13 {
		return Selection{}, false
	}
	for _, other := range images {
		if other == picked || other.Kind != picked.Kind || other.Arch != picked.Arch {
			continue
		}
		doubt := judgeImage(other, target)
		if doubt.Fit.Loads() == selection.Fit.Loads() {
			continue
		}
		if doubt.Fit.Loads() {
			doubt = selection
		}
		doubt.Fit, doubt.Picked, doubt.Code = Unsure, selection.Picked, 0
		doubt.Reason = fmt.Sprintf("it has two %s images, and for one of them: %s", other, doubt.Reason)
		return doubt, true
	}
	return Selection{}, false
}

func judgeImage(image Image, target Target) Selection {
	needs := cudaNeeded(image, target)
	if obstacle, found := driverObstacle(image, target); found {
		obstacle.NeedsCUDA = needs
		return obstacle
	}
	switch {
	case image.Kind == PTX:
		return judgeJIT(image, target, needs)
	case image.Arch.Capability == target.Arch.Capability:
		return Selection{Fit: Native, NeedsCUDA: needs}
	default:
		return Selection{Fit: Compatible, NeedsCUDA: needs}
	}
}

func judgeJIT(image Image, target Target, needs Version) Selection {
	selection := Selection{Fit: JIT, NeedsCUDA: needs,
		Reason: fmt.Sprintf("it has no SASS for %s, so the driver compiles the %s PTX at first use", blankGPU, image)}
	if target.DriverCUDA().IsZero() {
		selection.Reason += "; that needs " + describeDriverFor(needs, target.OS)
	}
	for _, bug := range jitBugs() {
		switch {
		case !bug.concerns(image, target):
		case bug.includes(target):
			return Selection{Fit: Fails, NeedsCUDA: needs,
				Reason: fmt.Sprintf("it has no SASS for %s, and %s", blankGPU, bug.describe(image)),
				Fix:    fmt.Sprintf("%s, or use driver %s or later", buildFor(target, image), bug.fixed)}
		case bug.liesAhead(target):
			selection.Warning = bug.describe(image)
		}
	}
	return selection
}

// Linkable reports whether a device link for arch finds code among the images
// of a relocatable module. The linker compiles PTX and LTO-IR as a driver
// compiles PTX, with no limit on their version.
func Linkable(images []Image, arch Arch) bool {
	target := Target{Arch: arch}
	return slices.ContainsFunc(images, func(image Image) bool { return fits(image, target) == yes })
}

// sortedArchs returns the distinct architectures of one kind, lowest first.
func sortedArchs(images []Image, kind Kind) []Image {
	var found []Image
	for _, image := range images {
		if image.Kind == kind {
			found = append(found, Image{Kind: kind, Arch: image.Arch})
		}
	}
	slices.SortFunc(found, func(a, b Image) int { return a.Arch.Compare(b.Arch) })
	return slices.Compact(found)
}
