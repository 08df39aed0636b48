package wrap

import (
	"fmt"
	"os/exec"

	"github.com/gogpu/gogpu/internal/cmdline"
)

// launch returns the process for a line: nvcc, behind the compile cache if there is one.
func (c *call) launch(line cmdline.Line, threads int) (process, error) {
	if threads > 1 {
		line = line.With(fmt.Sprint("--threads=", threads))
	}
	nvcc, err := c.render(line)
	launcher := c.Fleet.Config.Build.Launcher
	if err != nil || launcher.Value == "" || line.Phase() != cmdline.Compile || line.WritesNoCode() || probesCompiler(line) {
		return nvcc, err
	}
	path, err := exec.LookPath(string(launcher.Value))
	if err != nil {
		c.warn(fmt.Sprintf("compiling without a cache: %s (%s) is not on PATH", launcher.Value, launcher.At))
		return nvcc, nil
	}
	return process{path: path, args: append([]string{nvcc.path}, nvcc.args...), env: nvcc.env}, nil
}
