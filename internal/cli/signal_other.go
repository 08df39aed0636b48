//go:build !linux

package cli

import "syscall"

// dieBy leaves it at the shell's convention of 128 plus the signal's number.
func dieBy(syscall.Signal) {}
