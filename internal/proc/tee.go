package proc

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"
)

const (
	// keptBytes of both the start and the end of stderr are kept for hints.
	keptBytes = 64 << 10

	// drainTime is how long to wait for more after the program has ended. A
	// daemon that it started may keep the stream open for ever.
	drainTime = 200 * time.Millisecond
)

// A stderrTee passes a program's stderr on, and keeps some of it.
type stderrTee struct {
	inlet, outlet *os.File
	done          chan struct{}

	// busy is held while a chunk is passed on, however slow its reader is.
	busy       sync.Mutex
	chunks     int
	head, tail []byte
}

// newStderrTee connects cmd to stdout, and through the tee to stderr.
func newStderrTee(cmd *exec.Cmd, stdout, stderr io.Writer) (*stderrTee, error) {
	outlet, inlet, err := openChannel(stderr)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to the compiler's output: %w", err)
	}
	cmd.Stdout, cmd.Stderr = stdout, inlet
	if sameStream(stdout, stderr) {
		// One channel keeps the order of the two.
		cmd.Stdout = inlet
	}
	t := &stderrTee{inlet: inlet, outlet: outlet, done: make(chan struct{})}
	go t.pump(stderr)
	return t, nil
}

// openChannel stands in for a terminal with another, so that compilers keep their colours.
func openChannel(stderr io.Writer) (outlet, inlet *os.File, err error) {
	if file, ok := destination(stderr).(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		if outlet, inlet, err := pty.Open(); err == nil {
			_ = pty.InheritSize(file, outlet)
			_, _ = term.MakeRaw(int(inlet.Fd()))
			return outlet, inlet, nil
		}
	}
	return os.Pipe()
}

func sameStream(a, b io.Writer) bool {
	a, b = destination(a), destination(b)
	fileA, isFileA := a.(*os.File)
	fileB, isFileB := b.(*os.File)
	if !isFileA || !isFileB {
		return a == b
	}
	infoA, errA := fileA.Stat()
	infoB, errB := fileB.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (t *stderrTee) pump(stderr io.Writer) {
	defer close(t.done)
	buffer := make([]byte, 32<<10)
	for {
		count, err := t.outlet.Read(buffer)
		if count > 0 {
			t.busy.Lock()
			_, _ = stderr.Write(buffer[:count])
			t.keep(buffer[:count])
			t.busy.Unlock()
		}
		if err != nil {
			return
		}
	}
}

func (t *stderrTee) keep(chunk []byte) {
	t.chunks++
	if len(t.head) < keptBytes {
		t.head = append(t.head, chunk...)
		return
	}
	t.tail = append(t.tail[max(0, len(t.tail)-keptBytes):], chunk...)
}

// finish waits until the stream ends or falls silent, and returns what was kept.
func (t *stderrTee) finish() string {
	_ = t.inlet.Close()
	defer t.outlet.Close()
	for seen := -1; ; {
		ended := false
		select {
		case <-t.done:
			ended = true
		case <-time.After(drainTime):
		}
		t.busy.Lock()
		chunks, kept := t.chunks, string(t.head)+string(t.tail)
		t.busy.Unlock()
		if ended || chunks == seen {
			return kept
		}
		seen = chunks
	}
}

// A Display is all that a program can tell about where its messages go.
type Display struct {
	IsTerminal  bool
	IsOneStream bool
}

// DisplayOf returns what a program would see that is started with these streams.
func DisplayOf(stdout, stderr io.Writer) Display {
	file, isFile := destination(stderr).(*os.File)
	return Display{isFile && term.IsTerminal(int(file.Fd())), sameStream(stdout, stderr)}
}
