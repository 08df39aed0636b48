package report

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/walk"
)

// ShowProgress is [ShowStatus] for a walk.
func ShowProgress(w io.Writer, progress *walk.Progress) (stop func()) {
	return ShowStatus(w, func() string {
		read, total := progress.Done.Load(), progress.Total.Load()
		if total == 0 {
			return "looking for files"
		}
		return fmt.Sprintf("read %s of %s (%d%%)", text.Size(read), text.Size(total), min(100*read/total, 100))
	})
}

// ShowStatus keeps one line of a terminal up to date, once the work has taken
// a moment. Stop erases the line. Anything but a terminal gets nothing.
func ShowStatus(w io.Writer, status func() string) (stop func()) {
	if !isTerminal(w) {
		return func() {}
	}
	const first, interval, erase = 500 * time.Millisecond, 200 * time.Millisecond, "\r\x1b[K"
	done := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for pause := first; ; pause = interval {
			select {
			case <-done:
				if pause != first {
					fmt.Fprint(w, erase)
				}
				return
			case <-time.After(pause):
			}
			fmt.Fprint(w, erase+"gogpu: "+status())
		}
	})
	return func() {
		close(done)
		running.Wait()
	}
}
