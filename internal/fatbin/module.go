package fatbin

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
)

// A Module is one fatbin, usually from one source file, or a bare cubin or PTX file.
type Module struct {
	Member string // of the archive that holds it
	Offset int64  // counted as FormatError.Offset is

	// Relocatable marks the input of a device link, in a host file.
	Relocatable bool

	// DeviceLinked marks the output of a device link, in a host file. Every
	// link through nvcc makes one; it is empty unless relocatable code went in.
	DeviceLinked bool

	// Embedded marks code that no runtime registers: it is held as data, or in
	// clang's offload section. Its host may choose among several such modules.
	Embedded bool

	// Host is the code that registers the module. It is nil for a bare fatbin, and for one held as data.
	Host *Host

	Entries []Entry

	// These mark entries that a driver may compile when no SASS fits. They are not among
	// Entries, since gogpu does not read them. nvcc --relocatable-ptx writes the first.
	HasRelocatablePTX, HasTileIR bool

	// Unknown describes each entry of an unknown kind, version or compression.
	Unknown []string

	content   region
	emptiness *emptiness

	// remembered has what each entry holds, or is nil in a file with too many.
	remembered []func() (deviceCode, error)
}

// An Entry is one image of a module. Its Toolkit is a lower bound, or zero.
type Entry struct {
	gencode.Image

	// Offset counts from the start of the module to the entry's header, and Size includes that header.
	Offset, Size int64

	// PayloadOffset counts from the start of the module too. PayloadSize is
	// that of the stored bytes, without their padding.
	PayloadOffset, PayloadSize int64

	UnpackedSize int64

	flags       uint64
	compileOnly bool
}

// Opaque reports whether the payload is in a form that only NVIDIA's tools read.
func (e Entry) Opaque() bool { return e.Kind == gencode.LTO || e.flags&flagObfuscated != 0 }

// Images returns the image of each entry, in order.
func (m *Module) Images() []gencode.Image {
	images := make([]gencode.Image, len(m.Entries))
	for i, entry := range m.Entries {
		images[i] = entry.Image
	}
	return images
}

// Size returns the number of bytes in the module.
func (m *Module) Size() int64 { return m.content.size }

// Reader returns the module's bytes as they are in the file. The driver needs
// a zero byte after those of a bare PTX file.
func (m *Module) Reader() *io.SectionReader { return m.content.reader() }

// IsBarePTX reports whether the module is PTX text in no fatbin.
func (m *Module) IsBarePTX() bool {
	return len(m.Entries) == 1 && m.Entries[0].Kind == gencode.PTX && m.Entries[0].PayloadOffset == 0
}

// Fingerprint returns a digest of the module's bytes, which linking leaves as they are.
func (m *Module) Fingerprint() (string, error) {
	digest := sha256.New()
	if m.IsBarePTX() {
		// PTX that is found as data has lost the comments and blanks around it.
		ptx, err := m.Payload(0)
		_, ptx, _ = bytes.Cut(ptx, []byte(ptxStart))
		digest.Write(ptx[:bytes.LastIndexByte(ptx, '}')+1])
		return hex.EncodeToString(digest.Sum(nil)), err
	}
	n, err := io.Copy(digest, m.Reader())
	if err == nil && n < m.Size() {
		err = m.content.errorf(n, "the file was truncated while it was being read")
	}
	return hex.EncodeToString(digest.Sum(nil)), err
}

// Kernels returns the sorted, mangled names of the kernels in any of the
// module's images. It unpacks them all. LTO-IR reveals no names.
func (m *Module) Kernels() ([]string, error) {
	kernels := map[string]bool{}
	for entry := range m.Entries {
		code, err := m.code(entry)
		if err != nil {
			return nil, err
		}
		for _, name := range code.KernelNames() {
			kernels[name] = true
		}
	}
	return slices.Sorted(maps.Keys(kernels)), nil
}

// SampleKernels is Kernels for the smallest image that has any. It is much
// cheaper, and misses only kernels that are compiled for some architectures.
func (m *Module) SampleKernels() ([]string, error) {
	for _, entry := range m.readableBySize() {
		if code, err := m.code(entry); err != nil || len(code.Kernels) > 0 {
			return sortedSet(code.KernelNames()), err
		}
	}
	return nil, nil
}

// readableBySize returns the entries that are not opaque, smallest first.
func (m *Module) readableBySize() []int {
	var entries []int
	for entry, e := range m.Entries {
		if !e.Opaque() {
			entries = append(entries, entry)
		}
	}
	slices.SortStableFunc(entries, func(a, b int) int { return cmp.Compare(m.Entries[a].UnpackedSize, m.Entries[b].UnpackedSize) })
	return entries
}

// Toolkit returns the CUDA release that built an entry, as its cubin states
// it. For any other entry it returns the lower bound, without reading.
func (m *Module) Toolkit(entry int) (gencode.Version, error) {
	e := m.Entries[entry]
	if e.Kind != gencode.SASS || e.Opaque() {
		return e.Toolkit, nil
	}
	code, err := m.code(entry)
	return cmp.Or(code.image.Toolkit, e.Toolkit), err
}

// mayHold reports whether a payload for an architecture runs wherever the entry's header says.
func (e Entry) mayHold(arch gencode.Arch) bool {
	switch {
	case arch.Variant == gencode.Specific:
		return arch == e.Arch
	case e.Kind != gencode.PTX:
		return arch.Capability == e.Arch.Capability
	case arch.Variant == gencode.Family && e.Arch.Variant == gencode.Plain:
		return false
	default:
		// nvcc files a .ptx input under whichever later architecture it is asked for.
		return arch.Capability <= e.Arch.Capability
	}
}

// IsDeviceRuntime recognises the module of libcudadevrt, which nvcc links into
// programs unasked. All its kernels are its own static memcpy and memset, whose
// names carry that of its source file.
func (m *Module) IsDeviceRuntime() (bool, error) {
	readable := m.readableBySize()
	if !m.Relocatable || len(readable) == 0 {
		return false, nil
	}
	// Each of its images has those kernels, so the smallest will do.
	code, err := m.code(readable[0])
	kernels := code.KernelNames()
	return len(kernels) > 0 && lists.All(kernels, isDeviceRuntimeKernel), err
}

func isDeviceRuntimeKernel(name string) bool {
	_, rest, _ := strings.Cut(name, "_cuda_device_runtime_")
	return strings.Contains(rest, "_Z16memcpy_3d_deviceI") || strings.Contains(rest, "_Z16memset_3d_deviceI")
}
