package gencode

import (
	"fmt"
	"slices"
)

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

	// Warning names a known-bad driver above the target's floor.
	Warning string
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
		return selectViaCricket(images, target)
	case GPGPUSim:
		return selectViaSimulator(images, target)
	default:
		return selectDirect(images, target)
	}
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
				return Selection{Fit: Unsure, Picked: doubtful, Reason: doubtAbout(images[doubtful], target), Fix: buildFor(target)}
			}
		}
	}
	return selection
}

// best returns the index of the most specific image of a kind that fits with
// the given certainty, or -1.
func best(images []Image, kind Kind, target Target, wanted certainty) int {
	found := -1
	for i, image := range images {
		if image.Kind == kind && fits(image, target) == wanted && (found < 0 || image.Arch.Compare(images[found].Arch) > 0) {
			found = i
		}
	}
	return found
}

func noImage(images []Image, target Target) Selection {
	return Selection{Fit: Fails, Picked: -1, Code: NoKernelImage, Reason: describeMismatch(images, target), Fix: buildFor(target)}
}

func buildFor(target Target) string {
	arch := target.Arch
	fix := fmt.Sprintf("build it with -gencode=arch=compute_%s,code=%s", arch.Number(), arch)
	if last := arch.Capability.Generation().LastToolkit; !last.IsZero() {
		fix += fmt.Sprintf(", with CUDA %s or older", last)
	}
	return fix
}

// judgePicked decides whether the driver can read the image that it picked.
// It does not fall back to another one.
func judgePicked(images []Image, picked int, target Target) Selection {
	selection := judgeImage(images[picked], target)
	selection.Picked = picked
	if !selection.Fit.Loads() {
		return selection
	}
	for _, other := range images {
		// Which of two entries for one architecture wins is undocumented.
		twin := other != images[picked] && other.Kind == images[picked].Kind && other.Arch == images[picked].Arch
		if !twin {
			continue
		}
		if alternative := judgeImage(other, target); !alternative.Fit.Loads() {
			alternative.Fit, alternative.Picked, alternative.Code = Unsure, picked, 0
			alternative.Reason = fmt.Sprintf("it has two %s images, and for one of them: %s", other, alternative.Reason)
			return alternative
		}
	}
	return selection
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
		Reason: fmt.Sprintf("it has no SASS for %s, so the driver compiles the %s PTX at first use", target.Arch.Capability, image)}
	if target.DriverCUDA().IsZero() {
		selection.Reason += "; that needs " + describeDriverFor(needs, target.OS)
	}
	for _, bug := range jitBugs() {
		switch {
		case !bug.concerns(image, target):
		case bug.includes(target):
			return Selection{Fit: Fails, NeedsCUDA: needs,
				Reason: fmt.Sprintf("it has no SASS for %s, and %s", target.Arch.Capability, bug.describe(image)),
				Fix:    fmt.Sprintf("%s, or use driver %s or later", buildFor(target), bug.fixed)}
		case bug.liesAhead(target):
			selection.Warning = bug.describe(image)
		}
	}
	return selection
}

// cudaNeeded returns the release of the oldest driver that loads an image on the target's GPU.
func cudaNeeded(image Image, target Target) Version {
	needs := []Version{target.Arch.Capability.Generation().FirstCUDA}
	if image.Kind == PTX {
		needs = append(needs, ReleaseOfISA(image.ISA))
	} else {
		needs = append(needs, oldestCUDAFor(image.Toolkit))
		if image.Arch.Variant == Family {
			needs = append(needs, image.Arch.firstToolkit())
		}
	}
	if image.Compression == Zstd {
		needs = append(needs, firstCUDAWithZstd())
	}
	return slices.MaxFunc(needs, Version.Compare)
}

func firstCUDAWithZstd() Version { return Version{12, 4} }

