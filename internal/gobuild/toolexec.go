package gobuild

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/gobuild/gocmd"
)

// ToolexecCommand is the hidden command of gogpu that must call [Toolexec].
const ToolexecCommand = "__toolexec"

// Toolexec runs one of Go's tools for the go command. Only the linker is
// treated specially, so the go command's cache of compiled packages stays valid.
func Toolexec(ctx context.Context, specPath string, tool []string) error {
	spec, err := loadSpec(specPath)
	if err != nil {
		return err
	}
	call := gocmd.LinkCall(tool)
	switch {
	case !gocmd.IsLink(tool), call.AsksVersion() && spec.Digest == "":
		return passThrough(ctx, spec.chain(tool))
	case call.AsksVersion():
		return spec.printVersion(ctx, call)
	default:
		return spec.link(ctx, call)
	}
}

// chain returns the command that runs a tool under the user's own -toolexec.
func (spec *linkSpec) chain(tool []string) *exec.Cmd {
	words := slices.Concat(spec.Toolexec, tool)
	return attached(words[0], words[1:]...)
}

func (spec *linkSpec) printVersion(ctx context.Context, call gocmd.LinkCall) error {
	var answer strings.Builder
	cmd := spec.chain(call)
	cmd.Stdout = &answer
	if err := passThrough(ctx, cmd); err != nil {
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
	command, err := p.command()
	if err != nil {
		return err
	}
	var messages strings.Builder
	cmd := spec.chain(command)
	cmd.Stderr = io.MultiWriter(os.Stderr, &messages)
	if err := passThrough(ctx, cmd); err != nil {
		// A shared library is linked from another folder, and hints name files from the user's.
		_ = os.Chdir(spec.Search.Dir)
		if hint := p.hint(messages.String()); hint != "" {
			fmt.Fprintln(os.Stderr, "gogpu:", hint)
		}
		return err
	}
	return p.finish(ctx)
}
