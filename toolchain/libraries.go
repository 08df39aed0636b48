package toolchain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// packageOf returns the conda-forge package with a library and its headers, or ""
// for a library that is not NVIDIA's or that every toolkit has.
func packageOf(library string) string {
	library, variant, _ := strings.Cut(library, "_")
	suffix := "-dev"
	if strings.HasPrefix(variant, "static") {
		suffix = "-static"
	}
	switch library {
	case "cublas", "cublasLt", "nvblas":
		return "libcublas" + suffix
	case "cufft", "cufftw":
		return "libcufft" + suffix
	case "cusolver", "cusolverMg":
		return "libcusolver" + suffix
	case "cufile", "curand", "cusparse", "nvJitLink", "nvfatbin", "nvjpeg":
		return "lib" + strings.ToLower(library) + suffix
	case "nppc", "nppial", "nppicc", "nppidei", "nppif", "nppig", "nppim", "nppist", "nppisu", "nppitc", "npps":
		return "libnpp" + suffix
	case "nvrtc", "nvrtc-builtins":
		return "cuda-nvrtc" + suffix
	case "cupti":
		return "cuda-cupti" + suffix
	case "nvidia-ml":
		return "cuda-nvml-dev"
	case "cudnn", "nccl":
		return library
	default:
		return ""
	}
}

// MissingLibraries returns those of the libraries that [Toolkit.InstallLibraries]
// knows and that are neither in the toolkit nor in one of the other folders. They
// are named as for -l, such as "cublas".
func (t *Toolkit) MissingLibraries(libraries []string, otherDirs ...string) []string {
	dirs := slices.Concat(t.LibDirs, []string{t.StubsDir}, otherDirs)
	return slices.DeleteFunc(text.Distinct(libraries), func(library string) bool {
		return packageOf(library) == "" || slices.ContainsFunc(dirs, func(dir string) bool {
			base := filepath.Join(dir, "lib"+library)
			return dir != "" && (fsutil.Exists(base+".so") || fsutil.Exists(base+".a"))
		})
	})
}

// Managed reports whether [Install] made the toolkit, so that libraries can be added to it.
func (t *Toolkit) Managed() bool { return installOf(t.Root) != "" }

// InstallLibraries adds NVIDIA's libraries and their headers to a toolkit from
// [Install]. It passes over those that the toolkit has, and those that are not NVIDIA's.
func (t *Toolkit) InstallLibraries(ctx context.Context, libraries []string, progress io.Writer) error {
	missing := t.MissingLibraries(libraries)
	if len(missing) == 0 {
		return nil
	}
	prefix := installOf(t.Root)
	if prefix == "" {
		return problem.New("%s was not installed by gogpu", t).Fix("add %s in the way that it was installed", text.And(missing))
	}
	installer, err := findInstaller()
	if err != nil {
		return err
	}
	lock, err := lockInstalls(ctx, filepath.Dir(prefix), progress)
	if err != nil {
		return err
	}
	defer lock.Close()
	var packages []string
	for _, library := range missing {
		packages = append(packages, packageOf(library))
		// A static library's package has no headers.
		if name, isStatic := strings.CutSuffix(packageOf(library), "-static"); isStatic {
			packages = append(packages, name+"-dev")
		}
	}
	packages = text.Distinct(packages)
	fmt.Fprintf(progress, "gogpu: adding %s from conda-forge to CUDA %s, under NVIDIA's licences\n", text.And(packages), t.Version)
	// Naming the toolkit's own packages again holds the libraries to its version.
	err = runInstaller(ctx, installer, "install", prefix, slices.Concat(basePackages(t.Version), packages), progress)
	if err == nil {
		err = t.linkSeparateLibraries(prefix)
	}
	if err == nil {
		_, err = updateCopy(ctx, prefix)
	}
	if missing = t.MissingLibraries(missing); err == nil && len(missing) > 0 {
		err = fmt.Errorf("the packages lack %s", text.And(missing))
	}
	if err != nil {
		return problem.New("adding %s to CUDA %s failed: %w", text.And(packages), t.Version, err).
			Fix("check the network and the free space, and that conda-forge has them for this version; the toolkit itself is installed")
	}
	return nil
}

// linkSeparateLibraries puts cuDNN and NCCL where nvcc looks. Their packages use the
// prefix's own lib folder, which builds must not search: it has another libstdc++.
func (t *Toolkit) linkSeparateLibraries(prefix string) error {
	for from, to := range map[string]string{
		"include/cudnn*": t.IncludeDirs[0], "include/nccl*": t.IncludeDirs[0],
		"lib/libcudnn*": t.LibDirs[0], "lib/libnccl*": t.LibDirs[0],
	} {
		names, _ := fs.Glob(os.DirFS(prefix), from)
		for _, name := range names {
			link := filepath.Join(prefix, strings.TrimPrefix(to, t.Root), filepath.Base(name))
			if err := os.Symlink(filepath.Join(prefix, name), link); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
	}
	return nil
}
