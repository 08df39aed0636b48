package declare

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/detect"
	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/container"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text/charset"
)

// A Cluster is what one or more inventories show.
type Cluster struct {
	GPUs []detect.Sighting

	// Unidentified and Unread are messages; see [detect.Inventory].
	Unidentified, Unread []string
}

// ReadCluster reads inventory files; "-" is stdin. The flags give the system
// and the processor of GPUs whose inventory does not show theirs.
func ReadCluster(paths []string, stdin io.Reader, typed config.PlatformFlags) (Cluster, error) {
	flags, err := typed.Parse()
	if err != nil {
		return Cluster{}, err
	}
	var cluster Cluster
	var firstErr error
	for _, path := range paths {
		name, content, err := readInput(path, stdin)
		if err != nil {
			return Cluster{}, err
		}
		inventory, err := detect.ReadInventory(charset.Decode(content))
		if err != nil {
			// With a file for each host, this is one host's failure.
			err = fmt.Errorf("%s: %w", name, err)
			firstErr, cluster.Unread = cmp.Or(firstErr, err), append(cluster.Unread, err.Error())
		}
		cluster.include(name, inventory, flags)
	}
	if len(cluster.GPUs) == 0 && len(cluster.Unidentified) == 0 {
		return Cluster{}, firstErr
	}
	return cluster, nil
}

func readInput(path string, stdin io.Reader) (name string, content []byte, err error) {
	if path == "-" {
		content, err = io.ReadAll(stdin)
		return "stdin", content, err
	}
	content, err = os.ReadFile(path)
	return path, content, err
}

func (c *Cluster) include(name string, inventory detect.Inventory, flags config.Platform) {
	for _, seen := range inventory.GPUs {
		seen.OS, seen.Where = cmp.Or(seen.OS, flags.OS), name+", "+seen.Where
		seen.Processor = cmp.Or(seen.HostProcessor(), flags.Processor)
		if seen.OS == "" && strings.Count(seen.Driver.String(), ".") == 2 {
			seen.OS = gencode.Linux // only its drivers have three numbers
		}
		// Pre-release drivers precede the first that the tables give a GPU.
		seen.Target = seen.RaiseDriver()
		c.GPUs = append(c.GPUs, seen)
	}
	c.Unidentified = append(c.Unidentified, describeProblems(name, inventory.Unidentified)...)
	c.Unread = append(c.Unread, describeProblems(name, inventory.Unread)...)
}

func describeProblems(name string, problems []detect.Problem) []string {
	const maxShown = 20
	messages := lists.Map(problems[:min(len(problems), maxShown)], func(p detect.Problem) string { return name + ", " + p.String() })
	if len(problems) > maxShown {
		messages = append(messages, fmt.Sprintf("%s has %d more such problems", name, len(problems)-maxShown))
	}
	return messages
}

// Import merges a cluster into gpu.toml, and returns a line about each kind of GPU.
func Import(search fleet.Search, cluster Cluster) ([]string, error) {
	targets := lists.Map(cluster.GPUs, func(seen detect.Sighting) gencode.Target { return seen.Target })
	// Each model gets its own entry, but a number stands for every model that has it.
	return merge(search, targets, func(c *config.Config, declared, seen gencode.Target) bool {
		isOtherModel := declared.Model != "" && seen.Model != "" && declared.Model != seen.Model
		return isForGPU(c, declared, seen) && !isOtherModel
	})
}

// A Coverage says how far gpu.toml covers a cluster.
type Coverage struct {
	// Uncovered has a line for each GPU that gpu.toml makes no promise for.
	Uncovered []string

	// WithoutProcessor names the targets that leave open the processor which the inventory shows.
	WithoutProcessor []string
}

