//go:build !linux

package proc

import (
	"os"
	"syscall"
)

// DieBy leaves it at the shell's convention of 128 plus the signal's number.
func DieBy(syscall.Signal) {}

func ownGroup() *syscall.SysProcAttr { return nil }

func endsWithParent() *syscall.SysProcAttr { return nil }

func peakOf(*os.ProcessState) int64 { return 0 }
