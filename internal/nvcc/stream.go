package nvcc

import (
	"context"
	"io"
	"io/fs"
	"os"

	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/proc/guard"
)

// writesToStream reports an output that somebody reads, and that gogpu could neither read nor take back.
func writesToStream(line cmdline.Line) bool {
	output := line.Value(cmdline.OutputFile)
	info, err := os.Stat(line.Resolve(output))
	isStdout := output == "-" && line.Phase() == cmdline.PTX
	isPipe := err == nil && info.Mode()&fs.ModeNamedPipe != 0
	return isStdout || guard.NamesStream(output) || isPipe
}

// performThroughFile lets a stream have the output only once it is verified.
func (c *call) performThroughFile(ctx context.Context, r run) (run, error) {
	path, err := c.guard.ScratchPath("output")
	if err != nil {
		return r, err
	}
	output := r.line.Value(cmdline.OutputFile)
	r.line, r.label = r.line.Without(cmdline.OutputFile).With("-o", path), output
	if r, err = c.perform(ctx, r); err != nil {
		return r, err
	}
	return r, copyToStream(ctx, path, output, r.line, c.Stdout)
}

func copyToStream(ctx context.Context, path, output string, line cmdline.Line, stdout io.Writer) error {
	verified, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if output == "-" {
		_, err = stdout.Write(verified)
		return err
	}
	// A pipe may wait for its reader for ever.
	written := make(chan error, 1)
	go func() { written <- os.WriteFile(line.Resolve(output), verified, 0o666) }()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
