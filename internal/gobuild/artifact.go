package gobuild

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/gobuild/glue"
	"github.com/gogpu/gogpu/internal/gobuild/objcache"
	"github.com/gogpu/gogpu/internal/gosource"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/manifest"
	"github.com/gogpu/gogpu/internal/problem"
)

// An artifact is a fatbin, PTX file or .syso that generate writes into a package.
type artifact struct {
	path string

	// sets hold just the sources that go into it.
	sets []*sourceSet

	// record is what the package says of it, and is zero if it was never written.
	record glue.Record

	// built is a new file that has been approved, and has yet to be copied to path.
	built string
}

// A glueFile is a generated Go file with the artifacts that it describes.
type glueFile struct {
	path      string
	artifacts []*artifact

	// leftovers were generated for source sets that are gone.
	leftovers []glue.Record
}

// readGlueFile pairs the artifacts that a package should have with its records.
func readGlueFile(path string, artifacts []*artifact) (*glueFile, error) {
	records, err := glue.Read(path)
	unclaimed := map[string]glue.Record{}
	for _, record := range records {
		unclaimed[record.File] = record
	}
	for _, a := range artifacts {
		a.record = unclaimed[filepath.Base(a.path)]
		delete(unclaimed, filepath.Base(a.path))
	}
	return &glueFile{path: path, artifacts: artifacts, leftovers: slices.Collect(maps.Values(unclaimed))}, err
}

// embedGlue has an artifact for each source, except that relocatable sources make one fatbin.
func embedGlue(dir string, sets []*sourceSet) (*glueFile, error) {
	var artifacts []*artifact
	taken := map[string]string{}
	for _, set := range sets {
		if set.Output == config.OutputLink {
			continue
		}
		size := 1
		if set.isDeviceLinkedFatbin() {
			size = max(len(set.sources), 1)
		}
		for sources := range slices.Chunk(set.sources, size) {
			file := glue.FileFor(sources[0], "."+string(set.format()))
			// The go command refuses a module in which two file names differ only in case.
			name := strings.ToLower(glue.Record{File: file}.Variable())
			if other, clash := taken[name]; clash {
				return nil, problem.New("%s: %q and %q would be embedded under one name", set.At, other, sources[0]).
					Fix("rename one, or give them different packages")
			}
			taken[name] = sources[0]
			part := *set
			part.sources = sources
			artifacts = append(artifacts, &artifact{path: filepath.Join(dir, file), sets: []*sourceSet{&part}})
		}
	}
	return readGlueFile(filepath.Join(dir, glue.EmbedFile), artifacts)
}

// sysoGlue has one artifact for all the source sets that ask for a .syso.
func sysoGlue(dir string, sets []*sourceSet, goarch string) (*glueFile, error) {
	syso, goFile := glue.LinkFiles(goarch)
	var artifacts []*artifact
	if sets = lists.Filter(sets, func(set *sourceSet) bool { return set.Syso && len(set.sources) > 0 }); len(sets) > 0 {
		artifacts = []*artifact{{path: filepath.Join(dir, syso), sets: sets}}
	}
	return readGlueFile(filepath.Join(dir, goFile), artifacts)
}

func (a *artifact) isSyso() bool { return a.sets[0].Syso }

func (a *artifact) hasFunctions() bool { return a.sets[0].Output == config.OutputGo }

// isWrittenByHand reports somebody's PTX in the artifact's place. A compiler's output there
// may be replaced, since a project that adopts gogpu has committed one under that name.
func (a *artifact) isWrittenByHand() bool {
	if a.record.File != "" || filepath.Ext(a.path) != ".ptx" {
		return false
	}
	content, _ := os.ReadFile(a.path)
	return len(bytes.TrimSpace(content)) > 0 && !fatbin.IsCompiledPTX(content)
}

// inputsDigest sums up the artifact's sources, headers and flags. Whatever
// differs between machines stays out: the environment, and absolute paths.
func (a *artifact) inputsDigest(scanner *objcache.Scanner, headers []string) string {
	var parts []string
	for _, set := range a.sets {
		parts = append(parts, set.projectFiles(scanner, headers).Digest(), fmt.Sprintf("%q %q %q %t", set.sources, set.Flags.Value, set.Libs, set.RDC))
	}
	if a.isSyso() && glue.ReadPackage(filepath.Dir(a.path)).SharedRuntime {
		parts = append(parts, "shared runtime")
	}
	if a.hasFunctions() {
		parts = append(parts, "functions")
	}
	return cache.Key(parts...)
}

