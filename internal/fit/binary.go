package fit

import (
	"context"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/rewrite"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A binary is a file with device code.
type binary struct {
	File
	at      fatbin.Location
	subject judge.Subject

	// names are the members that have this content: its own, and those of its hard links.
	names []string

	// wheel is the one that holds it, or nil.
	wheel *wheel

	// open is nil for a file that is left as it is unread.
	open func() (rewrite.Content, error)

	// fitted is nil unless the file changes. result is the verdict on what the output holds, or nil.
	fitted rewrite.Content
	result *verdict.Result
}

func (b *binary) leave(format string, args ...any) {
	b.Notes = append(b.Notes, Note{Kind: LeftFile, Why: fmt.Sprintf(format, args...)})
}

// A fitting is the work on one binary.
type fitting struct {
	*run
	*binary
	input     rewrite.Content
	container rewrite.Container
	inventory *inventory
	before    *verdict.Result
}

// fit fills in what becomes of a binary.
func (f *fitting) fit(ctx context.Context) (err error) {
	if f.open == nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if f.input, err = f.open(); err != nil {
		return err
	}
	file, err := fatbin.Read(f.input, f.at)
	if err != nil {
		return err
	}
	if err := f.examine(ctx, file); err != nil || f.inventory == nil {
		return err
	}
	if err := f.makeEntries(ctx); err != nil {
		return err
	}
	return f.settle(ctx, f.Drop)
}

// examine takes the inventory, unless the file is to be left as it is.
func (f *fitting) examine(ctx context.Context, file *fatbin.File) (err error) {
	if why := obstacle(file); why != "" {
		f.leave("%s", why)
		return nil
	}
	// Reading the host code and judging the device code take about as long as each other.
	var group errgroup.Group
	group.Go(func() (err error) {
		f.container, err = openContainer(file, f.input)
		return err
	})
	f.before, err = judge.File(ctx, file, f.subject, f.unloaded(f.Depth))
	if refusal := group.Wait(); err != nil {
		return err
	} else if refusal != nil {
		f.leave("%v", refusal)
		return nil
	}
	v, err := takeInventory(file, f.container, f.before, f.subject.OwnerOf(file, nil), f.Jobs)
	if err != nil {
		return err
	}
	if held := len(file.Modules) - len(v.modules); held > 0 {
		f.note(Note{Kind: LeftModules, Why: "the code is held as data", Modules: held})
	}
	switch {
	case !slices.ContainsFunc(v.modules, func(m *module) bool { return m.hasCode }):
	case !v.isOfUse(file):
		f.leave("no target picks any of its code")
	default:
		f.inventory = v
		for _, m := range lists.Filter(v.modules, func(m *module) bool { return m.left != "" && m.hasCode }) {
			f.note(Note{Kind: LeftModules, Why: m.left, Modules: 1})
		}
	}
	return nil
}

// note adds a note, or adds its modules to those of an equal one.
func (b *binary) note(note Note) {
	i := slices.IndexFunc(b.Notes, note.isLike)
	if i < 0 {
		b.Notes = append(b.Notes, note)
	} else {
		b.Notes[i].Modules += note.Modules
	}
}

// A candidate is one way to change a file.
type candidate struct {
	choices []choice
	content rewrite.Content

	// isManifestCut is set if a Go program had no room to list all its modules.
	isManifestCut bool

	// obstacle says why the file cannot be changed so, or is nil.
	obstacle error
}

// build pieces a candidate together.
func (f *fitting) build(ctx context.Context, drops bool) (candidate, error) {
	c := candidate{choices: f.inventory.choose(drops), content: f.input}
	if len(c.choices) == 0 {
		return c, nil
	}
	modules := map[int]rewrite.Content{}
	for _, choice := range c.choices {
		m := choice.module
		var entries []rewrite.Content
		for _, e := range choice.kept {
			content := io.NewSectionReader(f.input, m.Offset+e.Offset, e.Size)
			if e.recipe != nil {
				content = e.recipe.content
			} else if holds(choice.repacked, e) {
				err := f.workshop.onCore(ctx, func() (err error) {
					content, err = f.workshop.repack(m.Module, e.index)
					return err
				})
				if err != nil {
					return c, err
				}
			}
			entries = append(entries, content)
		}
		modules[m.index] = rewrite.Fatbin(entries...)
	}
	if c.content, c.obstacle = f.container.Replace(modules); c.obstacle != nil {
		return c, nil
	}
	return c, f.restateManifest(&c)
}

// settle takes the candidate that does both jobs, or else the one that only adds, if the gate admits it.
func (f *fitting) settle(ctx context.Context, mayDrop bool) error {
	f.fitted, f.result, f.After, f.Added, f.Dropped, f.Repacked = nil, nil, f.Before, nil, nil, nil
	for _, drops := range slices.Compact([]bool{mayDrop, false}) {
		c, err := f.build(ctx, drops)
		if err != nil || len(c.choices) == 0 {
			return err
		}
		after, why, err := f.admit(ctx, c)
		switch {
		case err != nil:
			return err
		case why == "":
			f.fitted, f.result, f.After = c.content, after, c.content.Size()
			f.count(c.choices)
			if c.isManifestCut {
				f.note(Note{Kind: NotListed, Why: "the program has no room for the longer list, so cuda.Check leaves some modules to the driver"})
			}
			return nil
		case drops:
			f.note(Note{Kind: NotDropped, Why: why})
		default:
			f.Notes = lists.Filter(f.Notes, func(note Note) bool { return note.Kind != NotDropped })
			f.leave("%s", why)
		}
	}
	return nil
}

func (f *fitting) count(choices []choice) {
	var freed int64
	for _, c := range choices {
		f.Added, f.Dropped, f.Repacked = withImages(f.Added, c.added()), withImages(f.Dropped, c.dropped), withImages(f.Repacked, c.repacked)
		for _, e := range c.dropped {
			freed += e.Size
		}
	}
	const worthTelling = 1 << 20
	if len(f.Added)+len(f.Repacked) == 0 && freed > worthTelling && f.Before-f.After < freed/2 {
		f.note(Note{Kind: NotShrunk, Why: "its layout lets gogpu only clear the " + text.Size(freed) + " that it dropped"})
	}
}

func withImages(images []gencode.Image, entries []entry) []gencode.Image {
	for _, e := range entries {
		images = append(images, e.Image)
	}
	return images
}
