package fit

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/toolchain"
)

func (f *fitting) noteNotAdded(r *recipe, why *problem.Problem) {
	f.note(Note{Kind: NotAdded, Image: r.arch.String(), Why: why.What, Fixes: why.Fixes, Modules: 1})
}

// makeEntries carries out the recipes on all cores.
func (f *fitting) makeEntries(ctx context.Context) error {
	recipes, err := f.inventory.recipes()
	if err != nil {
		return err
	}
	f.Progress.images.total.Add(int64(len(recipes)))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(cap(f.workshop.cores))
	for _, r := range slices.SortedStableFunc(slices.Values(recipes), costliestFirst) {
		group.Go(func() error {
			defer f.Progress.images.done.Add(1)
			toolkits := f.workshop.toolkits()
			i := slices.IndexFunc(toolkits, func(t *toolchain.Toolkit) bool { return f.inventory.canMake(r, t.Toolkit) })
			if i < 0 {
				r.refusal = refusal{f.inventory.lackOfToolkit(r)}
				return nil
			}
			err := f.workshop.onCore(ctx, func() (err error) {
				r.toolkit = toolkits[i].Version
				r.content, err = f.workshop.make(ctx, r, toolkits[i], filepath.Base(f.Name))
				return err
			})
			if errors.As(err, &r.refusal) {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, r := range recipes {
		if r.content == nil {
			f.noteNotAdded(r, r.refusal.Problem)
		} else {
			r.module.made = append(r.module.made, r.entry(r.toolkit))
		}
	}
	for _, m := range f.inventory.modules {
		usable := f.inventory.usable(m, m.made)
		for _, e := range lists.Filter(m.made, func(e entry) bool { return !holds(usable, e) }) {
			f.noteNotAdded(e.recipe, problem.New("another target would run it in place of its own code"))
		}
		m.made = usable
	}
	return nil
}

// entry describes what a toolkit makes from a recipe.
func (r *recipe) entry(toolkit gencode.Version) entry {
	image := gencode.Image{Kind: gencode.SASS, Arch: r.arch, Toolkit: toolkit}
	return entry{Entry: fatbin.Entry{Image: image}, Label: fatbin.Label{Identifier: addedIdentifier}, recipe: r}
}
