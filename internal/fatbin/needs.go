package fatbin

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/gogpu/gogpu/gencode"
)

// Needs are what an image asks of a GPU, a driver or a simulator, and its entry's header does not show.
type Needs struct {
	// Target is the .target of PTX, which may be lower than its header says.
	Target gencode.Arch

	// Debug marks PTX that was compiled with -G.
	Debug bool

	// SynchronizesOnDevice marks PTX that calls cudaDeviceSynchronize, as the
	// first form of dynamic parallelism did.
	SynchronizesOnDevice bool

	// LargeKernel is a kernel of a cubin that takes more than [SmallParameters] bytes, or empty.
	LargeKernel string
}

// SmallParameters is the most that a kernel could take before CUDA 12.1, in bytes.
const SmallParameters = 4096

// Needs unpacks an entry and reads its needs. An opaque entry shows none.
func (m *Module) Needs(entry int) (Needs, error) {
	return readImage(m, entry, needsOfCubin, needsOfPTX)
}

func needsOfPTX(source string) Needs {
	var needs Needs
	s := ptxScanner{text: source}
	// PTX begins as in ".version 8.4 .target sm_70, debug".
	s.next()
	s.next()
	for s.next() == ".target" {
		arch, debug := s.targetList()
		needs.Target, needs.Debug = cmp.Or(arch, needs.Target), needs.Debug || debug
	}
	needs.SynchronizesOnDevice = strings.Contains(source, "cudaDeviceSynchronize") &&
		regexp.MustCompile(`(?m)^\s*\.extern\s+\.func\s*\([^)]*\)\s*cudaDeviceSynchronize\b`).MatchString(source)
	return needs
}

// needsOfCubin goes by each kernel's first constant bank, which holds the
// driver's own data and then the parameters.
func needsOfCubin(cubin *elfFile, capability gencode.Capability) Needs {
	reserved := uint64(0x160)
	if capability >= 90 {
		reserved = 0x210
	}
	for _, section := range cubin.sections {
		// Later GPUs reserve more, and came after the limit was lifted.
		if kernel, ok := strings.CutPrefix(section.name, ".nv.constant0."); ok && capability <= 90 && section.size > reserved+SmallParameters {
			return Needs{LargeKernel: strings.Clone(kernel)}
		}
	}
	return Needs{}
}
