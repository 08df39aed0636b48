// Package fit makes finished binaries serve a fleet, and carry nothing else. It
// decides first, and carries out afterwards:
//
//  1. It finds the binaries (source.go), and judges each as it is.
//  2. It plans the SASS that some target lacks (recipe.go), and has a toolkit make it (workshop.go).
//  3. Knowing what could be made, it chooses the entries of each module (choose.go).
//  4. Package rewrite pieces the new file together, as a reader.
//  5. That reader is judged and loaded, and must be no worse than the input (gate.go).
//  6. Only then is anything written. Every file is complete before the first takes its name (writer.go).
//
// A dry run stops before it would write, so it tells exactly what a real one does.
// Whatever is in doubt is left as it is, and named.
package fit

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/parallel"
	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/toolchain"
)

// A Request says what to fit, and to which targets.
type Request struct {
	// Request says how the output is judged, and for which targets. It has no paths.
	survey.Request
	Jobs

	// Path is a binary, a wheel or a folder. It is replaced if Output is empty.
	Path, Output string
	DryRun       bool

	// Toolkits returns those that may assemble PTX, best first. It is called once at most.
	Toolkits func() []*toolchain.Toolkit
	Settings config.Build

	// Progress is kept up to date, unless it is nil.
	Progress *Progress
}

// Jobs says what may be done to a module.
type Jobs struct {
	Add, Drop bool

	// ForwardPTX keeps the PTX that GPUs newer than the targets would compile.
	ForwardPTX bool
}

// Progress counts the work done, and may be read meanwhile.
type Progress struct {
	files, images tally
	isWriting     atomic.Bool
}

type tally struct{ done, total atomic.Int64 }

func (p *Progress) String() string {
	switch made, wanted := p.images.done.Load(), p.images.total.Load(); {
	case p.isWriting.Load():
		return "writing"
	case made < wanted:
		return fmt.Sprintf("assembled %d of %s", made, text.Count(int(wanted), "image"))
	case p.files.total.Load() > 0:
		return fmt.Sprintf("checked %d of %s", p.files.done.Load(), text.Count(int(p.files.total.Load()), "file"))
	default:
		return "looking for files"
	}
}

// A run is the work on one Request.
type run struct {
	Request
	source   *source
	workshop *workshop
}

// Run fits all that is at a path. If it returns an error, nothing was written.
func Run(ctx context.Context, request Request) (*Report, error) {
	r := &run{Request: request}
	if r.Progress == nil {
		r.Progress = new(Progress)
	}
	r.Load.Loader = onlyTargets(r.Load.Loader, r.Targets)
	var err error
	if r.workshop, err = newWorkshop(request); err != nil {
		return nil, err
	}
	defer r.workshop.close()
	if r.source, err = openSource(request.Path, r.Walk, r.workshop.spool); err != nil {
		return nil, err
	}
	defer r.source.close()
	destination, err := r.destination()
	if err != nil {
		return nil, err
	}
	binaries, err := r.source.find(ctx, destination == "")
	if err != nil {
		return nil, err
	}
	r.Progress.files.total.Store(int64(len(binaries)))
	// Files are begun side by side, so that a core never waits for the last module of one.
	fittings := make([]*fitting, len(binaries))
	err = parallel.Each(len(binaries), cap(r.workshop.cores), func(i int) error {
		defer r.Progress.files.done.Add(1)
		fittings[i] = &fitting{run: r, binary: binaries[i]}
		return fittings[i].fit(ctx)
	})
	if err != nil {
		return nil, err
	}
	report := &Report{Path: r.Path, Output: destination, DryRun: r.DryRun, Targets: r.Targets}
	if report.Verdicts, err = r.conclude(ctx, fittings); err != nil {
		return nil, err
	}
	for _, b := range binaries {
		report.Files = append(report.Files, b.File)
	}
	if r.DryRun {
		return report, nil
	}
	r.Progress.isWriting.Store(true)
	return report, r.write(ctx, destination, slices.DeleteFunc(binaries, func(b *binary) bool { return b.fitted == nil }))
}
