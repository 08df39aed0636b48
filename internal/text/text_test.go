package text

import (
	"strings"
	"testing"
)

func TestMessagesStayText(t *testing.T) {
	var out strings.Builder
	Warn(&out, "\x1b[2Jé ##[error]\n  ::stop-commands::x")
	if want := `gogpu: warning: \x1b[2Jé ##\x5berror]` + "\n" + `  \x3a:stop-commands::x` + "\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestOr(t *testing.T) {
	for words, want := range map[string]string{"": "", "a": "a", "a b": "a or b", "a b c": "a, b or c"} {
		if got := Or(strings.Fields(words)); got != want {
			t.Errorf("Or(%q) = %q, want %q", words, got, want)
		}
	}
}
