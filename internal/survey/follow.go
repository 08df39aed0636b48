package survey

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/gogpu/gogpu/internal/cudalib"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/verdict"
)

// follow judges the libraries that a collection needs from elsewhere, and theirs
// in turn. Without Follow, only the parts of a cuDNN that was named count.
func (r *run) follow(ctx context.Context, c *collection) (found []*member) {
	var needs []need
	for _, m := range c.members {
		switch {
		case m.links == nil:
		case r.Follow:
			m.links.placeIn(m.item.Root, m.item.InRoot)
			needs = append(needs, m.links.needs()...)
		case c.Single && m.Modules == 0:
			needs = m.links.cuDNNParts()
		}
	}
	// As in the dynamic linker, the first library of a name serves everyone.
	seen := map[string]bool{}
	for ; len(needs) > 0 && ctx.Err() == nil; needs = needs[1:] {
		next := needs[0]
		if seen[next.name] || c.names[next.name] || cudalib.IsDriver(next.name) {
			continue
		}
		seen[next.name] = true
		result, more := r.judgeLibrary(ctx, c, next)
		if r.Follow {
			needs = append(needs, more...)
		}
		if result != nil {
			result.NeededBy = next.by.name
			found = append(found, outsider(result))
		}
	}
	return found
}

// judgeLibrary returns no result for a library that has no bearing on the verdict.
func (r *run) judgeLibrary(ctx context.Context, c *collection, library need) (*verdict.Result, []need) {
	path := library.find(r.systemFolders)
	inImage := library.by.root != nil
	isSystemLibrary := !cudalib.IsRuntime(library.name) && library.by.runsHere()
	mustBeFound := cudalib.MayHoldKernels(library.name) || isSystemLibrary
	isOwnMember := !c.Single && path != "" && isMemberOf(c.path, path)
	switch missing := problem.New("%s, which %s needs, was not found, so it was not checked", library.name, library.by.name); {
	case inImage && cudalib.MustBeInstalled(library.name):
		return nil, nil // it has been judged wherever it lies, or the file that needs it has failed
	case path == "" && mustBeFound:
		return &verdict.Result{Path: library.name, Err: missing.Fix("add its folder to %s", library.by.pathVariable())}, nil
	case path == "":
		r.report.Warnings = append(r.report.Warnings, fmt.Sprintf("%s, which %s needs, was not found", library.name, library.by.name))
		return nil, nil
	case inImage || isOwnMember:
		return nil, nil // it has been judged under another name, or excluded
	}
	handle, size, err := fatbin.OpenRegular(path)
	if err != nil {
		return &verdict.Result{Path: path, Err: err}, nil
	}
	defer handle.Close()
	file, err := fatbin.Read(io.NewSectionReader(handle, 0, size), fatbin.Location{Path: path, DiskPath: path})
	if err != nil {
		return &verdict.Result{Path: path, Err: err}, nil
	}
	result := judgeFile(ctx, file, judge.Subject{}, c.options)
	dropUnusedRuntime(result)
	if result.Modules == 0 && !result.IsUnread() && len(result.Targets) == 0 && result.Runtime == nil {
		result = nil
	}
	return result, newDependent(file, library.by).needs()
}

func isMemberOf(folder, path string) bool {
	resolved, err := filepath.EvalSymlinks(path)
	resolved, _ = filepath.Abs(resolved)
	folder, _ = filepath.Abs(folder)
	return err == nil && fsutil.WithinResolved(folder, resolved)
}

// dropUnusedRuntime is for files that need not call the shared runtime: those
// without kernels, and NVIDIA's libraries, which carry their own.
func dropUnusedRuntime(r *verdict.Result) {
	if r.Runtime != nil && r.Runtime.Needed == 0 {
		r.Runtime = nil
	}
}
