package fit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/compile"
	"github.com/gogpu/gogpu/internal/compile/steps"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/proc"
	"github.com/gogpu/gogpu/internal/proc/guard"
	"github.com/gogpu/gogpu/internal/rewrite"
	"github.com/gogpu/gogpu/toolchain"
)

// A workshop makes entries, for any number of files at once.
type workshop struct {
	toolkits func() []*toolchain.Toolkit
	settings config.Build
	guard    *guard.Guard
	spool    *spool

	// cores has a token for each program that is running.
	cores chan struct{}
}

func newWorkshop(request Request) (*workshop, error) {
	cores, err := compile.Cores(request.Settings)
	if err != nil {
		return nil, err
	}
	g := guard.Start(nil, nil)
	return &workshop{toolkits: sync.OnceValue(request.Toolkits), settings: request.Settings, guard: g, spool: &spool{guard: g}, cores: make(chan struct{}, cores)}, nil
}

func (w *workshop) close() {
	w.spool.close()
	w.guard.Finish()
}

// A refusal says why one image cannot be made. The rest of the work goes on.
type refusal struct{ *problem.Problem }

func refuse(format string, args ...any) error { return refusal{problem.New(format, args...)} }

// onCore does some work when a core is free.
func (w *workshop) onCore(ctx context.Context, work func() error) error {
	w.cores <- struct{}{}
	defer func() { <-w.cores }()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return work()
}

// make returns the entry that a recipe describes, with its header.
func (w *workshop) make(ctx context.Context, r *recipe, toolkit *toolchain.Toolkit, name string) (rewrite.Content, error) {
	folder, err := w.guard.ScratchPath(".")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	cubins, err := w.writeCubins(ctx, r, toolkit, folder, name)
	if err != nil {
		return nil, err
	}
	common := []string{}
	if slices.ContainsFunc(r.parts, func(p part) bool { return p.Debug() }) {
		common = append(common, "-g")
	}
	if r.links {
		const linked = "linked.cubin"
		if err := w.runTool(ctx, toolkit, "nvlink", folder, slices.Concat(common, []string{"--arch=" + r.arch.String(), "-o", linked}, cubins)); err != nil {
			return nil, err
		}
		cubins = []string{linked}
	}
	// fatbinary writes the entry's header, since each CUDA release copies more facts from the cubin into it.
	const wrapped = "entry.fatbin"
	image := fmt.Sprintf("--image3=kind=elf,sm=%s,file=%s", strings.TrimPrefix(r.arch.String(), "sm_"), cubins[0])
	if err := w.runTool(ctx, toolkit, "fatbinary", folder, append(common, "-64", "--create="+wrapped, "--ident="+addedIdentifier, "--compress=false", image)); err != nil {
		return nil, err
	}
	file, err := fatbin.Open(filepath.Join(folder, wrapped))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return w.adopt(r, file)
}

func (w *workshop) writeCubins(ctx context.Context, r *recipe, toolkit *toolchain.Toolkit, folder, name string) (cubins []string, err error) {
	for i, p := range r.parts {
		if p.Opaque() {
			return nil, refuse("its %s image is in a form that only NVIDIA's driver reads", p.Image)
		}
		code, err := p.module.Payload(p.index)
		if err == nil && p.Kind == gencode.PTX {
			code, err = w.assemble(ctx, r, p, toolkit, fmt.Sprintf("%s, module %d", name, p.module.index+1), code)
		}
		if err != nil {
			return nil, err
		}
		cubins = append(cubins, fmt.Sprint(i, ".cubin"))
		if err := os.WriteFile(filepath.Join(folder, cubins[i]), code, 0o600); err != nil {
			return nil, err
		}
	}
	return cubins, nil
}

