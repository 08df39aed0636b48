package guard

import (
	"io"
	"os"
	"os/exec"
	"testing"
)

// orphanWatcher runs a watcher whose parent died with tokens, and checks that it goes on to start its program.
func orphanWatcher(t *testing.T, tokens string, pool *os.File) {
	t.Helper()
	echo, err := exec.LookPath("echo")
	check(t, err)
	program, err := os.Open(echo)
	check(t, err)
	defer program.Close()
	held, hold, err := os.Pipe()
	check(t, err)
	defer held.Close()
	_, err = hold.WriteString(tokens)
	check(t, err, hold.Close())
	watcher := watcherCommand(true)
	watcher.ExtraFiles = []*os.File{nil, program, held, pool}
	if output, err := watcher.Output(); string(output) != Command+"\n" {
		t.Errorf("the program printed %q: %v", output, err)
	}
	check(t, pool.Close())
}

func TestWatcherReturnsTheSameTokens(t *testing.T) {
	for _, tokens := range []string{"", "+++", "|", " \\\n%\xe9-n\n\n\t"} {
		returned, pool, err := os.Pipe()
		check(t, err)
		orphanWatcher(t, tokens, pool)
		got, err := io.ReadAll(returned)
		check(t, err, returned.Close())
		if string(got) != tokens {
			t.Errorf("got %q, want %q", got, tokens)
		}
	}
}

func TestWatcherOutlivesMake(t *testing.T) {
	unread, pool, err := os.Pipe()
	check(t, err, unread.Close())
	orphanWatcher(t, "++", pool)
}
