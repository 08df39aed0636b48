package action

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/proc"
	"github.com/gogpu/gogpu/internal/proc/slots"
)

// A heavy job goes to a node as a folder that both machines see, with its inputs and an
// order. srun starts this same gogpu there (see [Serve]), which works out the job's key
// from what that node has. If the keys are equal, so are the programs and the inputs, and
// it runs the job and leaves the result as a cache entry. That carries the key and a checksum.
//
// Anything short of such an entry makes the job run here. That includes an error in
// the source, whose messages are then this machine's.

// Slurm sends heavy jobs to the nodes of an allocation.
type Slurm struct {
	Allocation Allocation

	// Shared is a folder that all nodes see, and Gogpu this program's path on them.
	Shared, Gogpu string

	Next Executor

	// Warn is told why a job had to run here. Any goroutine may call it.
	Warn func(message string)
}

// A setback is what the compiles of one allocation remember of its faults, so that
// not every step has to meet them again.
type setback struct {
	// Unfit are the nodes that see other files than this machine does.
	Unfit []string

	// RestUntil is when srun is worth another try.
	RestUntil time.Time
}

func setbacks() cache.Store[setback] { return cache.Open[setback]("slurm") }

// setbackKey includes the program and the working folder, which a node may lack.
func (s Slurm) setbackKey(job Job) string {
	return cache.Key(s.Allocation.ID, s.Shared, cache.Identity(job.Args[0]), job.Dir)
}

var (
	errResting    = errors.New("srun has just failed")
	errStepFailed = errors.New("the step ran on a node, and failed")
)

// Run implements [Executor].
func (s Slurm) Run(ctx context.Context, job Job) Result {
	// The host compiler's seal describes this machine's processor, which -march=native asks about.
	if job.Seal == nil || job.Tool == HostCompiler || !job.isHeavy() {
		return s.Next.Run(ctx, job)
	}
	result, err := s.send(ctx, job)
	switch {
	case ctx.Err() != nil:
		return failed(context.Cause(ctx))
	case err == nil:
		job.learn(result)
		return result
	case !errors.Is(err, errStepFailed) && !errors.Is(err, errResting) && !errors.Is(err, errUnsealed):
		s.Warn("a step runs on this machine instead of a Slurm node: " + err.Error())
	}
	return s.Next.Run(ctx, job)
}

func (s Slurm) send(ctx context.Context, job Job) (Result, error) {
	key, err := job.key()
	if err != nil {
		return Result{}, err
	}
	job.place(OnSlurm)
	known, release, err := s.awaitCore(ctx, job)
	if err != nil {
		return Result{}, err
	}
	defer release()
	began := time.Now()
	parcel, err := os.MkdirTemp(s.Shared, parcelPrefix)
	if err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(parcel)
	if err := pack(parcel, job, key); err != nil {
		return Result{}, err
	}
	if err := s.srun(ctx, job, parcel, known.Unfit); err != nil {
		if ctx.Err() == nil && !errors.Is(err, errStepFailed) {
			s.remember(job, err)
		}
		return Result{}, err
	}
	entry, err := os.Open(filepath.Join(parcel, resultFile))
	if err != nil {
		// srun can end with status 0 when Slurm gives a node up.
		return Result{}, fmt.Errorf("its node was lost, or left no result: %w", err)
	}
	defer entry.Close()
	header, err := job.readEntry(entry, key)
	return Result{Place: OnSlurm, Began: began,
		Result: proc.Result{Stdout: header.Stdout, Stderr: header.Stderr, CPU: header.CPU, Peak: header.Peak}}, err
}

// awaitCore keeps the number of sruns to the number of cores. Slurm would queue any
// more, but each costs a process here and a request to the controller every few seconds.
func (s Slurm) awaitCore(ctx context.Context, job Job) (known setback, release func(), err error) {
	key := s.setbackKey(job)
	release, err = slots.AwaitRemoteCore(ctx, func() (int, error) {
		known, _ = setbacks().Load(key)
		fitNodes := s.Allocation.Nodes - len(known.Unfit)
		if time.Now().Before(known.RestUntil) || fitNodes <= 0 {
			return 0, errResting
		}
		return s.Allocation.Cores * fitNodes / s.Allocation.Nodes, nil
	})
	return known, release, err
}

func (s Slurm) remember(job Job, fault error) {
	known, _ := setbacks().Load(s.setbackKey(job))
	if unfit, ok := errors.AsType[unfitNode](fault); !ok {
		known.RestUntil = time.Now().Add(10 * time.Second)
	} else if !slices.Contains(known.Unfit, unfit.name) {
		known.Unfit = append(known.Unfit, unfit.name)
	}
	setbacks().Save(s.setbackKey(job), known)
}

func pack(parcel string, job Job, key string) error {
	for _, input := range job.Inputs {
		if err := fsutil.Copy(job.Workspace.Path(input), Workspace(parcel).Path(input)); err != nil {
			return err
		}
	}
	text, err := json.Marshal(order{Action: job.Action, Key: key, IsOneStream: job.display().IsOneStream})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(parcel, orderFile), text, 0o600)
}

// An unfitNode is one on which the job has another key.
type unfitNode struct{ name string }

func (u unfitNode) Error() string {
	return u.name + " has another toolkit, or does not see the build's folders"
}

func (s Slurm) srun(ctx context.Context, job Job, parcel string, unfit []string) error {
	// The node stops when its input ends, as it does if this process is killed. Only
	// a living srun passes that on, so srun must not be killed along with it.
	lifeline, held, err := os.Pipe()
	if err != nil {
		return err
	}
	defer lifeline.Close()
	defer held.Close()
	args := append(s.Allocation.srunOptions(job.ExpectedMemory()), "--job-name=gogpu", "--chdir=/", "--export=ALL",
		// A lost node leaves fewer cores than were counted, so the wait for one is bounded.
		"--immediate=30", "--disable-status", "--quiet")
	if len(unfit) > 0 {
		args = append(args, "--exclude="+strings.Join(unfit, ","))
	}
	srun := proc.Command{Path: "srun", Args: append(args, s.Gogpu, ServeCommand, parcel), Stdin: lifeline, Stdout: io.Discard, Stderr: new(strings.Builder)}
	// srun ends its job step on SIGTERM.
	ended := srun.CaptureApart(ctx)
	switch exit, hasFailed := errors.AsType[proc.Exit](ended.Err); {
	case !hasFailed:
		return ended.Err
	case exit.Status == statusStepFailed:
		return errStepFailed
	case exit.Status == statusUnfit:
		return unfitNode{strings.TrimSpace(string(ended.Stdout))}
	default:
		complaint, _, _ := strings.Cut(strings.TrimSpace(string(ended.Stderr)), "\n")
		return fmt.Errorf("srun failed (%s) %s", ended.Err.Error(), complaint)
	}
}
