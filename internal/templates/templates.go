// Package templates holds the files that gogpu writes into users' projects.
package templates

import _ "embed" // for the variables below

// ConfigHeader begins a new gpu.toml, and ConfigFooter ends it. Both are comments only.
var (
	//go:embed gpu.toml.header
	ConfigHeader string

	//go:embed gpu.toml.footer
	ConfigFooter string
)

// CMakeModule is cmake/gogpu.cmake.
//
//go:embed gogpu.cmake
var CMakeModule string

// Mark is in the first line of every version of the CMake module and the Make snippet.
const Mark = `"gogpu init" writes and refreshes this file`

// MakeSnippet is gogpu.mk.
//
//go:embed gogpu.mk
var MakeSnippet string

// CMakeStandIn is the cmake of "gogpu exec". It is a format for the real cmake and the path of [CMakePreload].
//
//go:embed gogpu-cmake.sh
var CMakeStandIn string

// CMakePreload adds [CMakeModule] to a project that does not include it. It is a format for gogpu's path.
//
//go:embed gogpu-preload.cmake
var CMakePreload string

// SccacheStandIn is the sccache of "gogpu exec". It is a format for the real sccache and the stand-in for nvcc.
//
//go:embed gogpu-sccache.sh
var SccacheStandIn string

// LinkerStandIn is the ld of "gogpu exec". It is a format for the real linker and the command that mends its run paths.
//
//go:embed gogpu-ld.sh
var LinkerStandIn string

// EmptiedEnvironment begins the nvcc of "gogpu exec". It is a format for the folder of the running builds' settings.
//
//go:embed gogpu-emptied.sh
var EmptiedEnvironment string
