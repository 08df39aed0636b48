package toolchain

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// ErrNotFound is wrapped by the error of [Find] when no toolkit will do.
var ErrNotFound = errors.New("no CUDA toolkit")

// A Found is a file that the search took for an nvcc.
type Found struct {
	// Path is the file as its source names it, before links are resolved.
	Path   string
	Source Source

	// Toolkit is nil when the file is not a working nvcc, and Err says why.
	Toolkit *Toolkit
	Err     error
}

// Find returns the first toolkit that meets the constraint. It looks at
// GOGPU_NVCC, CUDA_HOME, CUDA_PATH, PATH, the usual install folders, and the
// toolkits from [Install]. GOGPU_TOOLKIT_DIRS, a path list of globs, replaces
// the usual folders.
//
// A GOGPU_NVCC that does not work is an error. Other such files are passed
// over, as are compile caches and gogpu itself under nvcc's name.
func Find(constraint gencode.Constraint) (*Toolkit, error) {
	return FindContext(context.Background(), constraint)
}

// FindContext is [Find] with a context that ends the search.
func FindContext(ctx context.Context, constraint gencode.Constraint) (*Toolkit, error) {
	return Search{Constraint: constraint}.Find(ctx)
}

// A Search says which toolkit to find.
type Search struct {
	Constraint gencode.Constraint

	// Choose picks one of the toolkits from [Install], which come newest first. It is called
	// when no other toolkit meets the constraint, and several of these do. Nil takes the newest.
	Choose func([]*Toolkit) *Toolkit
}

// Find is [FindContext] with the search's choice among gogpu's own installs.
func (s Search) Find(ctx context.Context) (*Toolkit, error) {
	if os.Getenv(describingVariable) != "" {
		return nil, errNested
	}
	var passed []Found
	var installs []*Toolkit
	for found := range candidates() {
		found.describe(ctx)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case found.Err == nil && s.Constraint.Allows(found.Toolkit.Version):
			if found.Source != FromInstall || s.Choose == nil {
				return workingCopyOf(ctx, found.Toolkit)
			}
			installs = append(installs, found.Toolkit)
		case found.Err != nil && found.Source == fromGogpuNVCC:
			return nil, problem.New("GOGPU_NVCC names %s, which is not a working nvcc: %w", text.Printable(found.Path), found.Err).
				Fix("set GOGPU_NVCC to a toolkit's bin/nvcc, or unset it")
		case errors.Is(found.Err, errNoAnswer):
			return nil, problem.New("cannot use %s (from %s): %w", text.Printable(found.Path), found.Source, found.Err).
				Fix("try again, or name another nvcc in GOGPU_NVCC")
		}
		passed = appendNew(passed, found)
	}
	switch len(installs) {
	case 0:
		return nil, notFound(s.Constraint, passed)
	case 1:
		return workingCopyOf(ctx, installs[0])
	default:
		return workingCopyOf(ctx, s.Choose(installs))
	}
}

// List returns every candidate of [Find] in its order, each toolkit once.
func List() []Found {
	all, _ := ListContext(context.Background()) // only the context can make it fail
	return all
}

// ListContext is [List] with a context that ends the search.
func ListContext(ctx context.Context) ([]Found, error) {
	var all []Found
	for found := range candidates() {
		if found.describe(ctx); found.Err == nil {
			found.Toolkit, found.Err = workingCopyOf(ctx, found.Toolkit)
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		all = appendNew(all, found)
	}
	return all, nil
}

func (f *Found) describe(ctx context.Context) {
	if f.Toolkit, f.Err = describe(ctx, f.Path); f.Err == nil {
		f.Toolkit.Source = f.Source
	}
}

func appendNew(all []Found, found Found) []Found {
	isSame := func(other Found) bool {
		hasSameNVCC := other.Toolkit != nil && found.Toolkit != nil && other.Toolkit.NVCC == found.Toolkit.NVCC
		return other.Path == found.Path || hasSameNVCC
	}
	if slices.ContainsFunc(all, isSame) {
		return all
	}
	return append(all, found)
}

func notFound(constraint gencode.Constraint, passed []Found) error {
	var message strings.Builder
	install := "gogpu toolkit install"
	if constraint.IsZero() {
		message.WriteString("found: no nvcc in GOGPU_NVCC, CUDA_HOME, CUDA_PATH, PATH or the usual install folders")
	} else {
		fmt.Fprintf(&message, "meets toolkit = %q", constraint)
		install += " " + constraint.String()
	}
	for _, found := range passed {
		if found.Err != nil {
			fmt.Fprintf(&message, "\n  %s (from %s) is passed over: %v", text.Printable(found.Path), found.Source, found.Err)
		} else {
			fmt.Fprintf(&message, "\n  %s (from %s) is CUDA %s", text.Printable(found.Path), found.Source, found.Toolkit.Version)
		}
	}
	needs := ""
	if _, err := findInstaller(); err != nil {
		needs = "install micromamba, mamba or conda and "
	}
	return problem.New("%w %s", ErrNotFound, &message).
		Fix("%srun `%s`, or install NVIDIA's CUDA Toolkit and set GOGPU_NVCC to its nvcc", needs, install)
}
