package templates

import _ "embed" // for the variable below

// GoGlue is a text/template for the Go file that gogpu generate writes beside
// a package's compiled kernels.
//
//go:embed go_glue.tmpl
var GoGlue string