func (w *workshop) assemble(ctx context.Context, r *recipe, p part, toolkit *toolchain.Toolkit, name string, ptx []byte) ([]byte, error) {
	// The options come from the file, so they must not make ptxas write elsewhere.
	if !steps.NameNoFiles(p.Options) {
		return nil, refuse("its PTX asks for options that gogpu does not know: %s", strings.Join(p.Options, " "))
	}
	options := slices.Concat(p.Options, []string{"-m64", "-arch=" + r.arch.String()})
	if r.links && !slices.Contains(options, "--compile-only") {
		options = append(options, "--compile-only")
	}
	cubin, messages, err := compile.Assemble(ctx, toolkit, w.settings, name, ptx, options...)
	return cubin, complaint(ctx, "ptxas", strings.ReplaceAll(messages, name, "PTX"), err)
}

func (w *workshop) runTool(ctx context.Context, toolkit *toolchain.Toolkit, tool, folder string, args []string) error {
	path := filepath.Join(filepath.Dir(toolkit.PTXAS), tool)
	if _, err := os.Stat(path); err != nil {
		return refusal{problem.New("%s has no %s", toolkit, tool).Fix("install the whole toolkit")}
	}
	err := proc.Command{Path: path, Args: args, Dir: folder, Stdout: io.Discard, Stderr: io.Discard}.Run(ctx, w.guard)
	exit, _ := errors.AsType[proc.Exit](err)
	return complaint(ctx, tool, exit.Stderr, err)
}

// complaint turns a tool's objection to the code into a refusal. A tool that was killed has none.
func complaint(ctx context.Context, tool, messages string, err error) error {
	exit, hasExited := errors.AsType[proc.Exit](err)
	switch {
	case !hasExited || ctx.Err() != nil:
		return err
	case exit.Signal != 0:
		return problem.New("%s did not finish: %s", tool, exit.Error())
	}
	lines := strings.Split(strings.TrimSpace(messages), "\n")
	first := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "error") || strings.Contains(line, "fatal") })
	return refuse("%s failed: %s", tool, strings.Join(strings.Fields(lines[max(first, 0)]), " "))
}

// adopt takes the one entry of a new fatbin. It is compressed if the module's own SASS is.
func (w *workshop) adopt(r *recipe, file *fatbin.File) (rewrite.Content, error) {
	if len(file.Modules) != 1 || len(file.Modules[0].Entries) != 1 || file.Modules[0].Entries[0].Arch != r.arch {
		return nil, refuse("the toolkit did not write one %s image", r.arch)
	}
	m := file.Modules[0]
	if err := checkLinked(r, m); err != nil {
		return nil, err
	}
	isPacked := func(e entry) bool { return e.Kind == gencode.SASS && e.Compression != gencode.Uncompressed }
	if slices.ContainsFunc(r.module.entries, isPacked) {
		return w.repack(m, 0)
	}
	return w.spool.keep(rewrite.Span{Start: m.Entries[0].Offset, End: m.Size()}.Of(m.Reader()))
}

// checkLinked makes sure that a link lost no input, since nvlink only warns of that.
func checkLinked(r *recipe, linked *fatbin.Module) error {
	if !r.links {
		return nil
	}
	kernels, err := linked.Kernels()
	if err != nil {
		return err
	}
	for _, p := range r.parts {
		contents, err := p.module.Contents(p.index)
		if isRuntime, _ := p.module.IsDeviceRuntime(); err != nil {
			return err
		} else if isRuntime {
			continue // the linker takes only what is called
		}
		for _, kernel := range contents.KernelNames() {
			if _, found := slices.BinarySearch(kernels, kernel); !found {
				return refuse("nvlink left out the kernel %s", kernel)
			}
		}
	}
	return nil
}

// repack returns an entry of a module with LZ4.
func (w *workshop) repack(m *fatbin.Module, index int) (rewrite.Content, error) {
	packed, err := m.LZ4Entry(index)
	if err != nil {
		return nil, err
	}
	return w.spool.keep(bytes.NewReader(packed))
}
