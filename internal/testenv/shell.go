package testenv

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// Shell runs a script in dir, fails the test if any command fails, and returns all that it printed.
func Shell(tb testing.TB, dir, script string, env ...string) string {
	tb.Helper()
	shell := exec.Command("sh", "-ec", script)
	shell.Dir = dir
	// A make around the tests must not reach one inside them.
	shell.Env = append(append(shell.Environ(), "MAKEFLAGS=", "MAKELEVEL="), env...)
	output, err := shell.CombinedOutput()
	if err != nil {
		tb.Fatalf("%s\n%s%v", script, output, err)
	}
	return string(output)
}

// Clone returns a fresh clone, made through a git URL, of the source tree as it stands.
func Clone(tb testing.TB) string {
	tb.Helper()
	dir := tb.TempDir()
	Shell(tb, dir, `
		git init -q --bare origin
		(
			export GIT_DIR="$PWD/origin" GIT_WORK_TREE="$SOURCE"
			git add -A
			git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm snapshot
		)
		git clone -q "file://$PWD/origin" clone`, "SOURCE="+Root())
	return filepath.Join(dir, "clone")
}
