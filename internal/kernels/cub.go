package kernels

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/internal/fatbin"
)

// firstExactCUB is the first release of CUB known to accept only the architectures that it was compiled for.
const firstExactCUB = 200700

// cubWithout returns the namespace of a CUB in a device-linked image that cannot run on it.
//
// CUB asks the runtime for the virtual architecture of its EmptyKernel, and gives
// error 98 unless that is one of those that it was compiled for. It lists them
// in its namespace, as in cub::CUB_200802_SM_860_900 or cub::_V_300200_SM_860. A device link
// gives the whole image the lowest virtual architecture of its inputs, which may not be in the list.
func cubWithout(image fatbin.Contents) string {
	for _, kernel := range image.Kernels {
		if image.Virtual == 0 || !strings.HasPrefix(kernel.Name, "_ZN3cub") {
			continue
		}
		name := Demangle(kernel.Name)
		_, rest, _ := strings.Cut(name, "cub::")
		space, rest, _ := strings.Cut(rest, "::")
		version, list, _ := strings.Cut(space, "_SM_")
		release, _ := strconv.Atoi(version[strings.LastIndexByte(version, '_')+1:])
		// Including CUB's headers is enough to get EmptyKernel, so only its other kernels show a use.
		if release < firstExactCUB || strings.Contains(rest, "EmptyKernel") {
			continue
		}
		if !slices.Contains(strings.Split(list, "_"), strconv.Itoa(10*int(image.Virtual))) {
			return "cub::" + space
		}
	}
	return ""
}
