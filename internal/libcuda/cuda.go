package libcuda

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cudaerr"
)

// ErrAbsent means that a library of the driver is not there to be opened.
var ErrAbsent = errors.New("is not available")

// An Error is a result of the CUDA driver API other than success.
type Error int32

// The errors that say what is wrong with a machine.
const (
	ErrOutOfMemory Error = 2
	ErrStub        Error = 34
	ErrNoDevice    Error = 100
	ErrMismatch    Error = 803

	// ErrNoForwardCompatibility comes from a cuda-compat libcuda on a GPU that may not use one.
	ErrNoForwardCompatibility Error = 804
)

// Error gives the number and its meaning.
func (e Error) Error() string { return cudaerr.Describe(gencode.Code(e)) }

func check(result int32) error {
	if result == 0 {
		return nil
	}
	return Error(result)
}

// function returns the first of the named symbols that a library has. In place
// of a missing one it returns an error, so that an old library cannot crash us.
func function[F any](l library, symbols ...string) (call F, err error) {
	at := slices.IndexFunc(symbols, l.has)
	if at < 0 {
		return call, fmt.Errorf("%s lacks %s", l.path, symbols[0])
	}
	l.bind(&call, symbols[at])
	return call, nil
}

// Exporting returns the name under which a library opens, if it has all the symbols.
func Exporting(name string, symbols ...string) (path string, ok bool) {
	l, err := openLibrary(name)
	return l.path, err == nil && !slices.ContainsFunc(symbols, func(symbol string) bool { return !l.has(symbol) })
}

// VersionOf decodes a CUDA version as the driver numbers it: 12040 is 12.4.
func VersionOf(number int) gencode.Version {
	return gencode.Version{Major: number / 1000, Minor: number % 1000 / 10}
}

// Version returns the newest CUDA release that the library supports. It wakes no GPU.
func Version() (gencode.Version, error) {
	l, err := openLibrary(CUDA)
	if err != nil {
		return gencode.Version{}, err
	}
	getVersion, err := function[func(*int32) int32](l, "cuDriverGetVersion")
	if err != nil {
		return gencode.Version{}, err
	}
	var number int32
	err = check(getVersion(&number))
	return VersionOf(int(number)), err
}

// A Device is a GPU as CUDA shows it.
type Device struct {
	Name       string
	UUID       string // for a MIG instance, that of its GPU; empty before CUDA 9.2
	Capability gencode.Capability
	Exclusive  bool
	Integrated bool // shares its memory with the CPU, as on Jetson

	library library
	handle  int32
}

// Devices starts the driver, and returns the GPUs that it shows in this environment.
func Devices() ([]Device, error) {
	l, err := openLibrary(CUDA)
	if err != nil {
		return nil, err
	}
	start, err := function[func(uint32) int32](l, "cuInit")
	if err != nil {
		return nil, err
	}
	if err := check(start(0)); err != nil {
		return nil, err
	}
	getCount, err := function[func(*int32) int32](l, "cuDeviceGetCount")
	if err != nil {
		return nil, err
	}
	var count int32
	if err := check(getCount(&count)); err != nil {
		return nil, err
	}
	var devices []Device
	for ordinal := range count {
		device, err := describe(l, ordinal)
		if err != nil {
			return nil, err
		}
		devices = append(devices, device)
	}
	return devices, nil
}

// Values of CUdevice_attribute.
const (
	attributeIntegrated  = 18
	attributeComputeMode = 20
	attributeMajor       = 75
	attributeMinor       = 76
)

func describe(l library, ordinal int32) (Device, error) {
	get, errGet := function[func(*int32, int32) int32](l, "cuDeviceGet")
	getAttribute, errAttribute := function[func(*int32, int32, int32) int32](l, "cuDeviceGetAttribute")
	if err := cmp.Or(errGet, errAttribute); err != nil {
		return Device{}, err
	}
	device := Device{library: l}
	var major, minor, mode, integrated int32
	err := cmp.Or(check(get(&device.handle, ordinal)),
		check(getAttribute(&major, attributeMajor, device.handle)), check(getAttribute(&minor, attributeMinor, device.handle)))
	if err != nil {
		return Device{}, err
	}
	device.Capability = gencode.Capability(major*10 + minor)
	device.Exclusive = getAttribute(&mode, attributeComputeMode, device.handle) == 0 && mode != 0
	device.Integrated = getAttribute(&integrated, attributeIntegrated, device.handle) == 0 && integrated == 1

	name := make([]byte, 256)
	getName, err := function[func(*byte, int32, int32) int32](l, "cuDeviceGetName")
	if err == nil && getName(&name[0], int32(len(name)), device.handle) == 0 {
		device.Name = cString(name)
	}
	// The first version is preferred, since the second gives a MIG instance's own UUID and not its GPU's.
	id := make([]byte, 16)
	getUUID, err := function[func(*byte, int32) int32](l, "cuDeviceGetUuid", "cuDeviceGetUuid_v2")
	if err == nil && getUUID(&id[0], device.handle) == 0 {
		device.UUID = fmt.Sprintf("GPU-%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	}
	return device, nil
}

func cString(buffer []byte) string {
	text, _, _ := bytes.Cut(buffer, []byte{0})
	return string(text)
}
