package toolchain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// completeName marks a finished install. A conda prefix cannot be built
// elsewhere and renamed, because its files hold its path.
const completeName = ".gogpu-complete"

const licence = "NVIDIA's licence, the CUDA Toolkit End User License Agreement: https://docs.nvidia.com/cuda/eula/"

// Install puts a toolkit from conda-forge into gogpu's cache folder, where
// [Find] sees it, with micromamba, mamba or conda. It returns at once when that
// version is already there. What it does, and the licence, are written to
// progress.
//
// The result, like that of [Find], describes a working copy outside the cache, so
// that no program comes to depend on that folder.
func Install(ctx context.Context, version gencode.Version, progress io.Writer) (*Toolkit, error) {
	if condaPlatform() == "" {
		return nil, problem.New("gogpu installs toolkits on x86-64 and arm64 Linux only, not on %s/%s", runtime.GOOS, runtime.GOARCH).
			Fix("install NVIDIA's CUDA Toolkit")
	}
	dir, err := cache.Toolkits()
	if err != nil {
		return nil, err
	}
	prefix := filepath.Join(dir, "cuda-"+version.String())
	if toolkit, err := finished(ctx, prefix); toolkit != nil || err != nil {
		return toolkit, err
	}
	installer, err := findInstaller()
	if err != nil {
		return nil, err
	}
	lock, err := lockInstalls(ctx, dir, progress)
	if err != nil {
		return nil, problem.New("cannot install into %s: %w", dir, err).Fix("set GOGPU_CACHE to a writable folder")
	}
	defer lock.Close()
	if toolkit, err := finished(ctx, prefix); toolkit != nil || err != nil {
		return toolkit, err
	}
	fmt.Fprintf(progress, "gogpu: installing CUDA %s from conda-forge into %s, with %s\n  using it means accepting %s\n",
		version, prefix, filepath.Base(installer), licence)
	if err := create(ctx, installer, prefix, version, progress); err != nil {
		_ = os.RemoveAll(prefix)
		return nil, problem.New("installing CUDA %s failed: %w", version, err).
			Fix("check the network and the free space, and that conda-forge has this version: %s search -c conda-forge cuda-nvcc-impl", filepath.Base(installer))
	}
	return describeCopy(ctx, prefix)
}

// Installed returns the versions that [Install] has installed, newest first.
func Installed() []gencode.Version {
	var versions []gencode.Version
	for _, nvcc := range installed() {
		folder := filepath.Base(filepath.Dir(filepath.Dir(nvcc)))
		if version, err := gencode.ParseVersion(strings.TrimPrefix(folder, "cuda-")); err == nil {
			versions = append(versions, version)
		}
	}
	return versions
}

// Remove deletes a toolkit that [Install] made, with its libraries and its working copies, and
// returns its folder. It touches no other toolkit.
func Remove(ctx context.Context, version gencode.Version, progress io.Writer) (string, error) {
	dir, err := cache.Toolkits()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(dir, "cuda-"+version.String())
	// Copies stay behind when the cache is deleted.
	copies := copiesOf(version, prefix)
	if have := Installed(); !slices.Contains(have, version) && len(copies) == 0 {
		absent := problem.New("gogpu has not installed CUDA %s in %s", version, dir)
		if len(have) > 0 {
			absent.Fix("name one that it has: %s", text.Or(have))
		}
		return "", absent.Fix("remove any other toolkit in the way that it was installed")
	}
	folders := copies
	if fsutil.Exists(prefix) {
		folders = append([]string{prefix}, copies...)
	}
	lock, err := lockInstalls(ctx, dir, progress)
	if err == nil {
		defer lock.Close()
		for _, folder := range folders {
			err = errors.Join(err, removeInstall(folder))
		}
	}
	if err != nil {
		return "", problem.New("cannot remove CUDA %s: %w", version, err).Fix("run this as the user who installed it")
	}
	return folders[0], nil
}

// removeInstall takes the mark first, so that a half-removed install is not found.
func removeInstall(prefix string) error {
	_ = os.Remove(filepath.Join(prefix, completeName))
	return os.RemoveAll(prefix)
}

func condaPlatform() string {
	return map[string]string{"linux/amd64": "linux-64", "linux/arm64": "linux-aarch64"}[runtime.GOOS+"/"+runtime.GOARCH]
}

// installed returns the nvcc of each finished install, newest first.
func installed() []string {
	dir, err := cache.Toolkits()
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if prefix := filepath.Join(dir, entry.Name()); fsutil.Exists(filepath.Join(prefix, completeName)) {
			paths = append(paths, nvccUnder(prefix))
		}
	}
	slices.SortFunc(paths, newestFirst)
	return paths
}

// finished returns neither a toolkit nor an error if the install is absent or broken, and so is to be made again.
func finished(ctx context.Context, prefix string) (*Toolkit, error) {
	if !fsutil.Exists(filepath.Join(prefix, completeName)) {
		return nil, ctx.Err()
	}
	toolkit, err := describeCopy(ctx, prefix)
	if errors.Is(err, errNoCopy) {
		return nil, err
	}
	// An install that could not be asked for want of time must not be taken for a broken one.
	return toolkit, ctx.Err()
}

