package buildtree

import (
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

func (p process) stderr() (*os.File, error) {
	path := string(p) + "/fd/2"
	if info, err := os.Stat(path); err == nil && info.Mode()&(os.ModeCharDevice|os.ModeNamedPipe) != 0 {
		return os.OpenFile(path, os.O_WRONLY|unix.O_NOCTTY|unix.O_NONBLOCK, 0)
	}
	// A file that is opened again has an offset of its own, so the process would write over the message.
	id, _ := strconv.Atoi(filepath.Base(string(p)))
	owner, err := unix.PidfdOpen(id, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(owner)
	shared, err := unix.PidfdGetfd(owner, 2, 0)
	return os.NewFile(uintptr(shared), path), err
}
