// Package doctor explains trouble: what is wrong with this machine, why nvcc
// failed, and what an error from CUDA means here.
package doctor

import (
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/toolchain"
)

// A Call is a run of nvcc, or of the host linker, that failed.
type Call struct {
	Toolkit *toolchain.Toolkit // nil for the host linker
	Fleet   *fleet.Fleet       // may be nil
	Args    []string
	Dir     string
}

// Hint returns one hint for a failure that gogpu knows, or "". Like an error,
// it is printed after "gogpu: ", and has no final newline.
func Hint(stderr string, call Call) string {
	return ""
}
