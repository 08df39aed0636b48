package detect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/problem"
)

// An Inventory is what a cluster's own tools say about its GPUs.
type Inventory struct {
	// GPUs has an entry for each model, operating system and processor, in order of appearance.
	GPUs []Sighting

	// Unidentified are GPUs that the input shows without saying what they are.
	Unidentified []Problem

	// Unread are lines that may stand in place of GPUs, such as a host's error message.
	Unread []Problem
}

// A Sighting is one kind of GPU in an inventory, with the oldest driver that it was seen with.
type Sighting struct {
	gencode.Target

	// Where is the host, or else the line, that has this driver.
	Where string
}

// A Problem is a part of an inventory that could not be used.
type Problem struct {
	Where  string // the first host or line that has it
	Count  int
	Reason string
	Fix    string
}

// String returns the problem as a message: its place and reason, and a line with the fix.
func (p Problem) String() string {
	where := p.Where
	if p.Count > 1 {
		where += fmt.Sprintf(" and %d more", p.Count-1)
	}
	return problem.New("%s: %s", where, p.Reason).Fix("%s", p.Fix).Error()
}

const (
	smiQuery = "nvidia-smi --query-gpu=name,compute_cap,driver_version --format=csv"

	// querySMI is the fix for most problems.
	querySMI = "import the output of `" + smiQuery + "` from there"
)

// ReadInventory reads the output of nvidia-smi (CSV, -L, -q or the table), of
// deviceQuery, of PyTorch's collect_env, of kubectl (get nodes -o json, or
// describe node) or of Slurm's sinfo, or an architecture list. The
// text may mix them, and may come from many hosts. It is an error when the text
// shows no GPU, identified or not.
func ReadInventory(text string) (Inventory, error) {
	reader := newInventoryReader()
	if err := reader.read(text); err != nil {
		return Inventory{}, err
	}
	inventory := Inventory{GPUs: reader.gpus, Unidentified: reader.unidentified.problems, Unread: reader.unread.problems}
	if len(inventory.GPUs) > 0 || len(inventory.Unidentified) > 0 {
		return inventory, nil
	}
	none := problem.New("found no NVIDIA GPU")
	if len(inventory.Unread) > 0 {
		none.Because("%s: %s", inventory.Unread[0].Where, inventory.Unread[0].Reason)
	}
	return Inventory{}, none.Fix("give the output of `%s`, `kubectl get nodes -o json` or `%s`", smiQuery, sinfoQuery)
}

// A collector collects GPUs and problems, each kind once.
type collector struct {
	reports              int // how often the input has spoken of a GPU or a node
	gpus                 []Sighting
	gpuIndex             map[gencode.Target]int // by a target without its driver
	unidentified, unread problemList
	lookups              map[string]lookup // a cluster has many nodes and few names
}

type lookup struct {
	gpu gencode.GPU
	err error
}

func (t *collector) lookupGPU(name string) (gencode.GPU, error) {
	found, ok := t.lookups[name]
	if !ok {
		found.gpu, found.err = gencode.LookupGPU(name)
		if start, isCut := strings.CutSuffix(name, "..."); isCut {
			if gpu, ok := identifyCutName(start); ok {
				found = lookup{gpu: gpu}
			}
		}
		t.lookups[name] = found
	}
	return found.gpu, found.err
}

func (t *collector) isKnown(name string) bool {
	_, err := t.lookupGPU(name)
	return err == nil
}

// add records what the input says about one GPU. Any part of that may be missing.
// A reported capability outranks the catalogue's.
func (t *collector) add(where string, seen gencode.Target) {
	t.reports++
	if !seen.Driver.IsZero() {
		seen.CUDA = gencode.Version{}
	}
	if isWindowsNumber(seen.Driver) {
		seen.OS = gencode.Windows
	}
	gpu, err := t.lookupGPU(seen.Name)
	switch hasArch := seen.Arch.Capability != 0; {
	case err == nil && (!hasArch || gpu.Capability == seen.Arch.Capability):
		seen.Arch.Capability = gpu.Capability
		seen.Name, seen.Model = cmp.Or(gpu.Name, seen.Arch.String()), gpu.Name
	case !hasArch:
		t.unidentified.add(where, problem.Of(err).What, querySMI+" (before driver 510, leave out compute_cap)")
		return
	case seen.Name == "":
		seen.Name = seen.Arch.String()
	}
	t.keepOldest(Sighting{seen.Numbered(), where})
}

func (t *collector) keepOldest(seen Sighting) {
	kind := gencode.Target{Name: seen.Name, Arch: seen.Arch, OS: seen.OS, Processor: seen.HostProcessor()}
	i, ok := t.gpuIndex[kind]
	if !ok {
		t.gpuIndex[kind] = len(t.gpus)
		t.gpus = append(t.gpus, seen)
	} else if hasOlderDriver(seen.Target, t.gpus[i].Target) {
		t.gpus[i] = seen
	}
}

// hasOlderDriver reports whether a's driver is known, and b's is newer or unknown.
func hasOlderDriver(a, b gencode.Target) bool {
	switch {
	case a.DriverCUDA().IsZero() || b.DriverCUDA().IsZero():
		return !a.DriverCUDA().IsZero()
	case a.Driver.IsZero() || b.Driver.IsZero():
		return a.DriverCUDA().Before(b.DriverCUDA())
	default:
		return a.Driver.Compare(b.Driver) < 0
	}
}

// isWindowsNumber reports a version that no Linux driver has. Since 440, Linux
// drivers keep their branch's number, a multiple of 5; Windows drivers drift above it.
func isWindowsNumber(driver gencode.Driver) bool {
	return strings.Count(driver.String(), ".") == 1 && driver.Major() > 440 && driver.Major()%5 != 0
}

// parseKnownArch is ParseArch without numbers that lie between real capabilities.
func parseKnownArch(text string) (gencode.Arch, error) {
	arch, err := gencode.ParseArch(text)
	if err != nil || arch.Capability.Generation().Name != "" {
		return arch, err
	}
	if slices.ContainsFunc(gencode.Generations(), func(g gencode.Generation) bool { return g.Capability > arch.Capability }) {
		return gencode.Arch{}, fmt.Errorf("no GPU has compute capability %s", arch.Capability)
	}
	return arch, nil
}

type problemList struct {
	problems []Problem
	index    map[string]int // by reason
}

func (l *problemList) add(where, reason, fix string) {
	if i, ok := l.index[reason]; ok {
		l.problems[i].Count++
		return
	}
	if l.index == nil {
		l.index = map[string]int{}
	}
	l.index[reason] = len(l.problems)
	l.problems = append(l.problems, Problem{Where: where, Count: 1, Reason: reason, Fix: fix})
}
