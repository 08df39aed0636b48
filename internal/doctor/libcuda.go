package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/gpu/load"
	"github.com/gogpu/gogpu/internal/libcuda"
)

const (
	libraryCheck topic = "libcuda"
	compatCheck  topic = "forward compatibility"
	wslCheck     topic = "WSL"
)

const wslLibraries = "/usr/lib/wsl/lib"

// checkLibrary judges the libcuda.so.1 that a program would get.
func (h host) checkLibrary() Report {
	if !errors.Is(h.libraryErr, load.ErrNoLibrary) {
		return Report{h.judgeLibrary()}
	}
	if len(h.machine.GPUs) == 0 {
		return nil
	}
	return Report{libraryCheck.found(levelWarning, "the driver has GPUs, but "+libcuda.CUDA+" is not in the library path: builds work, and programs cannot use them",
		"install the driver's compute libraries and run ldconfig; in a container, add compute to NVIDIA_DRIVER_CAPABILITIES").causing(gencode.InsufficientDriver)}
}

func (h host) judgeLibrary() Finding {
	file, code := h.library.Path, h.library.InitCode
	version, module := firstGroup(`libcuda\.so\.(\d{3,}\.[\d.]+)$`, file), h.kernelModule()
	isCompat := strings.Contains(file, "/compat/")
	worksBesideOtherModule := code == 0 && version != "" && module != "" && version != module
	switch {
	case h.libraryErr != nil:
		return libraryCheck.found(levelError, h.libraryErr.Error(), "see whether nvidia-smi works; reboot, or reinstall the driver")
	case code == stubLibrary:
		return libraryCheck.found(levelError, file+" is the toolkit's stub library, which is for linking only: programs stop with error 34",
			"take its folder out of LD_LIBRARY_PATH and /etc/ld.so.conf.d, and remove any link to it named "+libcuda.CUDA).causing(stubLibrary, gencode.InsufficientDriver)
	case code == compatUnsupported:
		return compatCheck.found(levelError, file+" is newer than the kernel module, and this GPU does not support forward compatibility: programs stop with error 804",
			"remove the cuda-compat package or take it out of the library path; after a driver update, reboot").causing(code)
	case code == driverMismatch && isCompat:
		return compatCheck.found(levelError, file+" is from a forward-compatibility package that does not suit this driver: programs stop with error 803",
			"remove the cuda-compat package or take it out of the library path; it must be newer than the driver").causing(code)
	case code == driverMismatch:
		return libraryCheck.found(levelError, fmt.Sprintf("%s does not match the loaded %s: programs stop with error 803", file, strings.TrimSpace("kernel module "+module)),
			"reboot after a driver update; if that does not help, remove the leftover library").causing(code)
	case code != 0 && code != gencode.NoDevice:
		return h.explainStartFailure()
	case isCompat || worksBesideOtherModule:
		return compatCheck.found(levelNote, fmt.Sprintf("%s stands in for the driver's own libcuda, and gives CUDA %s", file, h.library.CUDA),
			fmt.Sprintf("for targets that have the same package, declare cuda = %q in place of driver", h.library.CUDA))
	case code == gencode.NoDevice && len(h.machine.GPUs) > 0:
		return libraryCheck.found(levelError, "the driver lists GPUs, but CUDA sees none: programs stop with error 100",
			"check the access to /dev/nvidia*; a GPU in MIG mode needs an instance").causing(code)
	}
	return libraryCheck.ok(fmt.Sprintf("%s, for CUDA %s", file, h.library.CUDA))
}

func (h host) explainStartFailure() Finding {
	code := h.library.InitCode
	message, fix := fmt.Sprintf("%s does not start: error %d", h.library.Path, code), "look for NVRM lines in the kernel log (dmesg); reboot, or reinstall the driver"
	if known, ok := errorByCode(code); ok {
		message += "\n" + known.meaning
		fix = cmp.Or(known.fix, fix)
	}
	return libraryCheck.found(levelError, message, fix).causing(code)
}

// checkStubsFolder finds the stub under its own name, which harms only programs that open that name.
func (h host) checkStubsFolder() Report {
	if h.library.InitCode == stubLibrary {
		return nil
	}
	for _, dir := range filepath.SplitList(h.getenv("LD_LIBRARY_PATH")) {
		if path.Base(dir) == "stubs" && h.has(dir+"/libcuda.so") {
			return Report{libraryCheck.found(levelWarning, "LD_LIBRARY_PATH has the toolkit's stubs ("+dir+"): a program that opens libcuda.so gets the stub, and error 34",
				"move that folder to LIBRARY_PATH, which only the linker reads").causing(stubLibrary)}
		}
	}
	return nil
}

func (h host) checkUnusedCompat() Report {
	packages, _ := fs.Glob(h.root, "usr/local/cuda-*/compat/"+libcuda.CUDA)
	if len(packages) == 0 || !h.hasWorkingDriver() || strings.Contains(h.library.Path, "/compat/") {
		return nil
	}
	dir := "/" + path.Dir(packages[len(packages)-1])
	return Report{compatCheck.found(levelNote, dir+" holds a forward-compatibility package that is not in use",
		"if the driver is too old for your programs and the GPU is a data-centre one, add that folder to LD_LIBRARY_PATH")}
}

func (h host) checkWSL() Report {
	if !strings.Contains(strings.ToLower(h.read("proc/sys/kernel/osrelease")), "microsoft") && h.getenv("WSL_DISTRO_NAME") == "" {
		return nil
	}
	missing := errors.Is(h.libraryErr, load.ErrNoLibrary)
	provided := h.has(wslLibraries + "/" + libcuda.CUDA)
	failsToStart := h.libraryErr != nil || h.library.InitCode != 0
	switch {
	case missing && provided:
		return Report{wslCheck.found(levelError, "WSL keeps the driver in "+wslLibraries+", which is not in the library path",
			"add "+wslLibraries+" to LD_LIBRARY_PATH, or run ldconfig as root").causing(gencode.InsufficientDriver, gencode.NoDevice)}
	case missing:
		return Report{wslCheck.found(levelNote, "this is WSL, and Windows has put no NVIDIA driver into "+wslLibraries,
			"install the driver in Windows, never inside WSL, and use WSL 2")}
	case provided && failsToStart && !strings.HasPrefix(h.library.Path, "/usr/lib/wsl/"):
		return Report{wslCheck.found(levelError, h.library.Path+" hides the driver that WSL keeps in "+wslLibraries,
			"remove the Linux driver packages from WSL, or put "+wslLibraries+" first in LD_LIBRARY_PATH").causing(stubLibrary, gencode.InsufficientDriver, gencode.NoDevice)}
	}
	return Report{wslCheck.found(levelNote, "this is WSL: the driver is that of Windows, with its numbers and its bugs, and lies in "+wslLibraries,
		`declare such machines with os = "windows"`)}
}