func (set *sourceSet) projectFiles(scanner *objcache.Scanner, headers []string) objcache.Files {
	files := scanner.Scan(set.unit(noEnvironment, slices.Concat(set.sources, headers)...))
	maps.DeleteFunc(files, func(name, _ string) bool { return filepath.IsAbs(name) })
	return files
}

// sums returns the digests of an embedded artifact's sources and headers, by their paths from its package.
func (a *artifact) sums(scanner *objcache.Scanner) map[string]string {
	set, sums := a.sets[0], map[string]string{}
	for name, sum := range set.projectFiles(scanner, a.record.Headers) {
		sums[gosource.Relative(filepath.Dir(a.path), filepath.Join(fsutil.RealPath(set.from.Dir()), name))] = sum
	}
	return sums
}

// fleetDigest sums up what the artifact is built for. The targets' names and order count
// only for Go functions, whose error messages list the targets.
func (a *artifact) fleetDigest(f *fleet.Fleet) string {
	build := f.Config.Build
	parts := []string{fmt.Sprint(build.Optimize.Value, " ", build.Toolkit.Value)}
	for _, set := range a.sets {
		for _, source := range set.sources {
			scope := f.ForSource(set.abs(source))
			targets := lists.Map(scope.Targets, func(t gencode.Target) string {
				return fmt.Sprintf("%s %s %s %t %s", t.Arch, t.Driver, t.CUDA, t.OS == gencode.Windows, t.Via)
			})
			slices.Sort(targets)
			parts = append(parts, fmt.Sprint(slices.Compact(targets), scope.PTX.Value, scope.CallerArchs.Value))
			if a.hasFunctions() {
				parts = append(parts, manifest.Describe(scope.Targets), fmt.Sprint(isPartial(f, scope)))
			}
		}
	}
	return cache.Key(parts...)
}

func contentDigest(path string) string {
	content, err := os.ReadFile(path)
	switch {
	case err != nil:
		return ""
	case filepath.Ext(path) == ".ptx":
		return objcache.TextSum(content)
	default:
		return objcache.Sum(content)
	}
}

// staleness says why the artifact does not match its sources, or returns "".
func (a *artifact) staleness(scanner *objcache.Scanner) string {
	switch content := contentDigest(a.path); {
	case a.record.File == "" || content == "":
		return "it has not been generated"
	case content != a.record.Content:
		return "it is not the file that was generated"
	case a.inputsDigest(scanner, a.record.Headers) != a.record.Inputs:
		return "its sources, headers or flags have changed"
	}
	return ""
}

// render returns the content of the glue file and of its test, by path. It is nil for a file that should not exist.
func (g *glueFile) render() (files map[string][]byte, err error) {
	records := lists.Map(g.artifacts, func(a *artifact) glue.Record { return a.record })
	files = map[string][]byte{g.path: nil}
	if len(records) > 0 {
		if files[g.path], err = glue.Render(g.path, records); err != nil {
			return nil, err
		}
	}
	if dir := filepath.Dir(g.path); filepath.Base(g.path) == glue.EmbedFile && !glue.HasOwnTestFile(dir) {
		files[filepath.Join(dir, glue.TestFile)], err = glue.RenderTest(dir, records)
	}
	return files, err
}

// outdated returns the glue file's Go files that differ from what they should hold.
func (g *glueFile) outdated() (map[string][]byte, error) {
	files, err := g.render()
	maps.DeleteFunc(files, func(path string, want []byte) bool {
		have, _ := os.ReadFile(path)
		return objcache.TextSum(have) == objcache.TextSum(want)
	})
	return files, err
}

// write updates the artifacts and their Go files, and removes what is no longer generated.
// It reports whether any Go file has changed.
func (g *glueFile) write(project fsutil.Project) (changed bool, err error) {
	for _, a := range g.artifacts {
		if a.built == "" {
			continue
		}
		content, err := os.ReadFile(a.built)
		if err == nil {
			_, err = project.UpdateFile(a.path, content)
		}
		if err != nil {
			return false, err
		}
	}
	files, err := g.outdated()
	if err != nil {
		return false, err
	}
	for _, leftover := range g.leftovers {
		// A file that has changed since is no longer gogpu's to remove.
		if path := filepath.Join(filepath.Dir(g.path), leftover.File); contentDigest(path) == leftover.Content {
			if err := project.Remove(path); err != nil {
				return false, fmt.Errorf("cannot remove an old output: %w", err)
			}
		}
	}
	for path, content := range files {
		if content == nil {
			err = errors.Join(err, project.Remove(path))
		} else {
			err = errors.Join(err, project.WriteFile(path, content))
		}
	}
	return len(files) > 0, err
}