// driverObstacle finds what keeps the target's driver from reading an image.
func driverObstacle(image Image, target Target) (Selection, bool) {
	have := target.DriverCUDA()
	if image.Kind == PTX && image.ISA.IsZero() {
		return Selection{Fit: Unsure, Reason: fmt.Sprintf("its %s PTX states no ISA version", image), Fix: buildFor(target)}, true
	}
	if have.IsZero() {
		return Selection{}, false
	}
	var obstacle Selection
	switch {
	case image.Kind == PTX && isaOf(have).Before(image.ISA):
		obstacle = Selection{Fit: Fails, Code: UnsupportedPTXVersion,
			Reason: fmt.Sprintf("it has no SASS for %s, and its %s PTX is version %s (CUDA %s), while %s reads PTX up to %s (CUDA %s)",
				target.Arch.Capability, image, image.ISA, ReleaseOfISA(image.ISA), target.driverLabel(), isaOf(have), have),
			Fix: fmt.Sprintf("%s, or use %s", buildFor(target), describeDriverFor(ReleaseOfISA(image.ISA), target.OS))}
		if image.Compression == Zstd && have.Before(firstCUDAWithZstd()) {
			// The driver cannot unpack it to see its version.
			obstacle.Code = InvalidImage
			obstacle.Reason += " and no zstd, which the PTX is compressed with"
		}
	case image.Compression == Zstd && have.Before(firstCUDAWithZstd()):
		need := describeDriverFor(firstCUDAWithZstd(), target.OS)
		obstacle = Selection{Fit: Fails, Code: InvalidImage,
			Reason: fmt.Sprintf("its %s image is compressed with zstd, which needs %s", image, need),
			Fix:    "build it with --compress-mode=speed, or use " + need}
	case image.Kind == SASS && have.Major < image.Toolkit.Major:
		need := describeDriverToRun(image.Toolkit, target.OS)
		obstacle = Selection{Fit: Fails,
			Reason: fmt.Sprintf("its %s SASS is from CUDA %d, which needs %s", image, image.Toolkit.Major, need),
			Fix:    fmt.Sprintf("build it with CUDA %d, or use %s", have.Major, need)}
	case image.Kind == SASS && image.Arch.Variant == Family && have.Before(image.Arch.firstToolkit()):
		obstacle = Selection{Fit: Unsure,
			Reason: fmt.Sprintf("family code (%s) is newer than %s, and what such a driver does with it is undocumented", image, target.driverLabel()),
			Fix:    "use " + describeDriverFor(image.Arch.firstToolkit(), target.OS)}
	default:
		return Selection{}, false
	}
	return doubtBeyondTables(obstacle, target), true
}

// doubtBeyondTables softens a verdict that rests on the tables knowing the driver.
func doubtBeyondTables(obstacle Selection, target Target) Selection {
	if !target.outrunsTables() {
		return obstacle
	}
	return Selection{Fit: Unsure,
		Reason: fmt.Sprintf("%s is newer than this gogpu's tables, and the code needs more than CUDA %s", target.driverLabel(), target.DriverCUDA()),
		Fix:    "declare the CUDA version that nvidia-smi prints instead of the driver, or update gogpu"}
}

// CheckRuntime judges a program's CUDA runtime against the target's driver.
// It returns false, with the verdict, when the runtime would not start.
func CheckRuntime(runtime Version, target Target) (Selection, bool) {
	have := target.DriverCUDA()
	if runtime.IsZero() || have.IsZero() || target.Via == GPGPUSim || target.runsToolkit(runtime) {
		return Selection{}, true
	}
	need := describeDriverToRun(runtime, target.OS)
	fix := "use " + need
	if have.Major < runtime.Major {
		fix = fmt.Sprintf("build it with CUDA %d, or %s", have.Major, fix)
	}
	failure := doubtBeyondTables(Selection{Fit: Fails, Code: InsufficientDriver, Fix: fix,
		Reason: fmt.Sprintf("it uses the CUDA %d runtime, which needs %s", runtime.Major, need)}, target)
	failure.Picked, failure.NeedsCUDA = -1, oldestCUDAFor(runtime)
	return failure, false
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
