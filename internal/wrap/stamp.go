package wrap

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gogpu/gogpu/internal/atomicfile"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/toolchain"
)

// WriteStamp records what decides a build's device code, and touches the file
// only when that has changed. A plan that is refused is recorded too: the
// compiles, which the change sets off, report it.
func WriteStamp(path string, loaded *fleet.Fleet) error {
	var stamp strings.Builder
	settings, _ := os.ReadFile(loaded.Config.Path)
	fmt.Fprintln(&stamp, "gpu.toml:", cache.Key(string(settings)))
	for _, target := range loaded.Declared {
		fmt.Fprintln(&stamp, "target:", target)
	}
	for _, target := range loaded.Local {
		fmt.Fprintln(&stamp, "local:", target.Arch)
	}
	fmt.Fprintln(&stamp, "plan:", describePlan(loaded))
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	_, err := atomicfile.Update(path, []byte(stamp.String()))
	return err
}

func describePlan(loaded *fleet.Fleet) string {
	toolkit, err := toolchain.Find(loaded.Config.Build.Toolkit.Value)
	if err != nil {
		return "no toolkit"
	}
	plan, err := loaded.Plan(loaded.Whole(), toolkit.Toolkit, nil)
	if err != nil {
		return "refused by CUDA " + toolkit.Release
	}
	return fmt.Sprintf("CUDA %s %s", toolkit.Release, strings.Join(plan.Args(), " "))
}
