// Package libcuda finds the files of the local NVIDIA driver, and calls its CUDA
// library. Finding is safe anywhere. A call can hang or crash, so gogpu makes
// calls in child processes only.
package libcuda

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/gogpu/gogpu/internal/lists"
)

// The driver's libraries. Their unversioned names often lead to the toolkit's stubs.
const (
	CUDA = "libcuda.so.1"
	NVML = "libnvidia-ml.so.1"
)

// NotInstalled is the reason given for a machine that has none of the driver's files.
const NotInstalled = "no NVIDIA driver"

// wslDir is where WSL mounts the Windows driver. It is not always on a search path.
const wslDir = "/usr/lib/wsl/lib"

// TimeLimit returns how long one request to the driver may take. Waking eight
// GPUs without the persistence daemon takes over ten seconds.
func TimeLimit() time.Duration {
	if limit, err := time.ParseDuration(os.Getenv("GOGPU_DRIVER_TIMEOUT")); err == nil && limit > 0 {
		return limit
	}
	return 20 * time.Second
}

// FindSMI returns the path of nvidia-smi, or "".
func FindSMI() string {
	for _, name := range []string{"nvidia-smi", wslDir + "/nvidia-smi"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// FindLibrary returns the file that the dynamic loader would try first for a
// library, or "". It loads nothing.
func FindLibrary(name string) string {
	if found := FindLibraries(name); len(found) > 0 {
		return found[0]
	}
	return ""
}

// FindLibraries returns every file that the dynamic loader might open for the named libraries.
func FindLibraries(names ...string) []string {
	if runtime.GOOS != "linux" {
		return nil
	}
	loaderCache, _ := os.ReadFile("/etc/ld.so.cache")
	machine := map[string]string{"amd64": "x86_64", "arm64": "aarch64", "ppc64le": "powerpc64le"}[runtime.GOARCH]
	systemDirs := []string{"/usr/lib/" + machine + "-linux-gnu", "/usr/lib64", "/usr/lib", "/lib64", "/lib", wslDir}
	var paths []string
	for _, name := range names {
		paths = slices.Concat(paths, inDirs(LibraryPath(), name), inLoaderCache(loaderCache, name), inDirs(systemDirs, name))
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}

// OpenedPath returns the file behind a library that this process has opened,
// with links resolved. The loader passes over files for other processors.
func OpenedPath(name string) string {
	mapped, _ := os.ReadFile("/proc/self/maps")
	for _, path := range FindLibraries(name) {
		if target, err := filepath.EvalSymlinks(path); err == nil && bytes.Contains(mapped, []byte(" "+target+"\n")) {
			return target
		}
	}
	return FindLibrary(name)
}

// LibraryPath returns the folders of LD_LIBRARY_PATH, made absolute.
func LibraryPath() []string {
	dirs := filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))
	for i, dir := range dirs {
		if absolute, err := filepath.Abs(dir); err == nil {
			dirs[i] = absolute
		}
	}
	return dirs
}

func inDirs(dirs []string, name string) []string {
	return lists.Map(dirs, func(dir string) string { return filepath.Join(dir, name) })
}

// inLoaderCache picks paths out of ld.so.cache, every version of which keeps them as C strings.
func inLoaderCache(content []byte, name string) []string {
	var paths []string
	for {
		before, after, found := bytes.Cut(content, []byte("/"+name+"\x00"))
		if !found {
			return paths
		}
		paths = append(paths, string(before[bytes.LastIndexByte(before, 0)+1:])+"/"+name)
		content = after
	}
}
