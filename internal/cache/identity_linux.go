package cache

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// inode tells apart files whose times a package manager has fixed.
func inode(info fs.FileInfo) string {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return ""
	}
	return fmt.Sprint(stat.Ino, stat.Ctim.Nano())
}

// ChangeTime is the time of a file that no program can set.
func ChangeTime(info fs.FileInfo) time.Time {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return time.Unix(stat.Ctim.Unix())
	}
	return info.ModTime()
}

// freeSpace returns the bytes that are left on a folder's disk.
func freeSpace(dir string) int64 {
	var disk syscall.Statfs_t
	// Some network file systems report no size at all.
	if syscall.Statfs(dir, &disk) != nil || disk.Blocks == 0 {
		return math.MaxInt64
	}
	return int64(min(float64(disk.Bavail)*float64(disk.Bsize), 1<<62))
}

// makeWritable makes a folder, and reports whether this user can write to it.
func makeWritable(dir string) bool {
	return os.MkdirAll(dir, 0o777) == nil && unix.Access(dir, unix.W_OK) == nil
}

// makePrivate makes a folder, and reports whether it is this user's alone. Another
// user could have made it first, and builds run the programs in it.
func makePrivate(dir string) bool {
	_ = os.Mkdir(dir, 0o700)
	var stat unix.Stat_t
	return unix.Lstat(dir, &stat) == nil && stat.Mode&(unix.S_IFMT|0o777) == unix.S_IFDIR|0o700 && int(stat.Uid) == os.Getuid()
}
