package survey

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cudalib"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
)

// NVRTC and nvJitLink compile while a program runs, so no file shows the code
// that they will make. Their PTX is as new as they are, and an older driver
// refuses it with error 222. Their SASS loads on any driver of the same major
// version. So a file that can only ask NVRTC for PTX is sure to fail, and for
// all others a newer compiler is a warning.

// readCompilers notes whether the member is such a compiler, or depends on one for PTX.
func (m *member) readCompilers(file *fatbin.File, content *io.SectionReader) (err error) {
	if cudalib.Compiler(m.name()) != "" && file.Format == fatbin.SharedLibrary {
		m.compiler, err = compilerRelease(m.name(), content)
		return err
	}
	if !slices.ContainsFunc(file.Needed, func(name string) bool { return cudalib.Compiler(name) == cudalib.NVRTC }) {
		return nil
	}
	imports, err := file.ImportedSymbols()
	m.takesPTX = slices.Contains(imports, "nvrtcGetPTX") && !slices.Contains(imports, "nvrtcGetCUBIN") &&
		!slices.ContainsFunc(file.Needed, func(name string) bool { return cudalib.Compiler(name) == cudalib.NVJitLink })
	return err
}

// compilerRelease reads a name such as libnvrtc.so.12.9.86. A wheel's name has no
// minor version, but the library holds the heading that it gives to its PTX.
func compilerRelease(name string, content *io.SectionReader) (gencode.Version, error) {
	if _, number, _ := strings.Cut(name, ".so."); strings.Count(number, ".") == 2 {
		if version, err := gencode.ParseVersion(number); err == nil {
			return version, nil
		}
	}
	const heading, longestNumber, chunkSize = "Cuda compilation tools, release ", 8, 256 << 10
	chunk := make([]byte, chunkSize+len(heading)+longestNumber)
	// The heading is with the constants, which follow the code.
	for offset := content.Size() / chunkSize * chunkSize; offset >= 0; offset -= chunkSize {
		n, err := content.ReadAt(chunk, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return gencode.Version{}, err
		}
		for _, rest := range bytes.Split(chunk[:n], []byte(heading))[1:] {
			number, _, isWhole := bytes.Cut(rest[:min(len(rest), longestNumber)], []byte(","))
			if version, err := gencode.ParseVersion(string(number)); isWhole && err == nil {
				return version, nil
			}
		}
	}
	return gencode.Version{}, nil
}

// nvrtcOf returns the NVRTC from which a member is sure to take PTX, or nil.
func (c *collection) nvrtcOf(user *member) *member {
	if !user.takesPTX {
		return nil
	}
	nvrtc, _ := lists.Find(c.members, func(m *member) bool {
		isNVRTC := !m.compiler.IsZero() && cudalib.Compiler(m.name()) == cudalib.NVRTC && m.item.Root == user.item.Root
		return isNVRTC && slices.ContainsFunc(user.links.needed, func(name string) bool { return c.onlyProvider(name, m) })
	})
	return nvrtc
}

// compilerEffect holds a compiler against a host's driver. The member is that compiler, or takes PTX from it.
func (c *collection) compilerEffect(m *member, h host) effect {
	compiler := cmp.Or(m.nvrtc, m)
	have := cmp.Or(c.lift(m.item.Root, h), h.DriverCUDA())
	if have.IsZero() || !have.Before(compiler.compiler) || h.Via == gencode.GPGPUSim {
		return effect{}
	}
	kind := cudalib.Compiler(compiler.name())
	fix := fmt.Sprintf("use %s, or install %s %s or older", verdict.DriverFor(compiler.compiler, h.Target), kind, have)
	switch {
	case m.nvrtc != nil:
		return fault(h, gencode.UnsupportedPTXVersion, fix, "it takes PTX from NVRTC %s (%s) at run time, and the driver reads PTX only up to CUDA %s",
			compiler.compiler, compiler.name(), have)
	case slices.ContainsFunc(c.members, func(user *member) bool { return user.nvrtc == m }):
		return effect{} // its users fail, which says more
	default:
		return warning(verdict.NewerCompiler, " is %s %s, newer than the driver of %s: PTX that it makes at run time gives error 222 there; to be safe, %s",
			kind, compiler.compiler, h.Target, fix)
	}
}

// onlyProvider reports whether a needed name can only mean this compiler, or another of its release.
func (c *collection) onlyProvider(name string, compiler *member) bool {
	provides := func(m *member) bool {
		return m.item.Root == compiler.item.Root && strings.HasPrefix(m.name()+".", name+".")
	}
	// CUDA 11's NVRTC keeps the name libnvrtc.so.11.2 up to 11.8.
	isCUDA11 := name == "libnvrtc.so.11.2" && compiler.compiler.Major == 11
	hasRival := slices.ContainsFunc(c.members, func(m *member) bool { return provides(m) && m.compiler != compiler.compiler })
	return (provides(compiler) || isCUDA11) && !hasRival
}
