package fatbin

import "encoding/binary"

// NVIDIA does not document these formats. The constants were measured on the
// output of CUDA 12.4 to 13.2, and on cuBLAS and cuRAND.

var le = binary.LittleEndian

// The first bytes of each kind of file.
const (
	fatbinMagic        = "\x50\xed\x55\xba"
	elfMagic           = "\x7fELF"
	archiveMagic       = "!<arch>\n"
	thinArchiveMagic   = "!<thin>\n"
	zipMagic           = "PK\x03\x04"
	dosMagic           = "MZ"
	peMagic            = "PE\x00\x00"
	bitcodeMagic       = "BC\xc0\xde"
	msvcAnonymousMagic = "\x00\x00\xff\xff"
	bigObjectClass     = "\xc7\xa1\xba\xd1\xee\xba\xa9\x4b\xaf\x20\xfa\xf6\x6a\xa4\xdc\xb8"
)

// The sections of a host file that nvcc fills. The name of a PE section is cut to 8 bytes.
const (
	LinkedSection      = ".nv_fatbin"
	RelocatableSection = "__nv_relfatbin"
	WrapperSection     = ".nvFatBinSegment"
)

// What clang leaves in host files.
const (
	offloadSection     = ".llvm.offloading"
	bundleSection      = "__CLANG_OFFLOAD_BUNDLE__" // the older form; the target follows
	offloadEntryPrefix = ".offloading.entry."
	gpuTriple          = "nvptx64-nvidia-"
)

// gccBytecodeSymbols begins the name of the section that lists the symbols of an object from gcc -flto.
const gccBytecodeSymbols = ".gnu.lto_.symtab"

// A fatbin is a header and a run of entries. The header has the magic number, a version,
// its own size and that of the entries. Fatbins follow one another, padded with zeros.
const (
	fatbinVersion    = 1
	fatbinHeaderSize = 16

	// fatbinStart has the version and the header's size too, which makes it too long to occur by chance.
	fatbinStart = fatbinMagic + "\x01\x00\x10\x00"

	// Alignment is that of fatbins and of their entries.
	Alignment = 8
)

// An entry is a header of varying size and a padded payload.
const (
	entryVersion    = 0x101
	entryHeaderSize = 64 // the fixed part; a name and options may follow

	kindPTX  = 1
	kindSASS = 2
	kindLTO  = 8

	kindRelocatablePTX = 64
	kindTileIR         = 128

	flagDebug      = 0x2
	flagLZ4        = 0x2000
	flagZstd       = 0x8000
	flagAnyCodec   = 0xf000
	flagObfuscated = 0x10000
	flagSpecific   = 0x100000 // sm_90a
	flagFamily     = 0x200000 // sm_100f

	// compileOnlyOption is among the options of relocatable PTX.
	compileOnlyOption = "--compile-only"
)

type entryHeader struct {
	kind, version  uint16
	headerSize     uint32
	paddedSize     uint64
	compressedSize uint32
	optionsAt      uint32 // where in the header the offset and size of the options are, or 0
	minor, major   uint16 // of the PTX ISA, or of the cubin's ABI
	capability     uint32
	flags          uint64
	unpackedSize   uint64
}

func decodeEntryHeader(b []byte) entryHeader {
	return entryHeader{
		kind: le.Uint16(b), version: le.Uint16(b[2:]), headerSize: le.Uint32(b[4:]), paddedSize: le.Uint64(b[8:]),
		compressedSize: le.Uint32(b[16:]), optionsAt: le.Uint32(b[20:]), minor: le.Uint16(b[24:]), major: le.Uint16(b[26:]),
		capability: le.Uint32(b[28:]), flags: le.Uint64(b[40:]), unpackedSize: le.Uint64(b[56:]),
	}
}

// A wrapper is what the host code registers with the runtime: a magic number,
// a version and two pointers, the first of them to a fatbin.
const (
	wrapperMagic     = "\xb1\x43\x62\x46"
	wrapperSize      = 24
	wrapperPointerAt = 8

	wrapperVersion    = 1
	deviceLinkVersion = 2 // of the wrapper of a device link's output

	// registerFunction is the function of the CUDA runtime that takes a wrapper.
	registerFunction = "__cudaRegisterFatBinary"

	// RegisterLinkedPrefix begins the name of the function that relocatable code calls instead.
	RegisterLinkedPrefix = "__cudaRegisterLinkedBinary"
)

// A cubin is an ELF file. ABI 8 came with CUDA 12.8 for sm_100 and later, and
// with CUDA 13.0 for all architectures.
const (
	oldCubinABI = 7 // the capability is the first byte of e_flags, and e_version is the toolkit
	newCubinABI = 8 // the capability is the second byte, and notes name the toolkit

	firstNewABICapability   = 100
	firstSpecificCapability = 90 // below it, oldABISpecific means something else

	oldABISpecific = 0x800 // in e_flags
	newABISpecific = 0x8   // in e_flags, before CUDA 13

	toolNoteSection    = ".note.nv.tkinfo" // the release and the arguments of each tool, the last one first
	cudaNoteSection    = ".note.nv.cuinfo"
	oldCudaNoteSection = ".note.nv.cuver"
	cudaNoteVirtual    = 26 // in either, the offset of the virtual architecture
	cudaNoteToolkit    = 28 // the offset of the release, as 132 for 13.2

	// The attributes in this section are also in the header of a SASS entry.
	compatSection     = ".nv.compat"
	attributeSized    = 4 // a format whose value is the size of data that follows
	attributeSpecific = 9 // 1 for "a" code; CUDA 13 always writes it, and CUDA 12 never

	// Every cubin for sm_90 or later has this section, with or without code.
	reservedSharedSection = ".nv.shared.reserved."

	symbolIsKernel   = 0x10 // in st_other
	symbolIsVariable = 13   // the type of a variable in a relocatable cubin

	callGraphSection = ".nv.callgraph"
	directCalls      = 0xffffffff // heads the first part of the call graph
)

// An archive is a run of members, each behind a header of text.
const (
	memberHeaderSize = 60
	memberHeaderEnd  = "`\n"
)

// Sizes and offsets in PE and COFF files.
const (
	peOffsetAt          = 0x3c
	coffHeaderSize      = 20
	bigObjectHeaderSize = 56
	coffSectionSize     = 40
	coffNameSize        = 8
	coffSymbolSize      = 18
	bigObjectSymbolSize = 20
	coffRelocationSize  = 10
	coffExternalClass   = 2
	pe32PlusMagic       = 0x20b
	peImportSize        = 20
	peDelayedImportSize = 32
	peExportSize        = 40
)
