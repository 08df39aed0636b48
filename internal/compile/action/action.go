// Package action holds one run of a compiler as a value, and the executors that carry
// it out: [Local] on this machine, [Slurm] on another, and [Cache] not at all if the
// result is known. The last two stand in front of another executor, and pass on
// whatever they cannot do. So a fault in either costs time and nothing else.
package action

import (
	"context"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/gogpu/gogpu/internal/proc"
	"github.com/gogpu/gogpu/internal/proc/guard"
)

// A Tool is the kind of program that an action runs.
type Tool string

// The tools. NVCC stands for a whole run of nvcc, whose steps gogpu does not see.
const (
	Preprocessor Tool = "preprocessor"
	Cudafe       Tool = "cudafe++"
	Cicc         Tool = "cicc"
	PTXAS        Tool = "ptxas"
	Fatbinary    Tool = "fatbinary"
	HostCompiler Tool = "host compiler"
	NVCC         Tool = "nvcc"
)

// Folder is the name by which programs know the folder of their temporary files.
//
// Compilers write those files' paths into their outputs. If the paths differed from run
// to run, so would the objects, and no step after the first could be found in a cache.
// Yet each compile needs a folder of its own. So a program gets its [Workspace] as an
// open file descriptor, whose path is the same in every process.
const Folder = "/proc/self/fd/9"

// A Workspace is the real folder behind [Folder].
type Workspace string

// Path returns the real path of a temporary file, given by its name or its path in [Folder].
func (w Workspace) Path(file string) string {
	return filepath.Join(string(w), strings.TrimPrefix(file, Folder))
}

// An Action is one run of one program.
type Action struct {
	Tool Tool

	// Source and Arch tell people, and the record of past costs, what is compiled.
	Source, Arch string

	Args []string // the first is the program
	Env  []string // beside this process's

	// Dir is the working folder. If it is empty, the action needs none and runs in its workspace.
	Dir string

	// Inputs and Outputs are paths in [Folder].
	Inputs, Outputs []string

	// Splits tells that ptxas works on several kernels at once. See split.go.
	Splits bool

	// Seal is nil unless gogpu knows all that the action reads and writes.
	Seal *Seal
}

// A Seal lists what decides an action's result, beyond its arguments, environment,
// folder and inputs. Only a sealed action is cached or sent to another machine.
type Seal struct {
	// Reads are the files outside the workspace whose content counts, programs among them.
	Reads []string

	// Stats are the files whose size and date count.
	Stats []string

	// Facts is anything else that counts.
	Facts string
}

// A Mode is the way in which a job's program is run.
type Mode int

const (
	// Held programs print nothing: their messages are in the result.
	Held Mode = iota

	// Early programs are held too, and may block on an input that is not there yet.
	// They never wait for memory. Without room for one, the error is [ErrNoRoom].
	Early

	// Attached programs have the job's streams, and no workspace.
	Attached
)

// A Job is an action with the circumstances of one run, none of which changes its outputs.
type Job struct {
	Action
	Mode      Mode
	Workspace Workspace

	// Cores is how many the program will use. Zero means one.
	Cores int

	// The streams are those of [proc.Command]. A held program only sees what kind they are.
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	// Placed is told where the program is about to run, unless it is nil. It may be told again.
	Placed func(Place)
}

// A Place is where a result comes from.
type Place string

// The places.
const (
	Here      Place = "local"
	OnSlurm   Place = "slurm"
	FromCache Place = "cache"
)

// A Result is how a job ended. If Err is nil, the outputs are in the workspace.
type Result struct {
	proc.Result
	Place Place

	// Began is when the work began, after any wait for memory or for a node.
	Began time.Time
}

// An Executor carries out jobs, any number at once.
type Executor interface {
	Run(ctx context.Context, job Job) Result
}

func failed(err error) Result { return Result{Result: proc.Result{Err: err}} }

func (j Job) place(place Place) {
	if j.Placed != nil {
		j.Placed(place)
	}
}

func (j Job) command() proc.Command {
	command := proc.Command{Path: j.Args[0], Args: j.Args[1:], Env: j.Env, Dir: j.Dir, Stdout: j.Stdout, Stderr: j.Stderr}
	if j.Mode == Attached {
		command.Stdin = j.Stdin
		return command
	}
	if j.Dir == "" {
		command.Dir = string(j.Workspace)
	}
	// Go could pass the descriptor itself, but would close those of make's jobserver on the way.
	command.Path, command.Args = "/bin/sh", append([]string{"-c", `exec 9<"$0" && exec "$@"`, string(j.Workspace)}, j.Args...)
	return command
}

// RunAtOnce runs a held job that takes too little time and memory to need an executor.
func (j Job) RunAtOnce(g *guard.Guard) proc.Result {
	return j.command().Capture(context.Background(), g)
}
