package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// SameGPU reports whether two targets have one capability. Thor, which has two numbers, has both.
func SameGPU(a, b gencode.Target) bool {
	renumbered := gencode.Version{Major: 13}
	return a.Arch.Capability == b.Arch.Capability || a.Under(renumbered).Arch.Capability == b.Under(renumbered).Arch.Capability
}

// Inherit fills in what a target leaves out from the top level. That driver is
// raised to the GPU's first.
func (c *Config) Inherit(target gencode.Target) gencode.Target {
	target.OS, target.Via = cmp.Or(target.OS, c.OS.Value), cmp.Or(target.Via, c.Via.Value)
	target.Processor = cmp.Or(target.Processor, c.Processor.Value)
	if !target.DriverCUDA().IsZero() {
		return target.Numbered()
	}
	target.Driver, target.CUDA = c.Driver.Value, c.CUDA.Value
	return target.RaiseDriver().Numbered()
}

// DriverAt returns the line of the top-level driver or cuda key.
func (c *Config) DriverAt() Position { return cmp.Or(c.Driver.At, c.CUDA.At) }

func (c *Config) readTarget(t *table) error {
	var own Config
	target, err := readGPU(t)
	if err = cmp.Or(err, value(t, "name", &target.Name, readName), own.readPlatform(t)); err != nil {
		return err
	}
	_, target.labelled = t.field("name")
	target.Driver, target.CUDA, target.OS, target.Via = own.Driver.Value, own.CUDA.Value, own.OS.Value, own.Via.Value
	target.Processor = own.Processor.Value
	target.Target, target.DriverAt = c.Inherit(target.Target), cmp.Or(own.DriverAt(), c.DriverAt())
	if fitted := target.RaiseDriver(); fitted.DriverCUDA().Before(target.DriverCUDA()) {
		// Files give older Jetsons a desktop driver's number. The board's last driver counts.
		target.Target = fitted
	}
	if err := target.CheckDriver(); err != nil && !own.DriverAt().IsZero() {
		return own.DriverAt().mistake(fmt.Sprintf("%q cannot run with this driver: %v", target.Name, err),
			"write the driver version that nvidia-smi prints on those machines")
	}
	if err := CheckProcessor(target.Target); err != nil && !own.Processor.At.IsZero() {
		return own.Processor.At.mistake(err.Error(), "remove this line")
	}
	c.Targets = append(c.Targets, target)
	return nil
}

// CheckProcessor reports a processor that the target's GPU is never found beside.
func CheckProcessor(target gencode.Target) error {
	if have := target.HostProcessor(); target.Processor != "" && target.Processor != have {
		return fmt.Errorf("%q comes with an %s processor, and never with %s", target.Name, have, target.Processor)
	}
	return nil
}

// readGPU reads gpu and arch, either of which is enough.
func readGPU(t *table) (Target, error) {
	var gpu Setting[gencode.Target]
	var arch Setting[gencode.Arch]
	err := cmp.Or(setting(t, "gpu", &gpu, parsed(gencode.ParseTarget)), setting(t, "arch", &arch, parsed(gencode.ParseArch)))
	if err == nil && gpu.At.IsZero() {
		err = setting(t, "arch", &gpu, parsed(gencode.ParseTarget))
	}
	switch {
	case err != nil:
		return Target{}, err
	case gpu.At.IsZero():
		return Target{}, t.at.mistake("this [[target]] names no GPU", `add a line like gpu = "T4" or gpu = "7.5"`)
	case arch.At.IsZero():
		return Target{Target: gpu.Value, At: gpu.At}, nil
	}
	have := gpu.Value.Arch
	variantsConflict := have.Variant != gencode.Plain && have.Variant != arch.Value.Variant
	if !SameGPU(gpu.Value, gencode.Target{Arch: arch.Value}) || variantsConflict {
		return Target{}, arch.At.mistake(fmt.Sprintf("arch %q does not fit gpu %q, which is %s", arch.Value.Number(), gpu.Value.Name, have),
			"remove arch, or write "+text.Or(spellingsOf(have)))
	}
	gpu.Value.Arch.Variant = arch.Value.Variant
	return Target{Target: gpu.Value, At: gpu.At}, nil
}

// spellingsOf lists the values of arch that fit a GPU.
func spellingsOf(gpu gencode.Arch) []string {
	spellings := []string{strconv.Quote(gpu.Number())}
	for _, variant := range []gencode.Variant{gencode.Specific, gencode.Family} {
		if arch, err := gencode.ParseArch(gpu.Number() + string(variant)); err == nil {
			spellings = append(spellings, strconv.Quote(arch.Number()))
		}
	}
	return spellings
}

// LocalName stands for the GPUs of this machine in a list of targets.
const LocalName = "local"

func readName(f field) (string, error) {
	name, err := readText(f)
	if strings.EqualFold(name, LocalName) {
		return "", f.at.mistake(`the name "local" stands for this machine's GPUs in GOGPU_TARGETS`, "choose another name")
	}
	return name, err
}

// Named returns the declared targets with this name. Several may share one.
func (c *Config) Named(name string) []Target {
	return lists.Filter(c.Targets, func(t Target) bool { return strings.EqualFold(t.Name, name) })
}

// TargetsWithCapability returns the declared targets with this GPU's capability.
func (c *Config) TargetsWithCapability(gpu gencode.Target) []Target {
	return lists.Filter(c.Targets, func(t Target) bool { return SameGPU(t.Target, gpu) })
}

// ParseGPU is [gencode.ParseTarget] for a word that might have been a declared name, which its error suggests.
func (c *Config) ParseGPU(word string) (gencode.Target, error) {
	gpu, err := gencode.ParseTarget(word)
	if err == nil {
		return gpu, nil
	}
	labelled := lists.Filter(c.Targets, func(t Target) bool { return t.labelled })
	labels := lists.Map(labelled, func(t Target) string { return t.Name })
	if near := text.Nearest(word, labels); len(near) > 0 {
		return gpu, problem.New("%q is neither a declared target nor a GPU", word).Fix("did you mean %q?", near[0])
	}
	// A word with a digit or a space was likely meant as a GPU, and the catalogue has the better advice.
	if len(c.Targets) > 0 && !strings.ContainsAny(word, "0123456789 ") {
		names := lists.Map(c.Targets, func(t Target) string { return strconv.Quote(t.Name) })
		slices.Sort(names)
		return gpu, problem.New("%q is neither a declared target nor a GPU", word).
			Fix("write a GPU, or a declared name: %s", text.Or(slices.Compact(names)))
	}
	return gpu, err
}

// RuleTargets resolves one word of a rule's targets. A GPU's spelling means
// every declared target of that capability.
func (c *Config) RuleTargets(word string) ([]gencode.Target, error) {
	declared := c.Named(word)
	var gpu gencode.Target
	if !slices.ContainsFunc(declared, func(t Target) bool { return t.labelled }) {
		var err error
		if gpu, err = c.ParseGPU(word); err != nil {
			return nil, err
		}
		if declared = c.TargetsWithCapability(gpu); len(declared) == 0 {
			return []gencode.Target{c.Inherit(gpu)}, nil
		}
	}
	var targets []gencode.Target
	for _, target := range declared {
		target.Arch.Variant = cmp.Or(gpu.Arch.Variant, target.Arch.Variant)
		targets = append(targets, target.Target)
	}
	return targets, nil
}
