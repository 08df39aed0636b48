package gocmd

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for _, test := range []struct {
		verb                 Verb
		args, packages, sent string
	}{
		{Build, "", "", "build"},
		{Build, "-o x -tags=a -race ./a ./b", "./a ./b", "build -o x -tags=a -race ./a ./b"},
		{Build, "--config c.toml -C dir --ldflags -s -buildvcs .", ".", "build --ldflags -s -buildvcs ."},
		{Build, "-toolexec tool -x -- -odd", "-odd", "build -toolexec=tool -x -- -odd"},
		{Build, "-x -C dir .", ".", "build -x -C dir ."},
		{Run, "-exec sudo . -tags x --config y", ".", "run -exec sudo . -tags x --config y"},
		{Run, "a.go b.go c d.go", "a.go b.go", "run a.go b.go c d.go"},
		{Test, "-run X ./a ./b -v -count 1", "./a ./b", "test -run X ./a ./b -v -count 1"},
		{Test, "-test.run X ./a", "./a", "test -test.run X ./a"},
		{Test, "-mine ./a", "", "test -mine ./a"},
		{Test, "./a -v ./b -toolexec x", "./a", "test ./a -v ./b -toolexec x"},
		{Test, "./a -mine value -toolexec x", "./a", "test -toolexec=x ./a -mine value"},
		{Test, "./a -args -toolexec x -h", "./a", "test ./a -args -toolexec x -h"},
		{Test, "-config a ./a -config b -check", "./a", "test ./a -config b -check"},
		{Generate, "-run nvcc ./... --check", "./...", "generate -run nvcc ./..."},
		{Generate, "./... --check=true", "./...", "generate ./..."},
	} {
		line, err := Parse(test.verb, strings.Fields(test.args))
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(line.Packages, " "); got != test.packages {
			t.Errorf("%s %s: packages %q, want %q", test.verb, test.args, got, test.packages)
		}
		if got := strings.Join(line.Args(""), " "); got != test.sent {
			t.Errorf("%s %s: go gets %q, want %q", test.verb, test.args, got, test.sent)
		}
	}
}

func TestCommandLineOverridesGOFLAGS(t *testing.T) {
	line, _ := Parse(Test, []string{"./a", "-p", "3", "-x=false"})
	if err := line.SetGOFLAGS(`-p=1 -x -a '-toolexec=my tool'`); err != nil {
		t.Fatal(err)
	}
	if line.Value("p") != "3" || line.Bool("x") || !line.Bool("a") || line.Value("toolexec") != "my tool" {
		t.Errorf("got %+v", line)
	}
}

// A flag whose value is taken for a package would hide that package's kernels.
func TestKnowsEveryFlagOfThisGo(t *testing.T) {
	documented := regexp.MustCompile(`(?m)^\t-([\w-]+)( \S)?`)
	for _, topic := range []string{"build", "test", "testflag"} {
		help, err := exec.Command("go", "help", topic).Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range documented.FindAllStringSubmatch(string(help), -1) {
			want := boolFlag
			if match[2] != "" || match[1] == "covermode" {
				want = valueFlag
			}
			if got := (&Line{Verb: Test}).kindOf(match[1]); got != want && match[1] != "args" {
				t.Errorf("-%s is of kind %d, want %d", match[1], got, want)
			}
		}
	}
}

func TestJoinIsUndoneBySplit(t *testing.T) {
	words := []string{"plain", "", "a b", "it's here", `"quoted"`, `both'"`, "$x,#é"}
	list, err := Join(words...)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Split(list); err != nil || !slices.Equal(got, words) {
		t.Errorf("Split(%s) = %q, %v", list, got, err)
	}
	if _, err := Join(`a '" b`); err == nil {
		t.Error("joined a word that the go command cannot read")
	}
}

func TestExtendKeepsTheFlagThatCounts(t *testing.T) {
	for call, want := range map[string]string{
		"link|-o|a|main.a":                         "link|-extldflags='x y'|-o|a|main.a",
		"link|-extldflags|-static|main.a":          "link|-extldflags|-static 'x y'|main.a",
		"link|-extldflags=-a|--extldflags=-b|m.a":  "link|-extldflags=-a|--extldflags=-b 'x y'|m.a",
		"link|-extld=gcc|-extldflags|-extldflags=": "link|-extld=gcc|-extldflags|-extldflags= 'x y'",
	} {
		got, err := LinkCall(strings.Split(call, "|")).Extend("extldflags", "x y")
		if err != nil || strings.Join(got, "|") != want {
			t.Errorf("%s: got %q, %v", call, got, err)
		}
	}
}
