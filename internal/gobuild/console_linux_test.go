package gobuild

import (
	"bufio"
	"strings"
	"testing"

	"github.com/creack/pty"
)

func TestProgressOnATerminal(t *testing.T) {
	t.Setenv("TERM", "xterm")
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = screen.Close(), terminal.Close() }()
	reader := bufio.NewReader(screen)

	c := newConsole(terminal)
	c.compiling("quick.cu")()
	finished := c.compiling("slow.cu")
	stop := c.showProgress()
	if shown, err := reader.ReadString('.'); err != nil || !strings.HasSuffix(shown, "s, 1 done, compiling slow.") {
		t.Errorf("the terminal shows %q, %v", shown, err)
	}
	finished()
	c.printf("message\n")
	stop()
	if shown, err := reader.ReadString('\n'); err != nil || !strings.HasSuffix(shown, eraseLine+"message\r\n") {
		t.Errorf("a message did not replace the progress line: %q, %v", shown, err)
	}
}
