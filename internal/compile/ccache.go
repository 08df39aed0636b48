package compile

import (
	"context"
	"fmt"
	"strings"

	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/proc"
)

// nvccVariables steer nvcc, directly or through its nvcc.profile.
const nvccVariables = "NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS NVCC_CCBIN INCLUDES SYSTEM_INCLUDES CUDAFE_FLAGS PTXAS_FLAGS"

// renderForCcache uses ccache's depend mode, which hashes the source and its headers.
// Its usual mode hashes the preprocessor's output for one architecture, and so
// misses edits to host code and to the code of the others.
func (r run) renderForCcache(ctx context.Context, line cmdline.Line, threads int) (proc.Command, error) {
	rules, err := r.Guard.ScratchPath("ccache.d")
	if err != nil {
		return proc.Command{}, err
	}
	if files := line.DependencyFiles(); line.Has(cmdline.DepsWithCompile) {
		rules = files[0]
	}
	// ccache knows these options by their short names only.
	short := []string{"-MD", "-MF", rules}
	if line.Has(cmdline.DepTarget) {
		short = append(short, "-MT", line.Value(cmdline.DepTarget))
	}
	if line.Has(cmdline.DepPhonies) {
		short = append(short, "-MP")
	}
	line = line.WithoutDependencies().With(short...)
	nvcc, err := r.render(line)
	if err != nil {
		return proc.Command{}, err
	}
	// ccache looks only at the files that were read last time, and so would miss a new header that hides
	// one of them. So the key gets the digests of those that would be read now, without their paths, which
	// lets checkouts share a cache. If they cannot be listed, no stored key matches, and the compile says why.
	var unseen []string
	for _, file := range r.FilesRead(ctx, line) {
		digest, _ := cache.Digest(file)
		unseen = append(unseen, digest)
	}
	// ccache does not read nvcc's variables. That keeps the thread count out of its key, and the rest must be put in.
	for name := range strings.FieldsSeq(nvccVariables) {
		unseen = append(unseen, nvcc.Getenv(name))
	}
	if threads > 1 {
		nvcc.Env = append(nvcc.Env, fmt.Sprint("NVCC_APPEND_FLAGS=", nvcc.Getenv("NVCC_APPEND_FLAGS"), " --threads=", threads))
	}
	nvcc.Args = append(nvcc.Args, "-DGOGPU_ENVIRONMENT=key"+cache.Key(unseen...))
	nvcc.Env = append(nvcc.Env, "CCACHE_DIRECT=1", "CCACHE_DEPEND=1")
	if r.HasOuterCcache {
		// The outer one has turned off any that runs below it.
		nvcc.Env = append(nvcc.Env, "CCACHE_NODISABLE=1")
	}
	return nvcc, nil
}
