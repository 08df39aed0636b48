package scaffold

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gogpu/gogpu/detect"
	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/gobuild"
	"github.com/gogpu/gogpu/templates"
)

// A candidate is a target that gpu.toml should cover, and where it came from.
type candidate struct {
	gencode.Target
	origin string
	named  bool // by the user, who wants this very model listed
}

// A draft is gpu.toml while it is being completed.
type draft struct {
	*config.Editor
	driver gencode.Driver // --driver
	added  []string
}

// writeConfig returns the file as it is afterwards.
func (p project) writeConfig() (result *config.Config, err error) {
	var d draft
	if p.Driver != "" {
		if d.driver, err = gencode.ParseDriver(p.Driver); err != nil {
			return nil, fmt.Errorf("--driver: %w", err)
		}
	}
	candidates, err := namedTargets(p.GPUs)
	if err != nil {
		return nil, err
	}
	candidates = slices.Concat(candidates, localTargets(p.Machine), survey(p.dir))
	var kernels []config.Kernel
	if p.has("go.mod") {
		if kernels, err = gobuild.Propose(p.dir); err != nil {
			return nil, err
		}
	}
	isNew := false
	err = config.Edit(p.Config, func(editor *config.Editor) error {
		d.Editor, isNew = editor, editor.IsEmpty()
		d.complete(candidates, kernels)
		result = editor.Config()
		return nil
	})
	if err == nil {
		p.reportConfig(d, isNew)
	}
	return result, err
}

func (p project) reportConfig(d draft, isNew bool) {
	switch {
	case isNew:
		p.say("wrote %s", p.Config)
	case len(d.added) > 0:
		p.say("added to %s", p.Config)
	default:
		p.say("%s already exists, and lacks nothing", p.Config)
	}
	for _, addition := range d.added {
		p.say("  %s", addition)
	}
	if c := d.Config(); !d.driver.IsZero() && c.Driver.Value != d.driver {
		p.warn("--driver applies to new targets only, since the file has a driver already\n  fix: to change that one, edit %s", c.DriverAt())
	}
}

func (d *draft) complete(candidates []candidate, kernels []config.Kernel) {
	isNew := d.IsEmpty()
	if isNew {
		d.Append(templates.ConfigHeader)
	}
	if !d.driver.IsZero() && d.Config().DriverAt().IsZero() {
		d.Comment("The oldest driver in the fleet. A target may have its own.")
		d.AddDriver(d.driver)
		d.added = append(d.added, "driver "+d.driver.String())
	} else if isNew {
		d.Append("# The oldest driver in the fleet; nvidia-smi prints it. Set it, and gogpu checks drivers too.\n# driver = \"535\"\n")
	}
	for _, c := range candidates {
		d.addTarget(c)
	}
	for _, kernel := range kernels {
		d.addKernel(kernel)
	}
	if isNew {
		d.Append(templates.ConfigFooter)
	}
}

func (d *draft) addTarget(c candidate) {
	if slices.ContainsFunc(d.Config().Like(c.Target), c.isCoveredBy) {
		return
	}
	if !d.driver.IsZero() {
		c.Driver, c.CUDA, c.OS = d.driver, gencode.Version{}, d.Config().OS.Value
		c.Target = c.RaiseDriver()
	}
	d.Comment("From " + c.origin + ".")
	d.AddTarget(c.Target)
	d.added = append(d.added, fmt.Sprintf("%s, from %s", c.Target, c.origin))
}

func (c candidate) isCoveredBy(declared config.Target) bool {
	if c.named && c.Model != "" {
		return c.Model == declared.Model
	}
	return c.Arch.Variant == gencode.Plain || c.Arch.Variant == declared.Arch.Variant
}

// addKernel passes over a proposal that overlaps an entry of the file, which the user may have narrowed.
func (d *draft) addKernel(kernel config.Kernel) {
	for _, declared := range d.Config().Kernels {
		for _, have := range declared.Sources {
			overlaps := func(source string) bool {
				return have == source || doublestar.MatchUnvalidated(have, source) || doublestar.MatchUnvalidated(source, have)
			}
			if slices.ContainsFunc(kernel.Sources, overlaps) {
				return
			}
		}
	}
	d.Comment("CUDA sources that this module's Go code uses.")
	d.AddKernel(kernel)
	d.added = append(d.added, "[[kernel]] for "+strings.Join(kernel.Sources, ", "))
}

func namedTargets(arguments []string) ([]candidate, error) {
	var candidates []candidate
	for gpu := range strings.FieldsFuncSeq(strings.Join(arguments, ","), func(r rune) bool { return r == ',' || r == ';' }) {
		target, err := config.ParseTarget(gpu)
		if err != nil {
			return nil, err
		}
		candidates = append(candidates, candidate{target, "the arguments of gogpu init", true})
	}
	return candidates, nil
}

func localTargets(machine detect.Machine) []candidate {
	var candidates []candidate
	for _, target := range machine.Targets() {
		target.Local = false
		if known, err := gencode.LookupGPU(target.Model); err == nil && known.Capability == target.Arch.Capability {
			target.Name, target.Model = known.Name, known.Name
		}
		// On Jetson, and past the end of the tables, the driver's number understates it.
		if !target.CUDA.IsZero() && target.Driver.CUDA(target.OS) != target.CUDA {
			target.Driver = gencode.Driver{}
		}
		candidates = append(candidates, candidate{Target: target, origin: "the machine that ran gogpu init"})
	}
	return candidates
}

// lacksCommonToolkit is false when a GPU is newer than the tables, which cannot tell then.
func lacksCommonToolkit(c *config.Config) bool {
	var targets []gencode.Target
	for _, target := range c.Targets {
		if target.Arch.Capability.Generation().Name == "" {
			return false
		}
		targets = append(targets, target.Target)
	}
	return len(gencode.ToolkitsFor(targets)) == 0
}
