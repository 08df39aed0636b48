package steps

import (
	"maps"
	"slices"
	"time"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/compile/action"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/proc"
)

// A Failure is a compile in which a step failed.
type Failure struct {
	proc.Exit

	// Failed are the virtual architectures whose steps were seen to fail, and Compiled
	// those whose steps had all succeeded by then. Both are empty if the host's pass fails.
	Failed, Compiled []gencode.Arch
}

func (f Failure) Unwrap() error { return f.Exit }

// failure finds the architectures to blame when the last of the run's steps has failed.
func (r *run) failure(exit proc.Exit) Failure {
	failure, failed := Failure{Exit: exit}, r.tasks[len(r.tasks)-1].step
	for _, s := range r.listed.steps {
		arch, err := gencode.ParseArch(s.value("-arch"))
		if s.tool != action.Cicc || err != nil {
			continue
		}
		own := lists.Filter(r.listed.steps, func(other *step) bool {
			preprocessesForIt := other.tool == action.Preprocessor && slices.Contains(s.needs, other)
			assemblesIt := other.tool == action.PTXAS && slices.Contains(other.needs, s)
			return other == s || preprocessesForIt || assemblesIt
		})
		if slices.ContainsFunc(own, func(s *step) bool { return r.taskOf[s].result.Err != nil }) {
			failure.Failed = append(failure.Failed, arch)
		} else if slices.Index(r.listed.steps, own[len(own)-1]) < len(r.tasks) {
			failure.Compiled = append(failure.Compiled, arch)
		}
	}
	isOfHost := failed.tool == action.Cudafe || len(failure.Failed) == 0
	// If the first device pass cannot be preprocessed, the error may be in code that every pass sees.
	mayBeOfHost := failed.tool == action.Preprocessor && len(failure.Compiled) == 0
	if isOfHost || mayBeOfHost && !r.hostPreprocesses() {
		return Failure{Exit: exit}
	}
	return failure
}

// hostPreprocesses reports whether the preprocessor accepts the host's code.
func (r *run) hostPreprocesses() bool {
	split := r.listed.first(action.Cudafe)
	if split == nil {
		return false
	}
	host := r.taskOf[split.needs[0]]
	if host.state == ended || host.state == done {
		return host.result.Err == nil
	}
	// For a dependency file, nvcc preprocesses the device code first.
	return r.jobOf(host.step).RunAtOnce(r.Guard).Err == nil
}

// awaitPeers gives the other architectures' steps a moment to fail as well.
// Knowing that they do saves the caller from compiling for each to find out.
func (r *run) awaitPeers(patience time.Duration) {
	failed, timeout := r.tasks[len(r.tasks)-1], time.After(patience)
	isPeer := func(t *task) bool { return t.state == running && t.tool == failed.tool }
	for slices.ContainsFunc(slices.Collect(maps.Values(r.taskOf)), isPeer) {
		select {
		case e := <-r.endings:
			r.record(e)
		case <-timeout:
			return
		}
	}
}
