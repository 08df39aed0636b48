package toolchain

import (
	"os/exec"
	"syscall"
)

// endWithParent keeps an installer from writing on after its lock has gone.
func endWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
