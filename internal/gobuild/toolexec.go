package gobuild

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/gocmd"
	"github.com/gogpu/gogpu/internal/proc"
	"github.com/gogpu/gogpu/internal/text"
)

// How kernels get into a Go program
//
// The go command has no way to add an object to a link, short of a file in the
// source tree. It does have -toolexec, which makes it start each of its tools
// through another program. gogpu is that program, and works as follows.
//
//  1. gogpu build compiles the kernels. It writes a linkSpec, which says which
//     objects and libraries belong to which package, into a temporary file, and
//     starts go build -toolexec="gogpu __toolexec FILE".
//  2. The go command asks each tool for its version (-V=full), and makes the answer
//     part of the key under which it caches that tool's output. gogpu appends the
//     spec's digest to the linker's answer. A changed kernel or fleet thus causes a
//     new link and a new run of the tests, while compiled packages stay cached.
//  3. The go command starts the linker. gogpu reads the list of the program's
//     packages, adds their objects to the flags for the host linker, runs the linker
//     and has its output checked. That output is still in the go command's temporary
//     folder, so a program that is refused is neither installed nor run.
//
// One build may link many programs, each in a process of its own that knows only
// the spec and its command line.

// ToolexecCommand is the hidden command of gogpu that must call [Toolexec].
const ToolexecCommand = "__toolexec"

// Toolexec runs one of Go's tools for the go command. Only the linker is
// treated specially, so the go command's cache of compiled packages stays valid.
func Toolexec(ctx context.Context, specPath string, tool []string) error {
	content, err := os.ReadFile(specPath)
	if err != nil {
		return err
	}
	var spec linkSpec
	if err := json.Unmarshal(content, &spec); err != nil {
		return err
	}
	call := gocmd.LinkCall(tool)
	switch {
	case !gocmd.IsLink(tool), call.AsksVersion() && spec.Digest == "":
		return proc.PassThrough(ctx, spec.chain(tool))
	case call.AsksVersion():
		return spec.printVersion(ctx, call)
	default:
		return spec.link(ctx, call)
	}
}

// chain returns the command that runs a tool under the user's own -toolexec.
func (spec *linkSpec) chain(tool []string) *exec.Cmd {
	words := slices.Concat(spec.Toolexec, tool)
	return proc.Attached(words[0], words[1:]...)
}

func (spec *linkSpec) printVersion(ctx context.Context, call gocmd.LinkCall) error {
	var answer strings.Builder
	cmd := spec.chain(call)
	cmd.Stdout = &answer
	if err := proc.PassThrough(ctx, cmd); err != nil {
		return err
	}
	_, err := fmt.Println(gocmd.VersionWith(answer.String(), cache.Key(answer.String(), spec.Digest)))
	return err
}

func (spec *linkSpec) link(ctx context.Context, call gocmd.LinkCall) error {
	p, err := newProgram(spec, call)
	if err != nil {
		return err
	}
	messages, failure := p.runLinker(ctx)
	if failure != nil && slices.Contains(missingInputs(messages), "-lcuda") && len(spec.IncludeDirs) > 0 {
		if err := p.addDriverStub(ctx); err != nil {
			return err
		}
		messages, failure = p.runLinker(ctx)
	}
	if missing := p.missingOwnLibraries(messages); failure != nil && len(missing) > 0 {
		// A project's Makefile may have built these from the kernels that gogpu now links itself.
		// If they held more than the kernels, the link still fails.
		if err := p.standIn(missing); err != nil {
			return err
		}
		messages, failure = p.runLinker(ctx)
		for _, library := range missing {
			text.Warn(os.Stderr, "-l"+library+" was not found, and is left out; if it held the kernels, remove it from the #cgo line")
		}
	}
	fmt.Fprint(os.Stderr, messages)
	if failure == nil {
		return p.finish(ctx)
	}
	if hint := p.hint(messages); hint != nil {
		text.Say(os.Stderr, hint.Error())
	}
	return failure
}

func (p *program) runLinker(ctx context.Context) (messages string, err error) {
	command, err := p.command()
	if err != nil {
		return "", err
	}
	var stderr strings.Builder
	cmd := p.spec.chain(command)
	cmd.Stderr = &stderr
	err = proc.PassThrough(ctx, cmd)
	return stderr.String(), err
}

// missingOwnLibraries returns the libraries that the linker could not find, if
// a package with kernels names them and they are not NVIDIA's.
func (p *program) missingOwnLibraries(messages string) []string {
	var missing []string
	for _, flag := range missingInputs(messages) {
		named := slices.ContainsFunc(p.packages, func(pkg cgoPackage) bool {
			return len(pkg.Objects) > 0 && slices.Contains(pkg.LDFlags, flag)
		})
		if library, ok := strings.CutPrefix(flag, "-l"); ok && named && !isCUDALibrary(flag) && !strings.ContainsAny(library, ":/") {
			missing = append(missing, library)
		}
	}
	return missing
}

// standIn gives the next link an empty archive for each library.
func (p *program) standIn(libraries []string) (err error) {
	dir := p.call.WorkDir()
	for _, library := range libraries {
		if err := os.WriteFile(filepath.Join(dir, "lib"+library+".a"), []byte("!<arch>\n"), 0o600); err != nil {
			return err
		}
	}
	p.call, err = p.call.Extend("extldflags", "-L"+dir)
	return err
}

// The go command starts the -toolexec program for each compile, and five times in an unchanged
// build. A shell starts sooner than gogpu, so it runs every tool but the linker.
const (
	shell    = "/bin/sh"
	linkOnly = `case $2 in */link) exec "$0" ` + ToolexecCommand + ` "$@";; esac; shift; exec "$@"`
)

// save writes the spec, and returns the -toolexec value that makes use of it.
func (spec *linkSpec) save(path string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	content, err := json.Marshal(spec)
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return "", err
	}
	if runtime.GOOS == "linux" && len(spec.Toolexec) == 0 && fsutil.Exists(shell) {
		return gocmd.Join(shell, "-c", linkOnly, self, path)
	}
	return gocmd.Join(self, ToolexecCommand, path)
}
