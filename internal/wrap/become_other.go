//go:build !unix

package wrap

import (
	"context"
	"errors"
	"os/exec"
)

// become runs a program in this process's stead.
func become(ctx context.Context, program string, job Job) error {
	cmd := exec.CommandContext(ctx, program, job.Args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = job.Stdin, job.Stdout, job.Stderr
	err := cmd.Run()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return ExitOf(failure.ProcessState)
	}
	return err
}
