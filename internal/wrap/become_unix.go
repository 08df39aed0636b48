//go:build unix

package wrap

import (
	"context"
	"fmt"
	"os"
	"syscall"
)

// become replaces this process, so that not even a signal can tell the difference.
func become(_ context.Context, program string, job Job) error {
	err := syscall.Exec(program, append([]string{program}, job.Args...), os.Environ())
	return fmt.Errorf("cannot run %s: %w", program, err)
}
