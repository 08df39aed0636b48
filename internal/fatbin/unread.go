package fatbin

import (
	"bytes"
	"errors"
	"strings"
)

// An UnreadKind says why a part of a file could not be read.
type UnreadKind string

// The kinds of part that cannot be read.
const (
	// ClangOffload is an image in clang's .llvm.offloading section.
	ClangOffload UnreadKind = "clang-offload"

	// GPUBitcode is LLVM bitcode for an NVIDIA GPU.
	GPUBitcode UnreadKind = "gpu-bitcode"

	// HostLTO is a host object in a compiler's link-time form. Its device code can be read once it is linked.
	HostLTO UnreadKind = "host-lto"

	// UnknownMember is a member of an archive in a format that gogpu does not know.
	UnknownMember UnreadKind = "unknown-member"
)

// An Unread is a part of a file that may hold device code and was not read.
type Unread struct {
	Member string // of the archive, or empty for the file itself
	Kind   UnreadKind

	// DeviceCode is set when the part is known to hold device code.
	DeviceCode bool
}

// String describes the part as a noun phrase, without the member's name.
func (u Unread) String() string {
	switch {
	case u.Kind == ClangOffload:
		return "device code in clang's offload section, in a form that gogpu does not read"
	case u.Kind == GPUBitcode:
		return "LLVM bitcode for a GPU, which has no architecture until it is compiled"
	case u.Kind == HostLTO && u.DeviceCode:
		return "device code within the host compiler's link-time bytecode (-flto without -ffat-lto-objects)"
	case u.Kind == HostLTO:
		return "the host compiler's link-time bytecode"
	default:
		return "data of an unknown format"
	}
}

func (p *parser) skip(at place, kind UnreadKind, deviceCode bool) {
	part := Unread{Member: at.member, Kind: kind, DeviceCode: deviceCode}
	if n := len(p.file.Unread); n == 0 || p.file.Unread[n-1] != part {
		p.file.Unread = append(p.file.Unread, part)
	}
}

// readBitcode tells what LLVM bitcode is for by its table of strings, which
// holds the target and the symbols as plain text. Host code that registers no
// fatbin is passed over, as an ordinary object without one is.
func (p *parser) readBitcode(content region, at place) error {
	for _, sign := range []struct {
		text string
		kind UnreadKind
	}{{registerFunction, HostLTO}, {RegisterLinkedPrefix, HostLTO}, {offloadEntryPrefix, HostLTO}, {gpuTriple, GPUBitcode}} {
		found, err := content.contains(sign.text)
		if found {
			p.skip(at, sign.kind, true)
		}
		if found || err != nil {
			return err
		}
	}
	return nil
}

// readOtherSections reads or lists the device code that clang and gcc keep outside fatbins.
func (h *hostReader) readOtherSections(f *hostELF) {
	for _, s := range f.sections {
		switch {
		case !f.stores(s):
		case s.name == offloadSection:
			h.keep(h.parser.readOffloadSection(f.content(s), h.at))
		case strings.HasPrefix(s.name, bundleSection) && strings.Contains(s.name, gpuTriple):
			h.parser.skip(h.at, ClangOffload, true)
		case strings.HasPrefix(s.name, bundleSection) || s.name == ".llvmbc":
			found, err := f.content(s).contains(gpuTriple)
			if h.keep(err); found {
				h.parser.skip(h.at, GPUBitcode, true)
			}
		}
	}
	if len(f.deviceSections()) > 0 {
		return
	}
	symbols := f.data(f.first(func(s elfSection) bool { return strings.HasPrefix(s.name, gccBytecodeSymbols) }))
	if bytes.Contains(symbols, []byte(registerFunction)) || bytes.Contains(symbols, []byte(RegisterLinkedPrefix)) {
		h.parser.skip(h.at, HostLTO, true)
	}
}

// readMember reads a member of an archive, and lists one of an unknown format.
func (p *parser) readMember(content region, at place) error {
	_, err := p.read(content, at)
	if !errors.Is(err, ErrUnknownFormat) {
		return err
	}
	head, err := content.head(sniffSize)
	if err != nil {
		return err
	}
	switch {
	case len(head) > 5 && bytes.HasPrefix(head, []byte(msvcAnonymousMagic)) && head[4] != 0: // version 0 is an import
		p.skip(at, HostLTO, false)
	case len(head) > 0 && !isOtherToolsFile(head):
		p.skip(at, UnknownMember, false)
	}
	return checkStranger(content, head)
}
