//go:build !linux

package cache

import "io/fs"

func identity(fs.FileInfo) string { return "" }
