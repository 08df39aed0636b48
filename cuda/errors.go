package cuda

import (
	"errors"
	"fmt"
)

// These say why a machine cannot run a program. Test for them with [errors.Is].
var (
	ErrNoDriver       = errors.New("no NVIDIA driver")
	ErrOldDriver      = errors.New("the NVIDIA driver is too old")
	ErrNoGPU          = errors.New("no NVIDIA GPU")
	ErrUnsupportedGPU = errors.New("no code for this GPU")
)

// These are mistakes of the caller, found before anything reaches the GPU.
var (
	ErrFreed       = errors.New("the buffer has been freed")
	ErrClosed      = errors.New("the stream has been closed")
	ErrWrongDevice = errors.New("it belongs to another GPU")
	ErrArgument    = errors.New("invalid argument")
)

// An Error is a result of the CUDA driver, a CUresult. Use [errors.As] for the number.
type Error int

// The results that a program may want to tell apart.
const (
	ErrOutOfMemory       Error = 2
	ErrIllegalAddress    Error = 700
	ErrOutOfResources    Error = 701 // the block needs too many registers
	ErrAssert            Error = 710
	ErrMisalignedAddress Error = 716
	ErrLaunchFailed      Error = 719 // as after grid.sync() in a launch that is not cooperative
)

// ErrFaulted matches each [Error] after which the driver fails all further calls for
// that GPU until the process ends, such as ErrIllegalAddress. See [Device.Err].
var ErrFaulted = errors.New("a fault has made the GPU unusable")

const (
	errStubLibrary        Error = 34
	errInsufficientDriver Error = 35
	errNeedsNewerDriver   Error = 36
	errNoDevice           Error = 100
	errNoKernelImage      Error = 209
	errUnsupportedPTX     Error = 222
	errNotReady           Error = 600
	errGridTooLarge       Error = 720
)

// Error returns the number with the driver's own description.
func (e Error) Error() string {
	if description := describeResult(e); description != "" {
		return fmt.Sprintf("CUDA error %d: %s", int(e), description)
	}
	return fmt.Sprintf("CUDA error %d", int(e))
}

// Is lets the driver's results match the errors that gogpu predicts for the same causes.
func (e Error) Is(target error) bool {
	switch e {
	case errStubLibrary:
		return target == ErrNoDriver
	case errInsufficientDriver, errNeedsNewerDriver, errUnsupportedPTX:
		return target == ErrOldDriver
	case errNoDevice:
		return target == ErrNoGPU
	case errNoKernelImage:
		return target == ErrUnsupportedGPU
	default:
		return target == ErrFaulted && e.lasts()
	}
}

// lasts reports whether the context is unusable after this result. cuda.h says so of all
// of these but 214 and 220, which are uncorrectable errors of the GPU's memory and of NVLink.
func (e Error) lasts() bool {
	switch e {
	case 214, 220, 226, 700, 702, 709, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911:
		return true
	default:
		return false
	}
}

// during says which operation failed. It returns nil for nil.
func during(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cuda: %s: %w", operation, err)
}
