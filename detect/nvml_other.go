//go:build !linux || !cgo

package detect

// askNVML has no answer, since go-nvml needs cgo and Linux.
func askNVML() survey { return absent() }
