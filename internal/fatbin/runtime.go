package fatbin

import (
	"bytes"
	"debug/elf"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
)

// A statically linked CUDA runtime states its version in no string and no
// symbol, and stripping removes its names. Its machine code does hold the
// number, as 12090 for CUDA 12.9, in two functions that have kept their shape
// from CUDA 11.8 to 13.2:
//
//   - cudaRuntimeGetVersion stores it through its argument, and
//   - cudaGetDriverEntryPoint passes it to the driver's cuGetProcAddress.
//
// Other libraries have a function like the first, so a version counts only
// when both hold the same number. The runtime is a single object, which a
// linker takes whole, so the two lie near each other in every program.
//
// Reading all the code of a large library would be slow, so there are two short
// cuts. The runtime aligns its thread-local data to a page, which shows in the
// headers of the linked file; files without that are not searched. And libraries
// come last in a link, so the search starts at the end of the code.

// A Runtime is what a file shows of a CUDA runtime that is linked into it.
type Runtime struct {
	Present bool
	Version gencode.Version // zero when it cannot be told
}

// LinkedRuntime finds a static CUDA runtime in a program, a shared library, an
// object or an archive such as libcudart_static.a. Of several, it returns the newest.
func (f *File) LinkedRuntime() (Runtime, error) {
	registers, err := f.StaticRuntime()
	if err != nil {
		return Runtime{}, err
	}
	found := Runtime{Present: registers}
	for _, host := range f.hosts {
		if !host.mayHoldRuntime {
			continue
		}
		runtime, err := examine(host.content, parseHostELF, (*hostELF).findRuntime)
		if err != nil {
			return Runtime{}, err
		}
		found.Present = found.Present || runtime.Present
		if found.Version.Before(runtime.Version) {
			found.Version = runtime.Version
		}
	}
	return found, nil
}

// StaticRuntime reports whether a program or shared library registers its
// modules with a CUDA runtime that is linked into it.
func (f *File) StaticRuntime() (bool, error) {
	if !f.Format.IsLinked() || !f.hasWrappers {
		return false, nil
	}
	imported, err := f.ImportedSymbols()
	return err == nil && !slices.Contains(imported, registerFunction), err
}

const (
	runtimeTLSAlignment = 4096

	// runtimeMarker begins the name of the shared memory that the runtime makes.
	runtimeMarker = "/cudart.shm."

	// maxRuntimeSpan is more than the distance between any two of the runtime's functions.
	maxRuntimeSpan = 1 << 20
)

func (f *hostELF) mayHoldRuntime() bool {
	isAlignedSegment := func(s elfSegment) bool { return s.kind == elf.PT_TLS && s.alignment >= runtimeTLSAlignment }
	isAlignedSection := func(s elfSection) bool { return s.flags&elf.SHF_TLS != 0 && s.alignment >= runtimeTLSAlignment }
	return slices.ContainsFunc(f.segments, isAlignedSegment) || slices.ContainsFunc(f.sections, isAlignedSection)
}

func (f *hostELF) findRuntime() Runtime {
	if strings.HasPrefix(f.soname(), "libcudart") {
		return Runtime{} // the shared runtime has the same code
	}
	code, constants := f.codeAndConstants()
	for _, part := range code {
		if f.machine != elf.EM_X86_64 {
			break
		}
		version, err := findVersion(part)
		if f.keep(err); !version.IsZero() {
			return Runtime{Present: true, Version: version}
		}
	}
	for _, part := range constants {
		found, err := part.contains(runtimeMarker)
		if f.keep(err); found {
			return Runtime{Present: true}
		}
	}
	return Runtime{}
}

func (f *hostELF) codeAndConstants() (code, constants []region) {
	for _, s := range f.sections {
		switch {
		case !f.stores(s):
		case s.name == ".text":
			code = append(code, f.content(s))
		case strings.HasPrefix(s.name, ".rodata") || strings.HasPrefix(s.name, ".lrodata"):
			constants = append(constants, f.content(s))
		}
	}
	for _, s := range f.segments {
		if f.lacksSections && s.kind == elf.PT_LOAD && s.flags&elf.PF_W == 0 {
			part := f.sub(s.offset, s.size, "a segment")
			code, constants = append(code, part), append(constants, part)
		}
	}
	return code, constants
}

// findVersion searches x86-64 code from its end. It returns zero if the version is not there.
func findVersion(code region) (gencode.Version, error) {
	inEntryPoint := []byte("\x48\x89\xd1\xba") // mov %rdx,%rcx; mov $version,%edx
	const inGetter = "\xc7\x07"                // movl $version,(%rdi)
	buffer := make([]byte, min(code.size, 2*maxRuntimeSpan))
	for end := code.size; ; end -= maxRuntimeSpan {
		start := max(0, end-int64(len(buffer)))
		chunk := buffer[:end-start]
		if err := code.fill(chunk, start); err != nil {
			return gencode.Version{}, err
		}
		for _, rest, found := bytes.Cut(chunk, inEntryPoint); found && len(rest) >= 4; _, rest, found = bytes.Cut(rest, inEntryPoint) {
			number := le.Uint32(rest)
			if number >= 11000 && number < 30000 && number%10 == 0 && bytes.Contains(chunk, le.AppendUint32([]byte(inGetter), number)) {
				return gencode.Version{Major: int(number / 1000), Minor: int(number % 1000 / 10)}, nil
			}
		}
		if start == 0 {
			return gencode.Version{}, nil
		}
	}
}
