package guard

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// The files that a watcher inherits. Its input is a pipe on which nothing is ever written.
const (
	listsFD = 3 + iota
	programFD
	heldTokensFD
	tokenPoolFD
)

// A watcher is the process that waits for this one to die. A nil watcher does
// nothing: a build without one is still right unless it is killed.
type watcher struct {
	process *exec.Cmd

	// lists is a file in memory, to which each new cleanup is appended.
	lists *os.File
}

func startWatcher(tokenPipes []*os.File) *watcher {
	// Once this process is dead, only an open file still leads to its program.
	program, err := os.OpenFile("/proc/self/exe", unix.O_PATH, 0)
	if err != nil {
		return nil
	}
	defer program.Close()
	lists, err := unix.MemfdCreate("gogpu-guard", unix.MFD_CLOEXEC)
	if err != nil {
		return nil
	}
	w := &watcher{process: watcherCommand(len(tokenPipes) > 0), lists: os.NewFile(uintptr(lists), "lists")}
	w.process.ExtraFiles = append([]*os.File{w.lists, program}, tokenPipes...)
	// Its own session, so that it outlives a kill of the whole process group.
	w.process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// The command holds the pipe's other end until it has been waited for.
	if _, err := w.process.StdinPipe(); err != nil || w.process.Start() != nil {
		_ = w.lists.Close()
		return nil
	}
	return w
}

// watcherCommand lets a shell do the waiting, which takes a fraction of the time
// and memory that a second gogpu does.
func watcherCommand(hasTokens bool) *exec.Cmd {
	script := "read -r line; "
	if hasTokens {
		// Make counts its tokens as soon as it sees that its job has died, so there is no time to start
		// a program. If make has died too, the write must not end the shell. A token is any one byte,
		// and only a zero byte, which make does not use, would be lost.
		script += fmt.Sprintf(`trap '' PIPE; LC_ALL=C; { while IFS= read -r tokens; do printf '%%s\n' "$tokens"; done; printf %%s "$tokens"; } <&%d >&%d; `,
			heldTokensFD, tokenPoolFD)
	}
	return exec.Command("/bin/sh", "-c", script+`exec "$0" "$1"`, fmt.Sprint("/proc/self/fd/", programFD), Command)
}

func (w *watcher) tell(c cleanup) {
	if w != nil {
		_, _ = w.lists.Write(c.encode())
	}
}

func (w *watcher) dismiss() {
	if w != nil {
		_ = w.process.Process.Kill()
		_ = w.process.Wait()
		_ = w.lists.Close()
	}
}

// Serve is what the watcher becomes after its shell. Its input ends only if its parent is killed.
func Serve() {
	_, _ = io.Copy(io.Discard, os.Stdin)
	latest := lastCleanup(bufio.NewReader(io.NewSectionReader(os.NewFile(listsFD, "lists"), 0, math.MaxInt64)))
	if latest.Mark == "" {
		return
	}
	// Remove the outputs now, in case the build restarts at once. Remove them
	// again after the compiler has ended, in case it wrote them meanwhile.
	latest.removeFiles()
	killMarked(latest.Mark, latest.Group)
	latest.removeFiles()
	latest.removeTemp()
}
