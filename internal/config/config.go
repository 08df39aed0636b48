// Package config finds, reads, checks and appends to gpu.toml.
package config

import (
	"github.com/gogpu/gogpu/gencode"
)

// A Position is a line of gpu.toml. It is zero for a value that was not written.
type Position struct {
	File string
	Line int
}

// A Setting is a value with the line that set it, for messages that say what to change.
type Setting[T any] struct {
	Value T
	At    Position
}

// A Config is a checked gpu.toml, with defaults filled in.
type Config struct {
	// Path is absolute, or empty when there is no file.
	Path string

	Driver  Setting[gencode.Driver]
	Targets []Target
	Build   Build
	Verify  Verify
	Rules   []Rule
	Kernels []Kernel
}

// A Target is a [[target]] table. Its Name is never empty, and it has the
// top-level driver, raised to the GPU's first, unless it sets its own.
type Target struct {
	gencode.Target
	At       Position // of its gpu key
	DriverAt Position
}

// CallerArchs says what happens to architectures on nvcc's command line.
type CallerArchs string

// The values of caller_archs.
const (
	Extend  CallerArchs = "extend"
	Replace CallerArchs = "replace"
	Keep    CallerArchs = "keep"
)

// A Launcher is a compile cache that runs nvcc. The zero value is none.
type Launcher string

// The values of launcher.
const (
	Sccache Launcher = "sccache"
	Ccache  Launcher = "ccache"
)

// Build is the [build] table.
type Build struct {
	Local       Setting[bool]
	PTX         Setting[bool]
	Optimize    Setting[gencode.Optimize]
	CallerArchs Setting[CallerArchs]
	Toolkit     Setting[gencode.Constraint]
	Launcher    Setting[Launcher]
}

// A JITPolicy says whether a declared GPU may depend on JIT.
type JITPolicy string

// The values of jit.
const (
	JITAllow JITPolicy = "allow"
	JITWarn  JITPolicy = "warn"
	JITError JITPolicy = "error"
)

// A LoadPolicy says whether files are loaded on the local GPUs.
type LoadPolicy string

// The values of load.
const (
	LoadAuto    LoadPolicy = "auto"
	LoadRequire LoadPolicy = "require"
	LoadOff     LoadPolicy = "off"
)

// Verify is the [verify] table.
type Verify struct {
	JIT          Setting[JITPolicy]
	Load         Setting[LoadPolicy]
	AllowPartial []string
}

// A Rule is a [[rule]] table: code that deliberately serves part of the fleet.
// PTX and CallerArchs are those of [build] unless the rule sets them.
type Rule struct {
	At          Position
	Files       []string
	Kernels     []string
	Targets     []gencode.Target // empty means the whole fleet
	PTX         Setting[bool]
	CallerArchs Setting[CallerArchs]
}

// An Output is what a [[kernel]] entry is compiled to.
type Output string

// The values of output.
const (
	OutputLink   Output = "link"
	OutputFatbin Output = "fatbin"
	OutputPTX    Output = "ptx"
)

// A Kernel is a [[kernel]] table: CUDA sources of a Go package.
type Kernel struct {
	At      Position
	Sources []string
	Package string // empty means the folder of the sources
	Output  Output
	Flags   Setting[[]string]
	Libs    []string
	RDC     bool
}
