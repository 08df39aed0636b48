package declare

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/config"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/text"
)

// Remove takes the targets that the words name out of gpu.toml, all or none, and returns a line about each.
func Remove(search fleet.Search, words []string) ([]string, error) {
	found, err := fleet.FindConfig(search)
	switch {
	case err != nil:
		return nil, err
	case found.Path == "":
		return nil, problem.New("there is no %s to remove a target from", config.FileName).Fix("run this in the project's folder, or give --config")
	}
	var lines []string
	err = config.Edit(found.Path, func(editor *config.Editor) error {
		c := editor.Config()
		var doomed []config.Target
		for _, word := range config.SplitList(words...) {
			meant, err := targetsMeant(c, word)
			if err != nil {
				return err
			}
			doomed = append(doomed, meant...)
		}
		if len(doomed) == 0 {
			return problem.New("no target is named").Fix(`name one, as in "gogpu fleet remove T4"`)
		}
		for i, target := range slices.Backward(c.Targets) {
			if slices.Contains(doomed, target) {
				editor.RemoveTarget(i)
				lines = slices.Insert(lines, 0, fmt.Sprint("removed ", target.Target))
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return append(lines, "wrote "+fsutil.Short(found.Path)), nil
}

// targetsMeant returns the targets with a name, or else with that model, or else with that
// number. A model never stands for another of its capability.
func targetsMeant(c *config.Config, word string) ([]config.Target, error) {
	if named := c.Named(word); len(named) > 0 {
		return named, nil
	}
	gpu, err := c.ParseGPU(word)
	if err != nil {
		return nil, err
	}
	meant := slices.DeleteFunc(c.TargetsWithCapability(gpu), func(t config.Target) bool {
		return gpu.Model != "" && gpu.Model != t.Model || !hasVariantOf(t.Target, gpu)
	})
	if len(meant) > 0 {
		return meant, nil
	}
	names := lists.Map(c.Targets, func(t config.Target) string { return strconv.Quote(t.Name) })
	absent := problem.New("%s declares no %s", fsutil.Short(c.Path), gencode.Target{Name: word, Arch: gpu.Arch})
	if len(names) > 0 {
		absent.Fix("name one of its targets: %s", text.Or(text.Distinct(names)))
	}
	return nil, absent
}
