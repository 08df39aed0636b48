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

// MakeSnippet is gogpu.mk.
//
//go:embed gogpu.mk
var MakeSnippet string