// Cover holds gpu.toml against a cluster.
func Cover(search fleet.Search, cluster Cluster) (coverage Coverage, err error) {
	c, err := fleet.FindConfig(search)
	if err != nil {
		return coverage, err
	}
	for _, seen := range cluster.GPUs {
		if why := whyUncovered(c, seen.Target); why != "" {
			coverage.Uncovered = append(coverage.Uncovered, fmt.Sprintf("not covered: %s in %s: %s", seen.Target, seen.Where, why))
			continue
		}
		namesProcessor := func(t config.Target) bool {
			return isForGPU(c, t.Target, seen.Target) && !lacksProcessor(t.Target, seen.Target)
		}
		name := c.Targets[oldestDeclared(c, seen.Target, isForGPU)].Name
		if !slices.ContainsFunc(c.Targets, namesProcessor) && !slices.Contains(coverage.WithoutProcessor, name) {
			coverage.WithoutProcessor = append(coverage.WithoutProcessor, name)
		}
	}
	return coverage, nil
}

// WithoutDriver returns the names of the GPUs whose driver no inventory shows.
func (c Cluster) WithoutDriver() []string {
	var names []string
	for _, seen := range c.GPUs {
		hasDriver := func(other detect.Sighting) bool { return other.Name == seen.Name && !other.DriverCUDA().IsZero() }
		if !slices.ContainsFunc(c.GPUs, hasDriver) && !slices.Contains(names, seen.Name) {
			names = append(names, seen.Name)
		}
	}
	return names
}

func whyUncovered(c *config.Config, seen gencode.Target) string {
	index := oldestDeclared(c, seen, isForGPU)
	switch {
	case c.Path == "":
		return "there is no " + config.FileName
	case index < 0 && oldestDeclared(c, seen, hasCodeFor) >= 0:
		declared := c.Targets[oldestDeclared(c, seen, hasCodeFor)]
		return fmt.Sprintf("%q (%s) is %s too, but %s", declared.Name, declared.At, seen.Arch, machineDifference(declared.Target, seen))
	case index < 0 && isWindows(seen):
		return fmt.Sprintf("no target is %s on Windows", seen.Arch)
	case index < 0 && len(c.TargetsWithCapability(seen)) > 0 && seen.Arch.Variant == gencode.Plain:
		return fmt.Sprintf("the targets that are %s have another os or via", seen.Arch)
	case index < 0:
		return fmt.Sprint("no target is ", seen.Arch)
	}
	switch declared := c.Targets[index]; {
	case reachesDown(declared.Target, seen):
		return ""
	case declared.DriverCUDA().IsZero():
		return fmt.Sprintf("%q (%s) declares no driver, so no build is checked against this one", declared.Name, declared.At)
	default:
		return fmt.Sprintf("%q starts at %s (%s)", declared.Name, driverOf(declared.Target), declared.DriverAt)
	}
}

// isForGPU reports whether a file that serves a declared target also serves a GPU that was seen, drivers aside.
func isForGPU(c *config.Config, declared, seen gencode.Target) bool {
	return hasCodeFor(c, declared, seen) && machineDifference(declared, seen) == ""
}

// machineDifference says why verify may treat two machines differently although they take the same device code, or returns "".
func machineDifference(declared, seen gencode.Target) string {
	// An inventory that shows no processor may be of any machine. But if the declared GPU is built into
	// an Arm chip, as in a GH200, then a GPU of another model, such as an H100, is in another machine.
	isBuiltIn := gencode.Target{Model: declared.Model, Arch: declared.Arch}.NeedsArm()
	knowsProcessor := seen.Processor != "" || seen.Model != "" && isBuiltIn
	switch {
	case declared.Via != gencode.Direct:
		return "" // the program runs on another machine
	case knowsProcessor && processorOf(declared) != processorOf(seen):
		return fmt.Sprintf("its processor is %s, and not %s", processorOf(declared), processorOf(seen))
	case declared.Model != "" && seen.Model != "" && container.ClassOf(declared) != container.ClassOf(seen):
		return "of another product line, which an image's NVIDIA_REQUIRE_CUDA and cuda-compat tell apart"
	default:
		return ""
	}
}

// hasCodeFor reports whether a declared target promises device code for a GPU that was seen, drivers aside.
func hasCodeFor(c *config.Config, declared, seen gencode.Target) bool {
	isSimulated := declared.Via == gencode.GPGPUSim && c.Via.Value != gencode.GPGPUSim
	otherSystem := seen.OS != "" && isWindows(seen) != isWindows(declared)
	return config.SameGPU(declared, seen) && hasVariantOf(declared, seen) && !isSimulated && !otherSystem
}
