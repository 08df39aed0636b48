package scaffold

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gogpu/gogpu/detect"
	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/templates"
	"github.com/gogpu/gogpu/internal/text"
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
	before string         // the file's text

	// onlySuggests tells that the user has named the fleet, so that the build files do not add to it.
	onlySuggests bool

	added, suggested, leftOut []string
}

// writeConfig returns the file as it is afterwards.
func (p project) writeConfig() (result *config.Config, err error) {
	flags, err := config.PlatformFlags{Driver: p.Driver}.Parse()
	if err != nil {
		return nil, err
	}
	before, _ := os.ReadFile(p.Config)
	d := draft{driver: flags.Driver, before: string(before), onlySuggests: len(p.GPUs) > 0}
	candidates, err := namedTargets(p.GPUs)
	if err != nil {
		return nil, err
	}
	candidates, mentioned := append(candidates, localTargets(p.Machine)...), survey(p.dir)
	var kernels []config.Kernel
	if p.has("go.mod") {
		if kernels, err = proposeKernels(p.dir); err != nil {
			return nil, err
		}
	}
	isNew := false
	err = config.Edit(p.Config, func(editor *config.Editor) error {
		d.Editor, isNew = editor, editor.IsEmpty()
		d.complete(candidates, mentioned, kernels)
		result = editor.Config()
		if !isNew && len(d.added) == 0 {
			return nil
		}
		return fsutil.Project(p.dir).Check(p.Config)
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
	for _, suggestion := range d.suggested {
		p.say("  suggested: %s", suggestion)
	}
	for _, omission := range d.leftOut {
		p.say("  left out: %s", omission)
	}
	if c := d.Config(); !d.driver.IsZero() && c.Driver.Value != d.driver {
		p.warn(problem.New("--driver applies to new targets only, since the file has a driver already").Fix("to change that one, edit %s", c.DriverAt()))
	}
}

func (d *draft) complete(candidates, mentioned []candidate, kernels []config.Kernel) {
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
	d.addMentioned(mentioned)
	for _, kernel := range kernels {
		d.addKernel(kernel)
	}
	if isNew {
		d.Append(templates.ConfigFooter)
	}
}

// addMentioned leaves out what would stop the first build, since build files
// often keep architectures for old toolkits.
func (d *draft) addMentioned(mentioned []candidate) {
	if len(mentioned) == 0 {
		return
	}
	hasTargets := len(d.Config().Targets) > 0
	toolkit, noToolkit := (&fleet.Fleet{Config: d.Config()}).ToolkitSearch().Find(context.Background())
	for _, c := range mentioned {
		switch {
		case d.covers(c):
		case hasTargets && d.isSpoiledBy(c.Target):
			d.leaveOut(c, "no current toolkit serves it beside these GPUs and drivers")
		case noToolkit == nil && toolkit.Dropped(c.Arch.Capability):
			d.leaveOut(c, fmt.Sprintf("CUDA %s has dropped it", toolkit.Version))
		case strings.Contains(d.before, c.suggestion()):
			// The user has seen it, and has not taken it up.
		case d.onlySuggests:
			d.suggest(c)
		default:
			d.addTarget(c)
		}
	}
}

// suggestion returns the target as a table that is commented out.
func (c candidate) suggestion() string {
	return fmt.Sprintf("# [[target]]\n# gpu = %q\n", c.Arch.Number())
}

// suggest writes into a new file only: an existing one is the user's own.
func (d *draft) suggest(c candidate) {
	if strings.TrimSpace(d.before) == "" {
		d.Append("# From " + text.Printable(c.origin) + ". Uncomment it if you have such a GPU.\n" + c.suggestion())
	}
	d.suggested = append(d.suggested, fmt.Sprintf(`%s, from %s; "gogpu fleet add %[1]s" declares it`, c.Arch, c.origin))
}

func (d *draft) leaveOut(c candidate, why string) {
	d.leftOut = append(d.leftOut, fmt.Sprintf(`%s, from %s, since %s; "gogpu fleet add %[1]s" declares it`, c.Arch, c.origin, why))
}

func (d *draft) addTarget(c candidate) {
	if d.covers(c) {
		return
	}
	if !d.driver.IsZero() {
		c.Driver, c.CUDA, c.OS = d.driver, gencode.Version{}, d.Config().OS.Value
		c.Target = c.RaiseDriver()
	}
	d.Comment("From " + c.origin + ".")
	d.AddTarget(c.Target)
	d.added = append(d.added, fmt.Sprintf("%s, from %s", c.Numbered(), c.origin))
}

func (d *draft) covers(c candidate) bool {
	return slices.ContainsFunc(d.Config().TargetsWithCapability(c.Target), func(declared config.Target) bool {
		if c.named && c.Model != "" {
			return c.Model == declared.Model
		}
		return c.Arch.Variant == gencode.Plain || c.Arch.Variant == declared.Arch.Variant
	})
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
	targets, err := config.ParseTargets(arguments)
	return lists.Map(targets, func(t gencode.Target) candidate { return candidate{t, "the arguments of gogpu init", true} }), err
}

func localTargets(machine detect.Machine) []candidate {
	var candidates []candidate
	for _, target := range machine.Targets() {
		target.Local = false
		if known, err := gencode.LookupGPU(target.Model); err == nil && known.Capability == target.Arch.Capability {
			target.Name, target.Model = known.Name, known.Name
		}
		candidates = append(candidates, candidate{Target: withHostsDriver(target), origin: "the machine that ran gogpu init"})
	}
	return candidates
}

// withHostsDriver settles a libcuda that states another CUDA release than the
// driver's number implies. That is usually a container's forward-compatibility
// package, which programs outside it do not get, so the number counts. On a Jetson,
// and past the end of the tables, the number tells too little.
func withHostsDriver(target gencode.Target) gencode.Target {
	if target.CUDA.IsZero() || target.Driver.IsZero() || target.Driver.CUDA(target.OS) == target.CUDA {
		return target
	}
	releases := gencode.Releases()
	newest := releases[len(releases)-1].Version
	// Of the capabilities that exist only beside Arm, all but the GB10's are Jetsons.
	isJetson := gencode.Target{Arch: target.Arch}.NeedsArm() && target.Arch.Capability != 121
	if isJetson || target.Driver.CUDA(target.OS) == newest && newest.Before(target.CUDA) {
		target.Driver = gencode.Driver{}
	} else {
		target.CUDA = gencode.Version{}
	}
	return target
}

// isSpoiledBy reports whether a further target leaves the fleet without a toolkit, or without a current one.
func (d *draft) isSpoiledBy(target gencode.Target) bool {
	isCurrent := func(r gencode.Release) bool { return r.OnCondaForge }
	before, _ := commonToolkits(d.Config())
	after, known := commonToolkits(d.Config(), d.Config().Inherit(target))
	losesAll := len(before) > 0 && len(after) == 0
	losesCurrent := slices.ContainsFunc(before, isCurrent) && !slices.ContainsFunc(after, isCurrent)
	return known && (losesAll || losesCurrent)
}

// commonToolkits returns those that serve the declared and further targets. The
// tables do not know when a GPU is newer than they are.
func commonToolkits(c *config.Config, targets ...gencode.Target) (releases []gencode.Release, known bool) {
	for _, target := range c.Targets {
		targets = append(targets, target.Target)
	}
	isNew := func(t gencode.Target) bool { return t.Arch.Capability.Generation().Name == "" }
	return gencode.ToolkitsFor(targets), !slices.ContainsFunc(targets, isNew)
}
