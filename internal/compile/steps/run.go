package steps

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gogpu/gogpu/internal/compile/action"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/proc"
)

type state int

const (
	waiting state = iota
	running
	ended // but perhaps ahead of what it needs, and so not final
	done
)

// A task is a step with its progress.
type task struct {
	*step
	state  state
	kill   func()
	result action.Result

	// cores is how many its program was given.
	cores int

	// place is set by the executor, once it knows that the program must run.
	place atomic.Pointer[action.Place]

	// early is nil if the step cannot start early, or no longer can. isEarly tells that it has,
	// supplied that its input has been handed over since, and discards that its result will not count.
	early                       earlyStart
	isEarly, supplied, discards bool

	// keep puts the result of an early start into the cache, unless it is nil.
	keep func(action.Result)
}

func (t *task) runsAt() action.Place {
	if place := t.place.Load(); place != nil {
		return *place
	}
	return ""
}

// busyCores returns how many of this machine's cores the task uses.
func (t *task) busyCores() int {
	isBlocked := t.isEarly && !t.supplied && !t.early.holdsCore()
	if t.state != running || isBlocked || t.runsAt() == action.OnSlurm {
		return 0
	}
	return t.cores
}

// A run is the scheduler of one compile. Only one goroutine changes it.
type run struct {
	Compile
	listed    listing
	workspace action.Workspace
	tools     toolbox

	// isDrafted tells that the last step writes [draft] in place of the output.
	isDrafted bool

	// tasks are in nvcc's order. After a failure, those behind it are cut off.
	tasks  []*task
	taskOf map[*step]*task

	endings    chan ending
	placed     chan struct{}
	jobs       int
	extraCores int
	keeping    sync.WaitGroup
}

type ending struct {
	task   *task
	result action.Result
}

func newRun(c Compile, listed listing, workspace action.Workspace) *run {
	r := &run{
		Compile: c, listed: listed, workspace: workspace, tools: toolbox{c.NVCC, map[string]string{}},
		taskOf: map[*step]*task{}, endings: make(chan ending, len(listed.steps)), placed: make(chan struct{}, 1),
	}
	for _, s := range listed.steps {
		if s.tool != dependencyFilter {
			s.args = r.tools.argsOf(s)
		}
		t := &task{step: s}
		r.tasks, r.taskOf[s] = append(r.tasks, t), t
	}
	r.isDrafted = r.canDraft()
	for _, t := range r.tasks {
		switch {
		case c.IsSpread:
		case t.tool == action.Cicc:
			t.early = r.earlyCicc(t.step)
		case t.tool == action.HostCompiler:
			t.early = r.earlyHost()
		}
	}
	return r
}

