package doctor

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fleet"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/toolchain"
)

// Toolkits lists what the search for nvcc finds, in its order.
type Toolkits struct {
	Schema   int            `json:"schema"`
	Toolkits []toolkitEntry `json:"toolkits"`

	// Problem says why none is used.
	Problem string `json:"error,omitempty"`
}

type toolkitEntry struct {
	Path    string           `json:"path"`
	Source  toolchain.Source `json:"source"`
	Version string           `json:"version,omitempty"`
	Release string           `json:"release,omitempty"`
	NVCC    string           `json:"nvcc,omitempty"`
	Archs   []string         `json:"archs,omitempty"`
	Used    bool             `json:"used"`
	Reason  string           `json:"reason"`

	CannotServe []shortfall `json:"cannot_serve"`
	WithoutSASS []shortfall `json:"without_own_sass"`
}

// A shortfall is a target that a toolkit serves badly or not at all.
type shortfall struct {
	Name   string `json:"name"`
	Arch   string `json:"arch"`
	Reason string `json:"reason"`

	label string
}

// ListToolkits says of every toolkit whether it is used, why, and how it serves the fleet.
func ListToolkits(f *fleet.Fleet) Toolkits {
	list := Toolkits{Schema: schema, Toolkits: []toolkitEntry{}}
	used, err := f.ToolkitSearch().Find(context.Background())
	if err != nil {
		list.Problem = err.Error()
	}
	for _, found := range toolchain.List() {
		entry := toolkitEntry{Path: found.Path, Source: found.Source, CannotServe: []shortfall{}, WithoutSASS: []shortfall{}}
		if found.Err != nil {
			entry.Reason = found.Err.Error()
		} else {
			entry.describe(found.Toolkit, f)
			entry.Used, entry.Reason = whyUsed(found.Toolkit, used, f)
		}
		list.Toolkits = append(list.Toolkits, entry)
	}
	return list
}

func (e *toolkitEntry) describe(toolkit *toolchain.Toolkit, f *fleet.Fleet) {
	e.Version, e.Release, e.NVCC = toolkit.Version.String(), toolkit.Release, toolkit.NVCC
	e.Archs = lists.Map(toolkit.Archs, gencode.Arch.String)
	for _, target := range f.Targets() {
		arch := target.Under(toolkit.Version).Arch
		lack := shortfall{Name: target.Name, Arch: arch.String(), label: target.String()}
		if err := toolkit.Check(target); err != nil {
			lack.Reason = err.Error()
			e.CannotServe = append(e.CannotServe, lack)
		} else if !toolkit.Builds(arch) {
			lack.Reason = fmt.Sprintf("CUDA %s predates %s, so it gets PTX (JIT) or the SASS of an older GPU", toolkit.Version, arch)
			e.WithoutSASS = append(e.WithoutSASS, lack)
		}
	}
}

func whyUsed(toolkit, used *toolchain.Toolkit, f *fleet.Fleet) (bool, string) {
	constraint := f.Config.Build.Toolkit
	setting := fmt.Sprintf("toolkit = %q (%s)", constraint.Value, constraint.At)
	switch {
	case !constraint.Value.Allows(toolkit.Version):
		return false, "it does not meet " + setting
	case used == nil:
		return false, "the search stops at an error before it"
	case used.NVCC != toolkit.NVCC && used.Source == toolchain.FromInstall && used.Version.Before(toolkit.Version):
		return false, fmt.Sprintf("CUDA %s suits the fleet better", used.Version)
	case used.NVCC != toolkit.NVCC:
		return false, fmt.Sprintf("CUDA %s, from %s, comes first", used.Version, used.Source)
	case used.Source == toolchain.FromInstall && constraint.Value.IsZero() && len(toolchain.Installed()) > 1:
		return true, "of gogpu's own installs, it suits the fleet best"
	case constraint.Value.IsZero():
		return true, "it is the first found, and gpu.toml asks for no version"
	}
	return true, "it is the first that meets " + setting
}

// WriteText prints the list for people.
func (t Toolkits) WriteText(w io.Writer) error {
	var out strings.Builder
	for _, entry := range t.Toolkits {
		mark, verdict, title := " ", "not used", "no toolkit"
		if entry.Used {
			mark, verdict = "*", "used"
		}
		if entry.Version != "" {
			title = "CUDA " + entry.Release
		}
		fmt.Fprintf(&out, "%s %-13s  %s (from %s)\n    %s: %s\n", mark, title, entry.Path, entry.Source, verdict, entry.Reason)
		for _, lack := range entry.CannotServe {
			fmt.Fprintf(&out, "    cannot serve %s: %s\n", lack.label, lack.Reason)
		}
		for _, lack := range entry.WithoutSASS {
			fmt.Fprintf(&out, "    falls back for %s: %s\n", lack.label, lack.Reason)
		}
	}
	if t.Problem != "" {
		fmt.Fprintln(&out, t.Problem)
	}
	return writeText(w, out.String())
}

// WriteJSON prints the list for programs.
func (t Toolkits) WriteJSON(w io.Writer) error { return text.WriteJSON(w, t) }
