// Package declare adds GPUs to gpu.toml, by name or from a cluster's inventory,
// and checks that the file covers an inventory.
package declare

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/problem"
)

// A Declaration is what "fleet add" says of its GPUs, as typed.
type Declaration struct {
	GPUs []string
	Name string
	config.PlatformFlags
}

// Add declares GPUs in gpu.toml, and returns a line about each.
func Add(search fleet.Search, declaration Declaration) ([]string, error) {
	targets, err := declaration.targets()
	if err != nil {
		return nil, err
	}
	isSame := func(c *config.Config, declared, wanted gencode.Target) bool {
		wanted = c.Inherit(wanted)
		return declared.Model == wanted.Model && config.SameGPU(declared, wanted) && hasVariantOf(declared, wanted) &&
			isWindows(declared) == isWindows(wanted) && processorOf(declared) == processorOf(wanted) && declared.Via == wanted.Via &&
			(declaration.Name == "" || strings.EqualFold(declared.Name, wanted.Name))
	}
	return merge(search, targets, isSame)
}

func (d Declaration) targets() ([]gencode.Target, error) {
	flags, err := d.Parse()
	if err != nil {
		return nil, err
	}
	targets, err := config.ParseTargets(d.GPUs)
	if err != nil {
		return nil, err
	}
	for i := range targets {
		target := &targets[i]
		target.Name = cmp.Or(strings.TrimSpace(d.Name), target.Name)
		target.Driver, target.CUDA, target.OS, target.Via = flags.Driver, flags.CUDA, flags.OS, flags.Via
		target.Processor = flags.Processor
		if err := config.CheckProcessor(*target); err != nil {
			return nil, problem.New("%w", err).Fix("leave out --processor")
		}
	}
	if len(targets) == 0 {
		return nil, problem.New("no GPU is named").Fix(`name one, as in "gogpu fleet add T4"`)
	}
	// A driver that suits some of the GPUs is a floor, and is raised for the newer ones.
	isFloor := slices.ContainsFunc(targets, func(t gencode.Target) bool { return t.CheckDriver() == nil })
	for i := range targets {
		if isFloor {
			targets[i] = targets[i].RaiseDriver()
		}
		if err := targets[i].CheckDriver(); err != nil {
			return nil, problem.New("%q cannot run with this driver: %w", targets[i].Name, err).
				Fix("give the driver version that nvidia-smi prints on those machines")
		}
	}
	return targets, nil
}

// A sameness tells whether a declared target is the entry for a wanted one, drivers aside.
type sameness func(c *config.Config, declared, wanted gencode.Target) bool

// merge adds the targets that gpu.toml lacks, and lowers the drivers and fills in the
// processors of those that it has. It never removes a target or raises a driver.
func merge(search fleet.Search, targets []gencode.Target, isSame sameness) ([]string, error) {
	path, err := pathToEdit(search)
	if err != nil {
		return nil, err
	}
	var lines []string
	err = config.Edit(path, func(editor *config.Editor) error {
		before := editor.Config()
		for _, target := range targets {
			lines = append(lines, mergeOne(editor, target, isSame)...)
		}
		if editor.Config() == before {
			lines = append(lines, fsutil.Short(path)+" is unchanged")
		} else {
			lines = append(lines, "wrote "+fsutil.Short(path))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return lines, nil
}

func mergeOne(editor *config.Editor, wanted gencode.Target, isSame sameness) (lines []string) {
	c := editor.Config()
	index := oldestDeclared(c, wanted, isSame)
	if index < 0 {
		editor.AddTarget(wanted)
		return []string{fmt.Sprint("added ", c.Inherit(wanted))}
	}
	declared := c.Targets[index].Target
	if lacksProcessor(declared, wanted) {
		editor.SetTargetProcessor(index, wanted.Processor)
		lines = append(lines, fmt.Sprintf("set processor %s for %s", wanted.Processor, declared))
	}
	switch {
	case reachesDown(declared, wanted) && len(lines) > 0:
		return lines
	case reachesDown(declared, wanted):
		return []string{fmt.Sprint("already declared: ", declared)}
	case declared.DriverCUDA().IsZero():
		lines = append(lines, fmt.Sprintf("set %s for %s, which had no driver", driverOf(wanted), declared))
	default:
		lines = append(lines, fmt.Sprintf("lowered %s to %s", declared, driverOf(wanted)))
	}
	editor.SetTargetDriver(index, wanted)
	return lines
}

// oldestDeclared returns the index of the matching target with the oldest driver, or -1.
func oldestDeclared(c *config.Config, wanted gencode.Target, matches sameness) int {
	found := -1
	for i, declared := range c.Targets {
		isOldestSoFar := found < 0 || !reachesDown(c.Targets[found].Target, declared.Target)
		if isOldestSoFar && matches(c, declared.Target, wanted) {
			found = i
		}
	}
	return found
}

// reachesDown reports whether the declared driver is as old as the other target's, or older.
// That is false if none is declared, since no build is then checked against any.
func reachesDown(declared, other gencode.Target) bool {
	switch {
	case other.DriverCUDA().IsZero():
		return true
	case declared.DriverCUDA().IsZero():
		return false
	case declared.Driver.IsZero() || other.Driver.IsZero():
		return !other.DriverCUDA().Before(declared.DriverCUDA())
	case declared.Driver.Major() == other.Driver.Major() && isBareBranch(declared.Driver) && other.DriverCUDA().Before(declared.DriverCUDA()):
		return false // a bare branch stands for its first CUDA release, which an early driver of it lacks
	default:
		return declared.Driver.Compare(other.Driver) <= 0
	}
}

func isBareBranch(driver gencode.Driver) bool { return !strings.Contains(driver.String(), ".") }

func hasVariantOf(declared, wanted gencode.Target) bool {
	return wanted.Arch.Variant == gencode.Plain || wanted.Arch.Variant == declared.Arch.Variant
}

// processorOf takes a target that names no processor for the usual one, as verify does when it chooses an image.
func processorOf(target gencode.Target) gencode.Processor {
	return cmp.Or(target.HostProcessor(), gencode.AMD64)
}

// lacksProcessor reports whether a declared target leaves open the processor that its machine is known to have.
func lacksProcessor(declared, known gencode.Target) bool {
	return declared.HostProcessor() == "" && known.Processor != "" && declared.Via == known.Via
}

func isWindows(target gencode.Target) bool { return target.OS == gencode.Windows }

func driverOf(target gencode.Target) string {
	if target.Driver.IsZero() {
		return "a driver for CUDA " + target.CUDA.String()
	}
	return "driver " + target.Driver.String()
}

// pathToEdit returns the gpu.toml in use, or where a new one goes.
func pathToEdit(search fleet.Search) (string, error) {
	found, err := fleet.FindConfig(search)
	if err == nil && found.Path != "" {
		return found.Path, nil
	}
	path := config.PathToCreate(search.Explicit)
	if _, missing := os.Stat(path); path != config.FileName && errors.Is(missing, fs.ErrNotExist) {
		return path, nil // named, and not there yet
	}
	return path, err
}
