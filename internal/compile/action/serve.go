package action

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/proc"
	"github.com/gogpu/gogpu/internal/proc/guard"
	"github.com/gogpu/gogpu/internal/proc/slots"
)

// ServeCommand is the first argument that makes gogpu call [Serve].
const ServeCommand = "--gogpu-step"

// A parcel is the folder in which a job travels. It is also the job's workspace on the node.
const (
	parcelPrefix = "gogpu-step-"
	orderFile    = "order"
	resultFile   = "result"
)

// An order tells a node what to run.
type order struct {
	Action      Action
	Key         string
	IsOneStream bool
}

// The statuses with which [Serve] ends, apart from 0. srun passes them on, and has none like them.
const (
	statusStepFailed = 81
	statusUnfit      = 82
)

// Serve carries out the job in a parcel, on a Slurm node. The error is a [proc.Exit] for the sender.
func Serve(ctx context.Context, parcel string) error {
	var wanted order
	text, err := os.ReadFile(filepath.Join(parcel, orderFile))
	if err == nil {
		err = json.Unmarshal(text, &wanted)
	}
	job := Job{Action: wanted.Action, Workspace: Workspace(parcel), Stdout: new(strings.Builder), Stderr: new(strings.Builder)}
	key, _ := job.key()
	lacksFolder := job.Dir != "" && !fsutil.Exists(job.Dir)
	if err != nil || key != wanted.Key || lacksFolder {
		fmt.Println(os.Getenv("SLURMD_NODENAME"))
		return proc.Exit{Status: statusUnfit}
	}
	if wanted.IsOneStream {
		job.Stdout = job.Stderr
	}
	// The sender's TMPDIR may be on its own disk.
	job.Env = append(job.Env, "TMPDIR="+parcel)

	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		abandon()
	}()
	lease := slots.Open()
	defer lease.Release()
	g := guard.Start(nil, nil)
	defer g.Finish()
	result := Local{Guard: g, Lease: lease}.Run(ctx, job)
	if ctx.Err() != nil {
		// The sender may be dead, and then nobody else would do this.
		return errors.Join(context.Cause(ctx), os.RemoveAll(parcel))
	}
	if result.Err != nil {
		return proc.Exit{Status: statusStepFailed}
	}
	entry, err := os.Create(filepath.Join(parcel, resultFile))
	if err != nil {
		return err
	}
	return errors.Join(job.writeEntry(entry, key, result.Result), entry.Close())
}
