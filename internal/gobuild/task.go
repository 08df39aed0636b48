package gobuild

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/gobuild/objcache"
	"github.com/gogpu/gogpu/internal/gosource"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// A task is one nvcc call.
type task struct {
	set   *sourceSet
	scope fleet.Scope
	flags []string

	// A compile has a source, which is relative to gpu.toml. A device link has the tasks whose objects it links.
	source string
	inputs []*task

	extension string

	// A debug task only describes the kernels, and its output is never shipped.
	debug bool

	// object is set once the task has run. compiled is false if the object came from the cache.
	object   objcache.Object
	compiled bool
}

// name is what messages call the task's output.
func (t *task) name() string {
	if t.source == "" {
		return "the device link of " + t.inputs[0].name()
	}
	return display(t.set.abs(t.source))
}

// compileTasks returns a task for each source of a source set.
func (c *compiler) compileTasks(set *sourceSet) []*task {
	flags, extension := []string{"-" + string(set.format())}, "."+string(set.format())
	if set.Output == config.OutputLink || set.isDeviceLinkedFatbin() {
		flags, extension = []string{"-c", "-Xcompiler=-fPIC"}, ".o"
	}
	if set.RDC {
		flags = append(flags, "-rdc=true")
	}
	return lists.Map(set.sources, func(source string) *task {
		return &task{
			set: set, scope: c.fleet.ForSource(set.abs(source)), source: source,
			flags: slices.Concat(flags, set.Flags.Value), extension: extension,
		}
	})
}

// linkTasks returns the tasks whose objects make up a package's kernels.
// Its relocatable code shares one device link.
func (c *compiler) linkTasks(ctx context.Context, sets []*sourceSet, reproducible bool) ([]*task, error) {
	cross, err := c.crossFlags(ctx)
	if err != nil {
		return nil, err
	}
	tasks := slices.Concat(lists.Map(sets, c.compileTasks)...)
	if relocatable := lists.Filter(tasks, func(t *task) bool { return t.set.RDC }); len(relocatable) > 0 {
		link, err := deviceLink(relocatable, ".o", "-Xcompiler=-fPIC")
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, link)
	}
	for _, t := range tasks {
		t.flags = append(t.flags, cross...)
		if reproducible {
			t.flags = append(t.flags, c.reproducibleFlags(t)...)
		}
	}
	return tasks, nil
}

func deviceLink(inputs []*task, extension string, flags ...string) (*task, error) {
	first := inputs[0]
	link := &task{set: first.set, scope: first.scope, inputs: inputs, extension: extension}
	link.flags = slices.Concat([]string{"-dlink"}, flags, first.set.Flags.Value)
	var libraries []string
	for _, input := range inputs {
		if input.scope.Rule != first.scope.Rule {
			return nil, problem.New("%s and %s share a device link (rdc = true, %s), but not a [[rule]]", first.name(), input.name(), input.set.At).
				Fix("let one rule match both, or neither")
		}
		// Static libraries may hold device functions.
		for _, lib := range input.set.Libs {
			if archive := findArchive(lib, input.set.libraryDirs()...); archive != "" {
				libraries = append(libraries, "-L"+gosource.Relative(first.set.from.Dir(), filepath.Dir(archive)), "-l"+lib)
			} else if strings.HasSuffix(lib, "_static") {
				libraries = append(libraries, "-l"+lib)
			}
		}
	}
	link.flags = append(link.flags, lists.Without(text.Distinct(libraries), link.flags)...)
	return link, nil
}
