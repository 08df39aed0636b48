package buildexec

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/ledger"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// finish runs the search at the end of a build, and prints the closing line.
// If the build's code does not serve the fleet, the error is [check.ErrRefused].
func (s *search) finish(ctx context.Context, closing io.Writer, commandFailed bool) error {
	if err := s.run(ctx); err != nil {
		return err
	}
	lacking, unserved := s.trustedGaps()
	results := s.parts[0].Results()
	refused := s.report(os.Stderr, unserved) != nil || results.Failed()
	parts := results.Summary(refused || commandFailed)
	if !refused && !commandFailed {
		if len(parts) > 0 {
			parts = append(parts, lacking...)
		} else if s.reportsIdleness {
			parts = append(parts, s.idleness())
		}
		if len(s.waiting) > 0 {
			parts = append(parts, "not built again since the fleet changed, and not checked: "+firstAndCount(s.waiting))
		}
		if len(parts) > 0 && len(s.unsearched) > 0 {
			parts = append(parts, "not searched to its end for old outputs: "+firstAndCount(s.unsearched))
		}
	}
	if len(parts) > 0 {
		text.Say(closing, strings.Join(parts, "; "))
	}
	if refused {
		return check.ErrRefused
	}
	return nil
}

// idleness describes a command that has compiled and linked no device code.
func (s *search) idleness() string {
	if len(s.current) == 0 {
		return "the command built no device code, so nothing was verified"
	}
	return "the command built no device code, and kept " + ledger.CountKinds(s.current) + " from earlier builds for the same targets"
}

// report prints what is wrong with the build as a whole, and returns [check.ErrRefused] if that fails it.
func (s *search) report(messages io.Writer, other error) (refused error) {
	if warning := s.warning(); warning != nil {
		text.Warn(messages, warning.Error())
	}
	for _, failure := range slices.Concat(s.causes(), s.faults, []error{s.staleOutputs(), other}) {
		if failure != nil {
			text.Say(messages, failure.Error())
			refused = check.ErrRefused
		}
	}
	return refused
}

// causes tells, once for the build, how the new files that have failed came to miss the fleet.
func (s *search) causes() (causes []error) {
	if len(s.outdated) > 0 {
		outdated := problem.New("code that gogpu compiled for other targets has gone into %s", firstAndCount(s.outdated))
		causes = append(causes, s.withCacheFix(outdated).Fix("build the project for the fleet first, then run this command again"))
	}
	if len(s.fitted) > 0 {
		causes = append(causes, problem.New("gogpu fit has made %s for other targets than this build's", firstAndCount(s.fitted)).
			Fix("remove the file; then write it outside the project with -o, or fit it without --target"))
	}
	if len(s.bypassed) > 0 {
		bypass := problem.New("gogpu did not write %s", firstAndCount(s.bypassed))
		withReconfigure(bypass, s.bypassed[0]).Fix(`if the build runs nvcc by its path, make it run "nvcc" or $NVCC instead; then remove the file`)
		if fsutil.NamesSharedLibrary(s.bypassed[0]) {
			bypass.Fix("if it is another's library that is never used on that GPU, add %q to allow_partial under [verify] in gpu.toml", s.fleet.GlobFor(s.bypassed[0]))
		}
		causes = append(causes, bypass)
	}
	return causes
}

// withCacheFix adds a fix for old code that removing the file would only bring back.
func (s *search) withCacheFix(p *problem.Problem) *problem.Problem {
	if s.ranSCons {
		return p.Fix("if SCons took it from its CacheDir, remove the file and build with --cache-disable, or empty that cache")
	}
	return p
}

// trustedGaps looks at all the objects that the project has chosen architectures for under
// caller_archs = "trust", whichever run compiled them. Each may lack a GPU, but not all of them.
func (s *search) trustedGaps() (lacking []string, unserved error) {
	lacks, serves := map[string]int{}, map[string]bool{}
	for _, entry := range s.entries {
		isOfBuild := s.builtFolderOf(entry.Path) != "" || entry.Build.Folder == s.parts[0].Build.Folder
		remains := s.isOfThisRun(entry) || fsutil.Exists(entry.Path)
		if !isOfBuild || !remains || !s.isCurrent(entry) {
			continue
		}
		for _, name := range entry.Lacks {
			lacks[name]++
		}
		for _, name := range entry.Serves {
			serves[name] = true
		}
	}
	var without []string
	for _, target := range s.fleet.Targets() {
		name := ledger.NameOf(target)
		if lacks[name] == 0 {
			continue
		}
		lacking = append(lacking, fmt.Sprintf("%s lacks %s", name, text.Count(lacks[name], "object")))
		delete(lacks, name)
		isPromised := !target.Local || len(s.fleet.Declared) == 0
		if !serves[name] && isPromised {
			without = append(without, name)
		}
	}
	if len(without) == 0 || len(s.builtIn) == 0 {
		return lacking, nil
	}
	return lacking, problem.New("no object of this build has code for %s", text.Or(without)).
		Because(`under caller_archs = "trust", gogpu adds nothing to a file that names architectures`).
		Fix("add the GPU to the project's own list of architectures, or remove that setting")
}
