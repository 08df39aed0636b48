package toolchain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/text"
)

// queryLimit is generous, for a first start from a network file system.
const queryLimit = time.Minute

// errNoAnswer marks a failure that says nothing about the toolkit. Passing
// over such a toolkit would switch compilers in the middle of a build.
var errNoAnswer = errors.New("it gave no answer")

// A description is what the cache keeps about one program.
type description struct {
	Toolkit Toolkit

	// IsGogpu marks a copy of gogpu, or a script that calls it.
	IsGogpu bool

	// Identities are those of the further files that the answers depend on.
	Identities map[string]string
}

func (d description) isCurrent() bool {
	for path, identity := range d.Identities {
		if cache.Identity(path) != identity {
			return false
		}
	}
	return true
}

// Describe asks the nvcc at a path what it is and what it builds. It needs no
// host compiler. The answer is cached until nvcc changes.
func Describe(nvcc string) (*Toolkit, error) { return DescribeContext(context.Background(), nvcc) }

// DescribeContext is [Describe] with a context that ends the nvcc which is being asked.
func DescribeContext(ctx context.Context, nvcc string) (*Toolkit, error) {
	toolkit, err := describe(ctx, nvcc)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a working nvcc: %w", text.Printable(nvcc), err)
	}
	return workingCopyOf(ctx, toolkit)
}

func describe(ctx context.Context, path string) (*Toolkit, error) {
	program, err := openProgram(path)
	if err != nil {
		return nil, err
	}
	store, key := cache.Open[description]("nvcc-2"), program.cacheKey()
	known, found := store.Load(key)
	if !found || !known.isCurrent() {
		var lasting bool
		if known, lasting, err = interview(ctx, program); err != nil {
			return nil, err
		}
		if lasting {
			store.Save(key, known)
		}
	}
	if known.IsGogpu {
		return nil, errIsGogpu
	}
	// Stubs come in a package of their own, which leaves nvcc as it is.
	if !fsutil.Exists(known.Toolkit.StubsDir) {
		known.Toolkit.StubsDir = ""
	}
	return &known.Toolkit, nil
}

// interview runs the program. The result is not lasting when it had to be
// guessed in part, for want of a host compiler.
func interview(ctx context.Context, program program) (result description, lasting bool, err error) {
	if err := program.checkNotLauncher(); err != nil {
		return description{}, false, err
	}
	if program.isGogpu() {
		return description{IsGogpu: true}, true, nil
	}
	nvcc := program.path
	banner, err := query(ctx, nvcc, "--version")
	if strings.Contains(banner, errNested.Error()) {
		return description{IsGogpu: true}, true, nil
	}
	if err != nil {
		return description{}, false, err
	}
	toolkit := Toolkit{NVCC: nvcc}
	if toolkit.Version, toolkit.Release, err = parseBanner(banner); err != nil {
		return description{}, false, err
	}
	if toolkit.Archs, err = askArchs(ctx, nvcc, toolkit.Version); err != nil {
		return description{}, false, err
	}
	layout, lasting := askLayout(ctx, nvcc)
	if ctx.Err() != nil {
		// The answers are incomplete, so they must not reach the cache.
		return description{}, false, ctx.Err()
	}
	layout.fill(&toolkit)
	identities := map[string]string{}
	for _, name := range []string{nvccName(), profileName} {
		path := filepath.Join(layout.bin, name)
		identities[path] = cache.Identity(path)
	}
	return description{Toolkit: toolkit, Identities: identities}, lasting, nil
}

// query returns both of nvcc's streams, even when it fails.
func query(ctx context.Context, nvcc string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, nvcc, args...)
	cmd.WaitDelay = time.Second
	cmd.Env = append(slices.DeleteFunc(os.Environ(), addsFlags), describingVariable+"=1")
	// Nothing guards a query, so a kill would leave nvcc's temporary files behind for good.
	if scratch, ok := cache.Scratch(); ok {
		defer os.RemoveAll(scratch)
		cmd.Env = append(cmd.Env, "TMPDIR="+scratch)
	}
	output, err := cmd.CombinedOutput()
	exit, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case ran && !exit.Exited():
		err = fmt.Errorf("%w to %s (%w)", errNoAnswer, args[0], err)
	case ran:
		firstLine, _, _ := bytes.Cut(bytes.TrimSpace(output), []byte("\n"))
		err = fmt.Errorf("%s ended with %w %q", args[0], err, firstLine)
	case isShortOfResources(err):
		err = fmt.Errorf("%w (%w)", errNoAnswer, err)
	}
	return string(output), err
}

func addsFlags(variable string) bool {
	return strings.HasPrefix(variable, "NVCC_PREPEND_FLAGS=") || strings.HasPrefix(variable, "NVCC_APPEND_FLAGS=")
}

func parseBanner(banner string) (version gencode.Version, release string, err error) {
	match := regexp.MustCompile(`(?i)\b(?:cuda|nvcc)\b.*\brelease (\d+\.\d+)(?:, V([\d.]+))?`).FindStringSubmatch(banner)
	if match == nil {
		return version, "", errors.New("its --version names no CUDA release")
	}
	if release = match[2]; release == "" {
		release = match[1]
	}
	version, err = gencode.ParseVersion(match[1])
	return version, release, err
}

// askArchs joins two lists: --list-gpu-code lacks the a and f variants, and
// does not exist before CUDA 11.1. The tables stand in for a wrapper's missing --help.
func askArchs(ctx context.Context, nvcc string, version gencode.Version) ([]gencode.Arch, error) {
	list, err := query(ctx, nvcc, "--list-gpu-code")
	if errors.Is(err, errNoAnswer) {
		return nil, err
	}
	help, err := query(ctx, nvcc, "--help")
	if errors.Is(err, errNoAnswer) {
		return nil, err
	}
	listed, described := findArchs(`(?:^|\s)(sm_\w+)`, list), findArchs(`'(sm_\w+)'`, help)
	if len(described) == 0 {
		described = gencode.FindRelease(version).Toolkit().Archs
	}
	archs := slices.Clone(listed)
	for _, arch := range described {
		if len(listed) == 0 || slices.Contains(listed, gencode.Arch{Capability: arch.Capability}) {
			archs = append(archs, arch)
		}
	}
	if len(archs) == 0 {
		return nil, errors.New("neither --list-gpu-code nor --help names an architecture")
	}
	slices.SortFunc(archs, gencode.Arch.Compare)
	return slices.Compact(archs), nil
}

func findArchs(pattern, output string) []gencode.Arch {
	var archs []gencode.Arch
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(output, -1) {
		if arch, err := gencode.ParseArch(match[1]); err == nil {
			archs = append(archs, arch)
		}
	}
	return archs
}
