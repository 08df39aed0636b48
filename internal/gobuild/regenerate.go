package gobuild

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/check"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/gobuild/glue"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// regenerate brings the glue files up to date, or with --check says which are not.
// A current artifact is left alone, so another toolkit causes no change to commit.
func (s *session) regenerate(ctx context.Context, cfg *config.Config, files []*glueFile) error {
	f, err := portableFleet(ctx, cfg)
	if err != nil {
		return err
	}
	defer s.startChecker(f)()
	var stale []*artifact
	for _, g := range files {
		for _, a := range g.artifacts {
			reason, err := s.whyOutdated(ctx, f, a)
			if err != nil {
				return err
			}
			if reason != "" {
				stale = append(stale, a)
				if s.line.Check {
					s.reportStale(a.path, reason, "")
				}
			}
		}
	}
	if s.line.Check {
		return s.checkGlueFiles(files, stale)
	}
	if err := s.compileArtifacts(ctx, f, stale); err != nil || s.line.Bool("n") {
		return err
	}
	// A clash of names shows only here, and must leave every package as it was.
	for _, g := range files {
		if err := s.checkBuilds(ctx, g); err != nil {
			return err
		}
	}
	idle := len(stale) == 0
	for _, g := range files {
		changed, err := g.write(fsutil.Project(cfg.Dir()))
		if err != nil {
			return err
		}
		idle = idle && !changed
		s.warnOfTemplates(g)
	}
	if idle {
		s.explainIdle(cfg, true)
	}
	s.adviseRequirement(ctx, stale)
	return nil
}

// whyOutdated says why an artifact must be made again, or verifies it.
func (s *session) whyOutdated(ctx context.Context, f *fleet.Fleet, a *artifact) (reason string, err error) {
	switch reason := a.staleness(&s.cache.Scanner); {
	case reason != "":
		return reason, nil
	case a.fleetDigest(f) != a.record.Fleet:
		return "its targets or build settings have changed", nil
	case s.line.Bool("a") && !s.line.Check:
		return "-a was given", nil
	}
	return "", s.checkArtifact(ctx, f, a, a.path)
}

// checkArtifact verifies the file at path, which is or will be the artifact.
func (s *session) checkArtifact(ctx context.Context, f *fleet.Fleet, a *artifact, path string) error {
	// A .syso may hold sources under several rules, and is judged for the targets that they share.
	var shared []gencode.Target
	for i, set := range a.sets {
		for j, source := range set.sources {
			targets := f.ForSource(set.abs(source)).Targets
			if i+j == 0 {
				shared = targets
			}
			shared = slices.DeleteFunc(shared, func(t gencode.Target) bool { return !slices.Contains(targets, t) })
		}
	}
	if len(shared) == 0 {
		return s.checker.Skip(display(a.path), verdict.Omission{Reason: verdict.NoTargets,
			Detail: "rules give its sources no target in common, so they were only verified one by one, when they were compiled"})
	}
	out := generatedOutput(path, shared)
	out.Name = display(a.path)
	if path == a.path {
		out.Kind = check.Current
	}
	return s.checker.Approve(ctx, out)
}

func (s *session) checkGlueFiles(files []*glueFile, stale []*artifact) error {
	current := len(stale) == 0
	for _, g := range files {
		if slices.ContainsFunc(g.artifacts, func(a *artifact) bool { return slices.Contains(stale, a) }) {
			continue
		}
		outdated, err := g.outdated()
		if err != nil {
			return err
		}
		for _, path := range slices.Sorted(maps.Keys(outdated)) {
			s.reportStale(path, "it does not match gpu.toml and its package", "")
			current = false
		}
	}
	if !current {
		return check.ErrRefused
	}
	return nil
}

// compileArtifacts compiles the artifacts, verifies them and sets their records.
func (s *session) compileArtifacts(ctx context.Context, f *fleet.Fleet, artifacts []*artifact) error {
	if len(artifacts) == 0 {
		return nil
	}
	c, err := s.newCompiler(ctx, f)
	if err != nil {
		return err
	}
	tasks, debugTasks := make([][]*task, len(artifacts)), lists.Map(artifacts, c.debugTasks)
	for i, a := range artifacts {
		if tasks[i], err = c.artifactTasks(ctx, a); err != nil {
			return err
		}
	}
	if err := c.runAll(ctx, slices.Concat(slices.Concat(tasks...), slices.Concat(debugTasks...))); err != nil || s.line.Bool("n") {
		return err
	}
	defer s.cache.Trim()
	for i, a := range artifacts {
		if err := c.finishArtifact(ctx, a, tasks[i]); err != nil {
			return err
		}
		if a.hasFunctions() {
			if err := c.describeKernels(a, debugTasks[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// artifactTasks returns an artifact's tasks. The last gives a fatbin or PTX file.
func (c *compiler) artifactTasks(ctx context.Context, a *artifact) ([]*task, error) {
	if a.isSyso() {
		return c.linkTasks(ctx, a.sets, true)
	}
	tasks := c.compileTasks(a.sets[0])
	if a.sets[0].Output == config.OutputPTX {
		if err := check.PTXOutput(a.sets[0].Kernel, tasks[0].scope.Targets, c.toolkit); err != nil {
			text.Say(c.console, err.Error())
			return nil, check.ErrRefused
		}
	}
	if !a.sets[0].isDeviceLinkedFatbin() {
		return tasks, nil
	}
	flags := []string{"-fatbin"}
	// Since CUDA 12, a device link drops the kernels and variables that no host code in its inputs names.
	if c.toolkit.Version.Major >= 12 {
		flags = append(flags, "-Xnvlink=--ignore-host-info")
	}
	link, err := deviceLink(tasks, ".fatbin", flags...)
	return append(tasks, link), err
}

// finishArtifact verifies a compiled artifact, and sets its record.
func (c *compiler) finishArtifact(ctx context.Context, a *artifact, tasks []*task) (err error) {
	a.record = glue.Record{File: filepath.Base(a.path), Source: tasks[0].source, Fleet: a.fleetDigest(c.fleet)}
	for _, t := range tasks {
		a.record.Headers = append(a.record.Headers, slices.DeleteFunc(slices.Clone(t.object.Headers), filepath.IsAbs)...)
	}
	a.record.Headers = text.Distinct(a.record.Headers)
	a.record.Inputs = a.inputsDigest(&c.cache.Scanner, a.record.Headers)

	last := tasks[len(tasks)-1]
	built := last.object.Path
	if a.isSyso() {
		if built, a.record.LDFlags, err = c.packSyso(ctx, a, tasks); err != nil {
			return err
		}
	} else {
		a.record.Sums = a.sums(&c.cache.Scanner)
		if err := checkKernelsKept(last); err != nil {
			return err
		}
	}
	a.built, a.record.Content = built, contentDigest(built)
	return c.checkArtifact(ctx, c.fleet, a, built)
}
