//go:build !linux

package cache

import (
	"io/fs"
	"math"
	"time"
)

func inode(fs.FileInfo) string { return "" }

// ChangeTime is the date of a file, where the system keeps no other time.
func ChangeTime(info fs.FileInfo) time.Time { return info.ModTime() }

func freeSpace(string) int64 { return math.MaxInt64 }

func makeWritable(string) bool { return true }

func makePrivate(string) bool { return false }
