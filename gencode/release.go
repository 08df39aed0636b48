package gencode

import (
	_ "embed"
	"slices"
	"strconv"
	"sync"
)

//go:embed data/releases.tsv
var releaseTable string

//go:embed data/runtimes.tsv
var runtimeTable string

// A Release is a CUDA release that the embedded tables know.
type Release struct {
	Version Version
	ISA     Version // of the PTX that it writes, and the newest that its driver reads

	// MaxGCC and MaxClang are the newest host compiler majors, or 0 when unknown.
	MaxGCC, MaxClang int

	// HasToolkit is false for a release that was a driver only.
	HasToolkit bool

	// OnCondaForge reports whether conda-forge packages its nvcc.
	OnCondaForge bool

	branch int
	first  driverPair
}

type driverPair struct{ linux, windows Driver }

func (p driverPair) on(system OS) Driver {
	if system == Windows {
		return p.windows
	}
	return p.linux
}

var releases = parsedOnce(releaseTable, func(row []string) Release {
	return Release{
		Version:      cell(row[0], ParseVersion),
		ISA:          cell(row[1], ParseVersion),
		branch:       cell(row[2], strconv.Atoi),
		first:        driverPair{cell(row[3], ParseDriver), cell(row[4], ParseDriver)},
		MaxGCC:       cell(row[5], strconv.Atoi),
		MaxClang:     cell(row[6], strconv.Atoi),
		HasToolkit:   row[7] != "no",
		OnCondaForge: row[7] == "conda",
	}
})

var runtimeFloors = sync.OnceValue(func() map[int]driverPair {
	floors := map[int]driverPair{}
	for row := range rows(runtimeTable) {
		floors[cell(row[0], strconv.Atoi)] = driverPair{cell(row[1], ParseDriver), cell(row[2], ParseDriver)}
	}
	return floors
})

// Releases returns the known CUDA releases, oldest first.
func Releases() []Release { return slices.Clone(releases()) }

func newestRelease() Release { return releases()[len(releases())-1] }

// FindRelease returns the zero Release for a version that the tables lack.
func FindRelease(version Version) Release {
	i := slices.IndexFunc(releases(), func(r Release) bool { return r.Version == version })
	if i < 0 {
		return Release{}
	}
	return releases()[i]
}

// CUDA returns the newest release that the driver is known to support.
func (d Driver) CUDA(system OS) Version {
	// Branch 540 is Jetson's alone, and went from CUDA 12.2 to 12.6 under one number.
	if system != Windows && d.Major() == 540 && d.parts[1] >= 4 {
		return Version{12, 6}
	}
	for _, release := range slices.Backward(releases()) {
		if d.reaches(release, system) {
			return release.Version
		}
	}
	// The driver is older than every row. The zero value would say that none was declared.
	return Version{Major: 3, Minor: 2}
}

// reaches reports whether the driver supports a release. A Linux driver's first
// number is its branch, and a branch supports its CUDA release from its first
// beta on. Windows numbers drift above their branch, so they are compared in full.
func (d Driver) reaches(release Release, system OS) bool {
	if system == Windows && !d.isBareBranch() {
		return d.Compare(release.first.windows) >= 0
	}
	return d.Major() >= release.branch
}

// FirstDriver returns the driver that came with a CUDA release, or zero when
// the tables lack that release.
func FirstDriver(cuda Version, system OS) Driver {
	return FindRelease(cuda).first.on(system)
}

func describeDriverFor(cuda Version, system OS) string {
	if first := FirstDriver(cuda, system); !first.IsZero() {
		return "driver " + first.String() + " (CUDA " + cuda.String() + ") or later"
	}
	return "a driver for CUDA " + cuda.String() + " or later"
}

// Since CUDA 13.0 (ISA 9.0) the two numberings advance in step, which carries
// both conversions past the end of the table.
const cudaMinusISA = 4

// isaOf returns the newest PTX ISA that a CUDA release writes and reads.
func isaOf(cuda Version) Version {
	if newestRelease().Version.Before(cuda) {
		return Version{cuda.Major - cudaMinusISA, cuda.Minor}
	}
	for _, release := range slices.Backward(releases()) {
		if !cuda.Before(release.Version) {
			return release.ISA
		}
	}
	return Version{Major: 1}
}

// ReleaseOfISA returns the first CUDA release that reads PTX of this version.
func ReleaseOfISA(isa Version) Version {
	for _, release := range releases() {
		if !release.ISA.Before(isa) {
			return release.Version
		}
	}
	return Version{isa.Major + cudaMinusISA, isa.Minor}
}

// outrunsTables reports whether the driver may support more than DriverCUDA says.
func (t Target) outrunsTables() bool {
	return t.CUDA.IsZero() && t.Driver.Major() > newestRelease().branch
}

// oldestCUDAFor returns the release whose driver is the oldest that runs the
// runtime and the SASS of a toolkit.
func oldestCUDAFor(toolkit Version) Version {
	if toolkit.Major < 11 {
		return toolkit
	}
	return Version{Major: toolkit.Major}
}

// runsToolkit reports whether the target's declared driver runs the runtime
// and the SASS of a toolkit.
func (t Target) runsToolkit(toolkit Version) bool {
	have := t.DriverCUDA()
	if !have.Before(toolkit) {
		return true
	}
	if have.Before(oldestCUDAFor(toolkit)) {
		return false
	}
	if t.Driver.CUDA(t.OS) != have {
		// The libcuda in use is not that of this driver, so its number says nothing.
		t.Driver = Driver{}
	}
	return oldestCUDAFor(toolkit).Before(have) || t.floor().Compare(runtimeFloors()[toolkit.Major].on(t.OS)) >= 0
}

// OldestDriver returns the oldest driver that runs a toolkit's runtime and
// SASS, or zero when the tables do not tell.
func OldestDriver(toolkit Version, system OS) Driver {
	first := FirstDriver(toolkit, system)
	floor := runtimeFloors()[toolkit.Major].on(system)
	firstIsOlder := !first.IsZero() && first.Compare(floor) < 0
	if floor.IsZero() || firstIsOlder {
		return first
	}
	return floor
}

func describeDriverToRun(toolkit Version, system OS) string {
	if oldest := OldestDriver(toolkit, system); !oldest.IsZero() {
		return "driver " + oldest.String() + " or later"
	}
	return describeDriverFor(oldestCUDAFor(toolkit), system)
}
