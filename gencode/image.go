package gencode

// A Kind is the form of an image.
type Kind string

// The kinds of image, each named by nvcc's prefix for it.
const (
	SASS Kind = "sm"      // machine code
	PTX  Kind = "compute" // compiled by the driver at run time
	LTO  Kind = "lto"     // compiled at the device link; no driver loads it
)

// A Compression is the codec of an image.
type Compression string

// The codecs that fatbins use.
const (
	Uncompressed Compression = ""
	LZ4          Compression = "lz4"
	Zstd         Compression = "zstd"
)

// An Image is one compiled form of a module.
type Image struct {
	Kind        Kind
	Arch        Arch
	Compression Compression

	// ISA is the PTX ISA version of a PTX image.
	ISA Version

	// Toolkit is the CUDA release that built the image, or zero when unknown.
	// The selection rule reads its major number only.
	Toolkit Version
}

// String returns nvcc's name for the image, such as "sm_90a" or "compute_80".
func (i Image) String() string { return string(i.Kind) + "_" + i.Arch.Number() }
