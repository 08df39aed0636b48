package ledger

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/text/charset"
)

// StampVariable names the stamp in whose ledger each call records its outputs.
const StampVariable = "GOGPU_STAMP"

// SnippetStamp is the name of the Make snippet's stamp.
const SnippetStamp = ".gogpu.stamp"

const toolkitHeading = "\nplan: "

// A Plan is all that decides which code a compile builds, as two digests.
type Plan struct {
	// Fleet covers the targets and the settings that the compile itself had.
	Fleet string

	// Toolkit covers the toolkit and the flags that its build began with. A
	// Makefile may name another nvcc, which the start of a build cannot know.
	Toolkit string
}

// A Stamp is the text of a file that changes when the plan does, for a build system to depend on.
type Stamp string

// NewStamp describes a fleet, which is nil if gpu.toml is faulty. That is a change
// too, so that no build is taken as done. Without a toolkit, the previous one stands.
func NewStamp(loaded *fleet.Fleet, compiler buildtree.Compiler, tree buildtree.Tree, previous Stamp) Stamp {
	if loaded == nil {
		return "no fleet\n"
	}
	_, flags, known := strings.Cut(string(previous), toolkitHeading)
	if toolkit, err := compiler.Toolkit(loaded.ToolkitSearch(), tree); err == nil {
		flags = fmt.Sprintln("refused by CUDA", toolkit.Release)
		if plan, err := loaded.Plan(loaded.DefaultScope(), toolkit.Toolkit, nil); err == nil {
			flags = fmt.Sprintln("CUDA", toolkit.Release, strings.Join(plan.Args(), " "))
		}
	} else if !known {
		flags = "no toolkit\n"
	}
	return Stamp(describeFleet(loaded) + toolkitHeading + flags)
}

// ReadStamp returns "" if there is none.
func ReadStamp(path string) Stamp {
	content, _ := os.ReadFile(path)
	return Stamp(content)
}

// Write replaces the file at path.
func (s Stamp) Write(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return fsutil.WriteFile(path, []byte(s))
}

// Plan returns the plan that the stamp describes.
func (s Stamp) Plan() Plan {
	targets, flags, _ := strings.Cut(string(s), toolkitHeading)
	return Plan{Fleet: cache.Key(targets), Toolkit: cache.Key(flags)}
}

// For returns the plan of a call that has loaded its own fleet.
func (p Plan) For(loaded *fleet.Fleet) Plan {
	return Plan{Fleet: cache.Key(describeFleet(loaded)), Toolkit: p.Toolkit}
}

func describeFleet(loaded *fleet.Fleet) string {
	var text strings.Builder
	fmt.Fprintln(&text, "gpu.toml:", settingsDigest(loaded.Config.Path), loaded.Config.Build.CallerArchs.Value)
	for _, target := range loaded.Declared {
		fmt.Fprintln(&text, "target:", target)
	}
	for _, local := range loaded.Local {
		if !slices.ContainsFunc(loaded.Declared, func(t gencode.Target) bool { return t.Arch == local.Arch }) {
			fmt.Fprintln(&text, "local:", local.Arch)
		}
	}
	return strings.TrimSuffix(text.String(), "\n")
}

// settingsDigest covers the values in gpu.toml, and not its comments or layout.
func settingsDigest(path string) string {
	content, _ := os.ReadFile(path)
	var settings map[string]any
	_, _ = toml.Decode(charset.Decode(content), &settings) // it has been read once without a fault
	// Maps are printed in the order of their keys.
	return cache.Key(fmt.Sprintf("%#v", settings))
}