// describeCopy first restores any file that the working copy has lost.
func describeCopy(ctx context.Context, prefix string) (*Toolkit, error) {
	if _, err := updateCopy(ctx, prefix); err != nil {
		return nil, err
	}
	return describeInstall(ctx, prefix)
}

// describeInstall also checks the parts that builds need besides nvcc.
func describeInstall(ctx context.Context, prefix string) (*Toolkit, error) {
	toolkit, err := DescribeContext(ctx, nvccUnder(prefix))
	if err != nil {
		return nil, err
	}
	dirs := slices.Concat(toolkit.IncludeDirs, toolkit.LibDirs)
	for _, name := range []string{"cuda_runtime.h", "cub/cub.cuh", "libcudart_static.a", "libcudadevrt.a"} {
		if !slices.ContainsFunc(dirs, func(dir string) bool { return fsutil.Exists(filepath.Join(dir, name)) }) {
			return nil, fmt.Errorf("the packages lack %s", name)
		}
	}
	toolkit.Source = FromInstall
	return toolkit, nil
}

func findInstaller() (string, error) {
	// A shell that has conda as a function names the program in a variable.
	for _, name := range []string{"micromamba", "mamba", "conda", os.Getenv("MAMBA_EXE"), os.Getenv("CONDA_EXE")} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", problem.New("installing a toolkit needs micromamba, mamba or conda, and none is on PATH").
		Fix("install micromamba (one file, no root needed: https://mamba.readthedocs.io), or install NVIDIA's CUDA Toolkit and set GOGPU_NVCC to its nvcc")
}

// lockInstalls takes one lock for all versions, since they share a package cache.
func lockInstalls(ctx context.Context, dir string, progress io.Writer) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "install.lock"))
	if locked, err := lock.TryLock(); locked || err != nil {
		return lock, err
	}
	fmt.Fprintln(progress, "gogpu: waiting for another toolkit install")
	_, err := lock.TryLockContext(ctx, 100*time.Millisecond)
	return lock, err
}

func create(ctx context.Context, installer, prefix string, version gencode.Version, progress io.Writer) error {
	if err := removeInstall(prefix); err != nil {
		return err
	}
	if err := runInstaller(ctx, installer, "create", prefix, basePackages(version), progress); err != nil {
		return err
	}
	toolkit, err := describeInstall(ctx, prefix)
	if err != nil {
		return err
	}
	return fsutil.WriteFile(filepath.Join(prefix, completeName), []byte(toolkit.Release+"\n"))
}

func basePackages(version gencode.Version) []string {
	var packages []string
	// cuda-driver-dev has the stub libcuda.so, for linking on a machine without a driver.
	for _, name := range []string{"cuda-nvcc-impl", "cuda-cudart-static", "cuda-driver-dev_" + condaPlatform(), "cuda-version"} {
		packages = append(packages, name+"="+version.String())
	}
	return packages
}

// runInstaller tells progress every few seconds how long the installer has run, and its latest line.
func runInstaller(ctx context.Context, installer, verb, prefix string, packages []string, progress io.Writer) error {
	args := []string{verb, "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
	cmd := exec.CommandContext(ctx, installer, append(args, packages...)...)
	endWithParent(cmd)
	// Its --quiet would also hide why it failed.
	var output transcript
	cmd.Stdout, cmd.Stderr = &output, &output
	done := make(chan error, 1)
	go func() { done <- cmd.Run() }()
	started := time.Now()
	for pause := 2 * time.Second; ; pause = min(pause+time.Second, 10*time.Second) {
		select {
		case err := <-done:
			if err != nil {
				return fmt.Errorf("%s: %w%s", filepath.Base(installer), err, lastLines(output.String()))
			}
			return nil
		case <-time.After(pause):
			const maxShown = 100
			fmt.Fprintf(progress, "  %3.0f s  %.*s\n", time.Since(started).Seconds(), maxShown, cmp.Or(output.latest(), "waiting for "+filepath.Base(installer)))
		}
	}
}

// A transcript is a program's output, which may be read while the program runs.
type transcript struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (t *transcript) Write(output []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.text.Write(output)
}

func (t *transcript) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.text.String()
}

func (t *transcript) latest() string {
	output := strings.TrimSpace(t.String())
	return text.Printable(strings.Join(strings.Fields(output[strings.LastIndexAny(output, "\r\n")+1:]), " "))
}

// lastLines indents the end of a program's output, to follow a message.
func lastLines(output string) string {
	lines := strings.FieldsFunc(output, func(r rune) bool { return r == '\n' || r == '\r' })
	var quoted strings.Builder
	for _, line := range lines[max(0, len(lines)-12):] {
		quoted.WriteString("\n    " + text.Printable(line))
	}
	return quoted.String()
}
