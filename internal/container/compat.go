package container

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
)

// A Compat is the driver library of cuda-compat, which stands in for the host's.
type Compat struct {
	Version gencode.Driver `json:"-"`

	// Branches are the host drivers that it works over, and Brands the GPUs, as NVML
	// numbers them. An ELF note states both. They are nil for a library without one.
	Branches []int `json:"driver"`
	Brands   []int `json:"device"`
}

// CompatDriver recognises the driver library of cuda-compat, as in
// usr/local/cuda-12.9/compat/libcuda.so.575.57.08. In an image, one in any folder counts.
func CompatDriver(file string, inImage bool) (gencode.Driver, bool) {
	folder, name := path.Split(file)
	number, isDriver := strings.CutPrefix(name, "libcuda.so.")
	// A Jetson's library is libcuda.so.1.1, whatever its driver.
	hasVersion := strings.Contains(number, ".") && !strings.HasPrefix(number, "1.")
	isInPlace := inImage || strings.Contains(folder, "compat")
	if !isDriver || !hasVersion || !isInPlace {
		return gencode.Driver{}, false
	}
	version, err := gencode.ParseDriver(number)
	return version, err == nil
}

// ReadCompat returns what a driver library states of itself. Like the toolkit, it takes an unreadable note for none.
func ReadCompat(library io.ReaderAt) (c Compat) {
	const longestNote = 4 << 10
	file, err := elf.NewFile(library)
	if err != nil {
		return Compat{}
	}
	section := file.Section(".note.cuda.fwd_compatibility")
	if section == nil {
		return Compat{}
	}
	note, _ := io.ReadAll(io.LimitReader(section.Open(), longestNote))
	_, description, _ := bytes.Cut(note, []byte("NVIDIA Corporation"))
	if json.Unmarshal(bytes.Trim(description, "\x00"), &c) != nil {
		return Compat{}
	}
	return c
}

// CUDA returns the release that it gives a host.
func (c Compat) CUDA() gencode.Version { return c.Version.CUDA(gencode.Linux) }

// An Order says how cuda-compat's driver compares with a host's.
type Order int

// The orders.
const (
	Unknown Order = iota
	Older
	Same
	Newer
)

// CompareCompat compares cuda-compat's driver with a target's.
func CompareCompat(compat gencode.Driver, target gencode.Target) Order {
	order := compat.Compare(target.Driver)
	if target.Driver.IsZero() {
		order = compat.CUDA(gencode.Linux).Compare(target.CUDA)
	}
	switch {
	case target.DriverCUDA().IsZero(), target.Driver.IsZero() && order == 0:
		return Unknown
	case order == 0:
		return Same
	case order < 0:
		return Older
	case compat.Major() == target.Driver.Major() && !target.Local:
		return Unknown // a declared driver is a floor, and hosts may have a later one of its branch
	default:
		return Newer
	}
}

// branchOf returns the branch of the target's driver.
func branchOf(target gencode.Target) int {
	if target.Driver.IsZero() {
		return gencode.FirstDriver(target.CUDA, gencode.Linux).Major()
	}
	return target.Driver.Major()
}

// WorksOver reports whether the library works over a target's older driver, which must know the GPU.
// One without a note is taken to work over its own major version of CUDA and the one before.
func (c Compat) WorksOver(target gencode.Target) bool {
	if c.Branches != nil {
		return target.CheckDriver() == nil && slices.Contains(c.Branches, branchOf(target))
	}
	return target.CheckDriver() == nil && c.CUDA().Major-target.DriverCUDA().Major <= 1
}

// Supports reports whether the library accepts the brand of the target's GPU.
func (c Compat) Supports(target gencode.Target) Answer {
	if c.Brands == nil {
		return map[Class]Answer{DataCentre: Yes, Professional: Maybe, OtherClass: Maybe, GeForce: No}[ClassOf(target)]
	}
	return forEveryBrand(target, func(b brand) Answer { return answerOf(slices.Contains(c.Brands, b.number)) })
}

// Dropped returns an error if the driver for a CUDA release no longer runs the target's GPU.
func Dropped(target gencode.Target, cuda gencode.Version) error {
	return gencode.Target{Arch: target.Arch, CUDA: cuda}.CheckDriver()
}

// CompatCanLift reports whether NVIDIA's cuda-compat for a release can be expected to work on a target.
// It supports the hosts' production branches for years, and the others for a few months only.
func CompatCanLift(target gencode.Target, cuda gencode.Version) bool {
	const firstUnknownBranch = 580
	branch, class := branchOf(target), ClassOf(target)
	isKept470 := branch == 470 && cuda.Major <= 12
	isKept := slices.Contains([]int{535, 550, 570, 575}, branch) || branch >= firstUnknownBranch || isKept470
	isServerGPU := class == DataCentre || class == Professional
	isLinuxServer := isServerGPU && target.OS != gencode.Windows && target.Via == gencode.Direct
	return isLinuxServer && isKept && target.CheckDriver() == nil && Dropped(target, cuda) == nil
}
