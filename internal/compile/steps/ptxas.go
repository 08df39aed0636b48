package steps

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/compile/action"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/proc/guard"
)

// sealPTXAS seals a job of ptxas if it can.
//
// For line information, ptxas records the size and the date of each source that the PTX
// names in a .file directive. PTX without one needs no working folder, so that its job is
// the same in every folder and on every machine.
func sealPTXAS(job *action.Job) {
	ptx, err := os.ReadFile(job.Workspace.Path(job.Inputs[0]))
	// ptxas assembles every file that it is given, also one that came through -Xptxas.
	namesAnotherFile := slices.ContainsFunc(job.Args[1:], func(word string) bool {
		return !strings.HasPrefix(word, action.Folder) && isRegular(fsutil.JoinUncleaned(job.Dir, word))
	})
	if err != nil || namesAnotherFile || !hasOnly(job.Args, ptxasOptions) {
		return
	}
	seal, directive := &action.Seal{Reads: job.Args[:1]}, regexp.MustCompile(`^\s+\d+\s+"([^"\\]*)"`)
	for _, after := range bytes.Split(ptx, []byte(".file"))[1:] {
		match := directive.FindSubmatch(after)
		if match == nil {
			return
		}
		seal.Stats = append(seal.Stats, fsutil.JoinUncleaned(job.Dir, string(match[1])))
	}
	if job.Seal = seal; len(seal.Stats) == 0 {
		job.Dir = ""
	}
}

// An Assembly is one run of ptxas on its own.
type Assembly struct {
	// PTXAS is the program, and Options are all of its options but the files.
	PTXAS   string
	Options []string

	// Name tells the PTX from others in a trace, and in the record of costs.
	Name string
	PTX  []byte
}

// Run returns the cubin, and what ptxas printed. If ptxas fails, the error is a [proc.Exit].
func (a Assembly) Run(ctx context.Context, executor action.Executor, g *guard.Guard) (cubin []byte, messages string, err error) {
	const input, output = action.Folder + "/module.ptx", action.Folder + "/module.cubin"
	path, err := g.ScratchPath(filepath.Base(input))
	if err != nil {
		return nil, "", err
	}
	workspace := action.Workspace(filepath.Dir(path))
	defer os.RemoveAll(string(workspace))
	if err := os.WriteFile(path, a.PTX, 0o600); err != nil {
		return nil, "", err
	}
	// With no streams, both go to the result's Stderr.
	job := action.Job{Workspace: workspace, Action: action.Action{
		Tool: action.PTXAS, Source: a.Name, Args: slices.Concat([]string{a.PTXAS}, a.Options, []string{input, "-o", output}),
		Dir: "/", Inputs: []string{input}, Outputs: []string{output},
	}}
	if isGenuine(a.PTXAS, action.PTXAS) {
		sealPTXAS(&job)
	}
	result := executor.Run(ctx, job)
	if result.Err == nil {
		cubin, result.Err = os.ReadFile(workspace.Path(output))
	}
	return cubin, string(bytes.ReplaceAll(result.Stderr, []byte(input), []byte(a.Name))), result.Err
}
