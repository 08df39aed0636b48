package steps

import (
	"os"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/compile/action"
)

// jobOf returns the job that runs a step, without a seal.
func (r *run) jobOf(s *step) action.Job {
	job := action.Job{Workspace: r.workspace, Stdout: r.NVCC.Stdout, Stderr: r.NVCC.Stderr, Action: action.Action{
		Tool: s.tool, Source: r.Line.Resolve(r.Line.Value(cmdline.Input)), Arch: s.value("-arch"),
		Args: s.args, Env: r.NVCC.Env, Dir: r.NVCC.Dir, Inputs: s.inputs, Outputs: s.outputs,
	}}
	switch {
	case s.args == nil:
		// A wrapper may hand the work to a daemon, which has none of this process's descriptors.
		command := strings.ReplaceAll(s.command, prefix, r.workspace.Path(prefix))
		if s.tool == action.HostCompiler && wantsHostDebugInformation(s.words) {
			command += " " + shellquote.Join("-fdebug-prefix-map="+string(r.workspace)+"="+action.Folder)
		}
		job.Args = []string{"/bin/sh", "-c", command}
	case s == r.listed.last() && r.isDrafted:
		job.Args, job.Outputs = replaced(s.args, s.value("-o"), draft), []string{draft}
	}
	return job
}

// replaced returns the words with the last that equals old replaced.
func replaced(words []string, old, replacement string) []string {
	words = slices.Clone(words)
	for i, word := range slices.Backward(words) {
		if word == old {
			words[i] = replacement
			break
		}
	}
	return words
}

// sealedJobOf returns the job that runs a step, with a seal if all its files are known. The step's inputs must exist.
func (r *run) sealedJobOf(s *step) action.Job {
	job := r.jobOf(s)
	switch {
	case s.args == nil:
	case s.isFrontEnd() && hasOnly(s.args, frontEndOptions):
		job.Seal = &action.Seal{Reads: s.args[:1]}
		if slices.Contains(s.args, "--gen_module_id_file") {
			job.Seal.Facts = strings.Join(r.objectIdentity(), "\n")
		}
	case s.tool == action.PTXAS:
		job.Splits = r.splits(s)
		sealPTXAS(&job)
	case s.tool == action.HostCompiler && r.isDrafted && r.Cache != nil:
		job.Seal = r.hostSeal(job)
	}
	return job
}

// objectIdentity tells apart the objects that are made of one source. A source without external
// definitions gets a random module id, and two objects of one program must not get the same.
func (r *run) objectIdentity() []string {
	identity := r.Line.OutputPaths()
	// Relocatable code exports the id. A recipe may compile each variant under one name and then
	// rename it, and variants that leave the source empty all look alike to the step.
	if r.Line.IsRelocatable() {
		identity = append(identity, r.Line.Values(cmdline.Define, cmdline.Undefine, cmdline.IncludePath, cmdline.PreInclude)...)
	}
	return identity
}

// splits reports a ptxas with enough work to share among cores. The step's input must exist.
func (r *run) splits(s *step) bool {
	if s.tool != action.PTXAS || s.args == nil || !r.CanSplit || !hasOnly(s.args, splittingOptions) {
		return false
	}
	// A mebibyte of PTX takes a second or two.
	info, err := os.Stat(r.workspace.Path(s.inputs[0]))
	return err == nil && info.Size() >= 1<<20
}
