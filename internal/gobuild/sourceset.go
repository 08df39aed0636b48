package gobuild

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gogpu/gogpu/internal/cmdline"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// A sourceSet is the part of a [[kernel]] table that belongs to one Go package.
type sourceSet struct {
	config.Kernel

	// from is the gpu.toml that has the table. Paths and flags are relative to it.
	from *config.Config

	sources   []string
	unmatched string // a glob that names no file

	// advice follows a failed compile, for causes that nvcc cannot see.
	advice *problem.Problem
}

func (set *sourceSet) abs(source string) string { return filepath.Join(set.from.Dir(), source) }

// format returns what nvcc makes of the sources.
func (set *sourceSet) format() config.Output {
	if set.Output == config.OutputGo {
		return config.OutputFatbin
	}
	return set.Output
}

// isDeviceLinkedFatbin reports whether the sources are compiled to objects, which a device link makes into one fatbin.
func (set *sourceSet) isDeviceLinkedFatbin() bool {
	return set.format() == config.OutputFatbin && set.RDC
}

// parsedFlags reads the table's flags as nvcc would in an environment.
func (set *sourceSet) parsedFlags(getenv func(string) string) cmdline.Line {
	return cmdline.Parse(set.Flags.Value, set.from.Dir(), getenv)
}

// setsByFolder expands the tables of a gpu.toml, and groups them by the
// real folder of their package. A source belongs to the first table that names it. Tables
// with different tags both keep it here, and admit chooses once the build's tags are known.
func setsByFolder(from *config.Config) (map[string][]*sourceSet, error) {
	type claim struct {
		folder, source string
		output         config.Output
		tags           string
	}
	claimed := map[claim]bool{}
	sets := map[string][]*sourceSet{}
	for _, kernel := range from.Kernels {
		parts := map[string]*sourceSet{}
		partFor := func(sourceFolder string) (*sourceSet, string) {
			folder := cmp.Or(kernel.Package, sourceFolder)
			if parts[folder] == nil {
				parts[folder] = &sourceSet{Kernel: kernel, from: from}
				dir := fsutil.RealPath(filepath.Join(from.Dir(), folder))
				sets[dir] = append(sets[dir], parts[folder])
			}
			return parts[folder], folder
		}
		for _, glob := range kernel.Sources {
			sources, err := doublestar.Glob(os.DirFS(from.Dir()), glob, doublestar.WithFilesOnly())
			if err != nil {
				return nil, fmt.Errorf("%s: sources: %q: %w", kernel.At, glob, err)
			}
			if len(sources) == 0 {
				base, _ := doublestar.SplitPattern(glob)
				part, _ := partFor(base)
				part.unmatched = glob
			}
			slices.Sort(sources)
			for _, source := range sources {
				if isEditorFile(source) {
					continue
				}
				part, folder := partFor(path.Dir(source))
				key := claim{folder, source, kernel.Output, ""}
				if !kernel.Syso {
					key.tags = strings.Join(kernel.Tags, "\n")
				}
				if !claimed[key] {
					claimed[key] = true
					part.sources = append(part.sources, source)
				}
			}
		}
	}
	return sets, nil
}

// isEditorFile tells files such as .#kernel.cu and ._kernel.cu, which a shell's * would not match.
func isEditorFile(source string) bool { return strings.HasPrefix(path.Base(source), ".") }

// check reports sources that are missing, or that nvcc cannot be given.
func (set *sourceSet) check() error {
	if set.unmatched != "" {
		return problem.New("%s: no file matches %q", set.At, set.unmatched).
			Fix("correct sources; they are relative to %s", text.Printable(set.from.Dir()))
	}
	for _, source := range set.sources {
		if err := set.checkName(source); err != nil {
			return err
		}
	}
	return nil
}

// checkName keeps a file's name, which may be a dependency's, from running a command.
//
// nvcc runs its steps through a shell, with two spellings of the source in double
// quotes: the one that it was given, and the absolute path with all links resolved.
// Headers reach the shell only through flags, which have an allowlist.
func (set *sourceSet) checkName(source string) error {
	name := path.Base(source)
	if strings.ContainsAny(source, "$`\"\\\n") || strings.Contains(name, ",") {
		return problem.New("%s: nvcc cannot compile %s, since its name has one of $ ` \" \\ ,", set.At, text.Printable(source)).
			Fix("rename it")
	}
	// The host compiler takes @name for a file of options.
	if source[0] == '@' || name[0] == '@' {
		return problem.New("%s: nvcc cannot compile %s, since its name begins with @", set.At, text.Printable(source)).Fix("rename it")
	}
	// A plain $name in a folder above is expanded to no effect, so such a project still builds.
	resolved := filepath.ToSlash(fsutil.RealPath(set.abs(source)))
	for _, special := range []string{"$(", "${", "$[", "`", `"`, `\`, "\n"} {
		if strings.Contains(resolved, special) {
			return problem.New("%s: nvcc cannot compile %s, since its real path has %q", set.At, text.Printable(source), special).
				Because("nvcc would hand %s to a shell", text.Printable(resolved)).
				Fix("rename the file or folder that has it")
		}
	}
	return nil
}

// display returns a path as short as the working folder allows.
func display(path string) string {
	dir, _ := os.Getwd()
	return displayFrom(dir, path)
}

func displayFrom(dir, path string) string {
	if short, err := filepath.Rel(dir, path); err == nil && len(short) < len(path) {
		path = short
	}
	return text.Printable(path)
}
