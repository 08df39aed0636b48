//go:build !linux

package guard

import "os"

// Only Linux has the watcher.
type watcher struct{}

func startWatcher([]*os.File) *watcher { return nil }

func (*watcher) tell(cleanup) {}

func (*watcher) dismiss() {}

// Serve has nothing to do on this system.
func Serve() {}

func processGroup() int { return 0 }

func killMarked(string, int) {}

func startedDaemon(string, int) bool { return false }
