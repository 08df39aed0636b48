package fleet

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
)

// The variables that override gpu.toml for one command.
const (
	TargetsVariable     = "GOGPU_TARGETS"
	CallerArchsVariable = "GOGPU_CALLER_ARCHS"
)

// overrideCallerArchs replaces caller_archs of [build]. A rule that sets its own
// keeps it, since its files may compile in no other way.
func overrideCallerArchs(c *config.Config) error {
	mode := config.CallerArchs(os.Getenv(CallerArchsVariable))
	if mode == "" {
		return nil
	}
	if !slices.Contains([]config.CallerArchs{config.Extend, config.Replace, config.Keep, config.Trust}, mode) {
		return problem.New("%s is %q", CallerArchsVariable, mode).Fix("set it to extend, replace, keep or trust, or unset it")
	}
	override := config.Setting[config.CallerArchs]{Value: mode, At: config.Position{Variable: CallerArchsVariable}}
	for i, rule := range c.Rules {
		if rule.CallerArchs == c.Build.CallerArchs {
			c.Rules[i].CallerArchs = override
		}
	}
	c.Build.CallerArchs = override
	return nil
}

func resolveList(c *config.Config, words []string, flags config.Platform) (targets []config.Target, withLocal bool, err error) {
	for _, word := range words {
		if strings.EqualFold(word, config.LocalName) {
			withLocal = true
			continue
		}
		meant, err := resolveWord(c, word, flags)
		if err != nil {
			return nil, false, err
		}
		targets = append(targets, meant...)
	}
	return targets, withLocal, nil
}

// resolveWord returns the declared targets of that name, or else that GPU with
// the drivers that gpu.toml has for its model, for its capability, or for all.
func resolveWord(c *config.Config, word string, flags config.Platform) ([]config.Target, error) {
	if named := c.Named(word); len(named) > 0 {
		return named, nil
	}
	gpu, err := c.ParseGPU(word)
	if err != nil {
		return nil, err
	}
	// A simulator has no driver and runs any PTX, so it must not answer for a real GPU.
	// The word means a real GPU if it names another model, or if the user asks about a driver.
	matches := slices.DeleteFunc(c.TargetsWithCapability(gpu), func(t config.Target) bool {
		isOtherModel := gpu.Model != "" && t.Model != "" && gpu.Model != t.Model
		return t.Via == gencode.GPGPUSim && (namesDriver(flags) || isOtherModel)
	})
	if len(matches) == 0 {
		return []config.Target{{Target: c.Inherit(gpu), DriverAt: c.DriverAt()}}, nil
	}
	sameModel := lists.Filter(matches, func(t config.Target) bool { return gpu.Model != "" && t.Model == gpu.Model })
	if len(sameModel) > 0 {
		matches = sameModel
	}
	for i, match := range matches {
		matches[i].Name, matches[i].Model, matches[i].Arch, matches[i].At = gpu.Name, gpu.Model, gpu.Arch, config.Position{}
		// A number spells out its variant; a model leaves that to gpu.toml.
		if gpu.Model != "" {
			matches[i].Arch.Variant = match.Arch.Variant
		}
	}
	return matches, nil
}

func namesDriver(p config.Platform) bool { return !p.Driver.IsZero() || !p.CUDA.IsZero() }

// applyFlags changes the targets in place.
func applyFlags(p config.Platform, c *config.Config, targets []config.Target) {
	for i := range targets {
		target := &targets[i]
		target.OS, target.Via = cmp.Or(p.OS, target.OS), cmp.Or(p.Via, target.Via)
		target.Processor = cmp.Or(p.Processor, target.Processor)
		switch {
		case namesDriver(p):
			target.Driver, target.CUDA, target.DriverAt = p.Driver, p.CUDA, config.Position{}
		case p.OS != "" && !target.DriverAt.IsZero() && target.DriverAt == c.DriverAt():
			// A GPU's first driver has another number on another system.
			target.Driver, target.CUDA = gencode.Driver{}, gencode.Version{}
			target.Target = c.Inherit(target.Target)
		}
		target.Target = target.Numbered()
	}
	// A driver that suits some targets is the fleet's floor. One that suits
	// none is a question about that very driver, and must get the answer no.
	if namesDriver(p) && slices.ContainsFunc(targets, func(t config.Target) bool { return t.CheckDriver() == nil }) {
		for i := range targets {
			targets[i].Target = targets[i].RaiseDriver().Numbered()
		}
	}
}
