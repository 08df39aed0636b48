package steps

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gogpu/gogpu/internal/compile/action"
	"github.com/gogpu/gogpu/internal/proc"
	"github.com/gogpu/gogpu/internal/proc/guard"
)

// newScriptedRun returns a run of shell commands in dir, as steps that need nothing.
func newScriptedRun(t *testing.T, dir string, cores Cores, steps []*step) *run {
	g := guard.Start(nil, nil)
	t.Cleanup(g.Finish)
	c := Compile{NVCC: proc.Command{Dir: dir}, Guard: g, Cores: cores, Executors: Executors{Executor: local(t, g)}}
	return newRun(c, listing{steps: steps}, action.Workspace(t.TempDir()))
}

// runScripts runs such commands, and returns what they would print.
func runScripts(t *testing.T, dir string, cores Cores, commands ...string) (string, error) {
	var steps []*step
	for _, command := range commands {
		steps = append(steps, &step{tool: action.PTXAS, command: command, words: []string{"script"}})
	}
	var printed bytes.Buffer
	results, err := newScriptedRun(t, dir, cores, steps).all(t.Context())
	for _, result := range results {
		result.Replay(&printed, &printed)
	}
	return printed.String(), err
}

func awaiting(file string) string { return "until [ -e " + file + " ]; do sleep 0.01; done; " }

func TestFirstFailureInOrderCounts(t *testing.T) {
	printed, err := runScripts(t, t.TempDir(), &machine{idle: 3},
		awaiting("second")+"echo warning", awaiting("third")+"echo error; touch second; exit 2", "echo later; touch third; exit 1", "sleep 600")
	if printed != "warning\nerror\n" || fmt.Sprint(err) != "exit status 2" {
		t.Errorf("got %q, %v", printed, err)
	}
}

func TestEachStepHasACore(t *testing.T) {
	dir, command := t.TempDir(), "printf + >>log; sleep 0.03; printf - >>log"
	_, err := runScripts(t, dir, &machine{idle: 1}, command, command, command, command, command)
	log, readErr := os.ReadFile(filepath.Join(dir, "log"))
	check(t, err, readErr)
	for end := range log {
		if running := 2*strings.Count(string(log[:end]), "+") - end; running > 2 || len(log) != 10 {
			t.Fatalf("five steps on two cores started and ended as %s", log)
		}
	}
}

// busyAtFirst has no idle core until a file exists.
type busyAtFirst string

func (b busyAtFirst) TryAcquire() bool { return isRegular(string(b)) }

func (busyAtFirst) Yield() {}

func TestCoreThatFallsIdleIsUsed(t *testing.T) {
	dir := t.TempDir()
	// The first step ends only if the second starts beside it.
	_, err := runScripts(t, dir, busyAtFirst(filepath.Join(dir, "idle")), "sleep 0.05; touch idle; "+awaiting("second"), "touch second")
	check(t, err)
}

func TestOtherArchitecturesThatFailAreKnown(t *testing.T) {
	var listed listing
	for _, arch := range [][2]string{{"compute_75", "true"}, {"compute_80", awaiting("seen") + "sleep 0.3; exit 1"}, {"compute_90", "touch seen; exit 1"}} {
		listed.steps = append(listed.steps, &step{tool: action.Cicc, words: []string{"-arch", arch[0]}, command: arch[1]})
	}
	r := newScriptedRun(t, t.TempDir(), &machine{idle: 1}, listed.steps)
	_, err := r.all(t.Context())
	if failure := r.failure(proc.Exit{}); err == nil || fmt.Sprint(failure.Failed, failure.Compiled) != "[sm_80 sm_90] [sm_75]" {
		t.Errorf("%v: failed %v, passed %v", err, failure.Failed, failure.Compiled)
	}
}
