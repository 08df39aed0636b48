//go:build !linux

package toolchain

import "os/exec"

func endWithParent(*exec.Cmd) {}