// all runs the steps, and returns the results of those that nvcc would have run.
func (r *run) all(ctx context.Context) ([]proc.Result, error) {
	defer r.stop()
	// Nothing announces an idle core. Looking for one costs more on a larger machine,
	// and a long compile loses little by looking less often.
	shortestPause := max(10*time.Millisecond, time.Duration(runtime.NumCPU())*time.Millisecond)
	for start := time.Now(); ; {
		r.settle()
		if lists.All(r.tasks, func(t *task) bool { return t.state == done }) {
			r.awaitPeers(time.Since(start) / 25)
			return r.outcome()
		}
		r.startReady(ctx)
		select {
		case e := <-r.endings:
			r.record(e)
		case <-r.placed:
		case <-time.After(max(shortestPause, min(time.Since(start)/100, 200*time.Millisecond))):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (r *run) record(e ending) {
	r.jobs--
	e.task.kill()
	e.task.state, e.task.result = ended, e.result
}

func (r *run) areDone(steps []*step) bool {
	return lists.All(steps, func(s *step) bool { return r.taskOf[s].state == done })
}

// settle hands inputs to the steps that started early, and makes results final.
func (r *run) settle() {
	for i, t := range r.tasks {
		if t.state == waiting || t.state == done || !r.areDone(t.needs) {
			continue
		}
		if t.isEarly && !t.supplied {
			r.supply(t)
		}
		switch {
		case t.state != ended:
		case t.isEarly && (t.discards || !t.early.accept(t.result)):
			t.early.close()
			*t = task{step: t.step}
		default:
			t.state = done
			if t.keep != nil {
				r.keeping.Go(func() { t.keep(t.result) })
			}
			if t.result.Err != nil {
				r.tasks = r.tasks[:i+1]
				return
			}
		}
	}
}

// supply hands an early step its input. Only now can the step be looked up in the cache.
func (r *run) supply(t *task) {
	t.supplied, t.discards = true, !t.early.supply()
	if !t.discards && r.Cache != nil {
		t.discards, t.keep = r.Cache.Adopt(r.sealedJobOf(t.step))
	}
	if t.discards {
		t.kill()
	}
}

// startReady starts steps for as long as there are cores.
func (r *run) startReady(ctx context.Context) {
	busy := 0
	for _, t := range r.tasks {
		busy += t.busyCores()
	}
	// A core goes back after each step, in case another compile has a better claim by now.
	r.keepCores(busy)
	takeCore := func() bool {
		if busy > r.extraCores {
			if !r.Cores.TryAcquire() {
				return false
			}
			r.extraCores++
		}
		busy++
		return true
	}
	var chosen, splitting []*task
	for _, t := range r.startable() {
		if !takeCore() {
			break
		}
		t.cores, chosen = 1, append(chosen, t)
		if r.splits(t.step) {
			splitting = append(splitting, t)
		}
	}
	// The cores that no step wants are dealt out among those that can use several.
	for i := 0; i < len(splitting)*(action.MostSplits-1) && takeCore(); i++ {
		splitting[i%len(splitting)].cores++
	}
	for _, t := range chosen {
		r.start(ctx, t)
	}
}

// keepCores gives back all cores but those for a number of steps.
func (r *run) keepCores(steps int) {
	for ; r.extraCores > max(steps-1, 0); r.extraCores-- {
		r.Cores.Yield()
	}
}

func (r *run) start(ctx context.Context, t *task) {
	// Sealing reads files and may run the host compiler, so it is left to the step's own goroutine.
	makeJob := func() action.Job { return r.sealedJobOf(t.step) }
	if !r.areDone(t.needs) {
		attempt := r.jobOf(t.step)
		if t.isEarly = t.early.begin(&attempt); !t.isEarly {
			t.early.close()
			t.early = nil
			return
		}
		attempt.Mode = action.Early
		makeJob = func() action.Job { return attempt }
	}
	ctx, t.kill = context.WithCancel(ctx)
	t.state = running
	r.jobs++
	go func() { r.endings <- ending{t, r.carryOut(ctx, t, makeJob)} }()
}

func (r *run) carryOut(ctx context.Context, t *task, makeJob func() action.Job) action.Result {
	if t.tool == dependencyFilter {
		return action.Result{Result: proc.Result{Err: r.writeRules(t.step)}}
	}
	job := makeJob()
	job.Cores, job.Placed = t.cores, func(place action.Place) {
		t.place.Store(&place)
		select {
		case r.placed <- struct{}{}:
		default:
		}
	}
	return r.Executor.Run(ctx, job)
}

// outcome is the result of a run in which every step that counts is done.
func (r *run) outcome() (results []proc.Result, err error) {
	for _, t := range r.tasks {
		results, err = append(results, t.result.Result), t.result.Err
	}
	// nvcc ends with these statuses in silence. For others, and for signals, it has words of its own.
	exit, _ := errors.AsType[proc.Exit](err)
	if err != nil && !slices.Contains([]int{1, 2, 255}, exit.Status) {
		return nil, unrecognised("a step ended unusually: %v", err)
	}
	return results, err
}

// stop ends the steps that are no longer wanted.
func (r *run) stop() {
	for _, t := range r.taskOf {
		if t.state == running {
			t.kill()
		}
	}
	// A program that was killed may have left a child behind.
	if r.jobs > 0 {
		r.Guard.Halt()
	}
	for ; r.jobs > 0; r.jobs-- {
		<-r.endings
	}
	for _, t := range r.taskOf {
		if t.early != nil {
			t.early.close()
		}
	}
	r.keepCores(0)
	r.keeping.Wait()
}
