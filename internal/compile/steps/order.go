package steps

import (
	"cmp"
	"slices"

	"github.com/gogpu/gogpu/internal/compile/action"
	"github.com/gogpu/gogpu/internal/lists"
)

// startable returns the steps that could start now, most urgent first.
//
// The step that nvcc would run next always comes first, so that a failure is
// reached no later than nvcc would reach it. The others follow by the length of
// the work that waits for them. That leaves short steps for the end, where cores
// would otherwise idle.
func (r *run) startable() []*task {
	next := r.tasks[slices.IndexFunc(r.tasks, func(t *task) bool { return t.state != done })]
	rank := func(t *task) int {
		switch {
		case t == next:
			return 0
		case t.tool == action.Preprocessor, t.tool == dependencyFilter, t.tool == action.Cudafe:
			return 1
		case t.step == r.listed.hostsCicc:
			return 2
		case t.tool == action.Cicc:
			return 3
		case t.tool == action.HostCompiler:
			return 4
		default:
			return 5
		}
	}
	tasks := lists.Filter(r.tasks, func(t *task) bool { return t.state == waiting && r.canStart(t) })
	slices.SortStableFunc(tasks, func(a, b *task) int { return cmp.Compare(rank(a), rank(b)) })
	return tasks
}

func (r *run) canStart(t *task) bool {
	if r.areDone(t.needs) {
		return true
	}
	return t.early != nil && r.areDone(t.early.needs()) && t.early.pays()
}
