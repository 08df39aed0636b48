package survey

import (
	"cmp"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A platform is the system and the processor of a file, an image or a machine. Each is empty when it is unknown.
type platform struct {
	os        gencode.OS
	processor gencode.Processor
}

func platformOf(file *fatbin.File) platform {
	return platform{file.OS, gencode.Processor(file.Processor)}
}

// platformOfImage reads a name such as linux/arm64/v8.
func platformOfImage(name string) platform {
	system, processor, _ := strings.Cut(name, "/")
	processor, _, _ = strings.Cut(processor, "/")
	known, _ := gencode.ParseProcessor(processor)
	return platform{gencode.OS(system), cmp.Or(known, gencode.Processor(processor))}
}

// machinesOf returns the platform of each target's machine, once, since that means looking its model up.
func machinesOf(targets []gencode.Target, policy judge.Policy) map[gencode.Target]platform {
	machines := map[gencode.Target]platform{}
	for _, target := range targets {
		machine := platform{target.OS, target.HostProcessor()}
		switch {
		case target.Local && policy.LocalIsBestEffort:
			machine = platform{} // beside a declared fleet, this machine may be a cross builder
		case target.Local:
			machine.processor, _ = gencode.ParseProcessor(runtime.GOARCH)
		}
		machines[target] = machine
	}
	return machines
}

// hasOtherSystem is false for a Linux file on Windows, since that name stands for WSL too.
func (p platform) hasOtherSystem(machine platform) bool {
	return p.os == gencode.Windows && machine.os == gencode.Linux
}

func (p platform) hasOtherProcessor(machine platform) bool {
	return p.processor != "" && machine.processor != "" && p.processor != machine.processor
}

func (p platform) suits(machine platform) bool {
	return !p.hasOtherSystem(machine) && !p.hasOtherProcessor(machine)
}

// platformEffect fails an image, or a file with device code, that cannot start on a host.
func (c *collection) platformEffect(m *member, h host) effect {
	verb := "install the build"
	if m.isImage {
		verb = "use an image"
	} else if m.owner == judge.Project {
		verb = "use a build"
	}
	switch machine := c.machines[h.judged]; {
	case m.Modules == 0 && !m.isImage:
		return effect{}
	case m.platform.hasOtherSystem(machine):
		return fault(h, 0, verb+" for Linux, or ask about a Windows machine with --os windows", "it is for Windows, and that machine runs Linux")
	case m.platform.hasOtherProcessor(machine):
		name := cmp.Or(map[gencode.Processor]string{gencode.ARM64: "Arm (aarch64)"}[machine.processor], string(machine.processor))
		return fault(h, 0, verb+" for "+name, "it is for %s processors, and that machine has an %s one", m.platform.processor, machine.processor)
	case machine.processor == "" && m.platform.hasOtherProcessor(platform{processor: gencode.AMD64}):
		return c.unstatedProcessorEffect(m, h)
	default:
		return effect{}
	}
}

// unstatedProcessorEffect is for what is not built for x86-64, on a machine whose processor nobody has stated. An image
// names its own platform, and a fleet's GPU counts as being in an x86-64 machine, as when one of several builds is chosen.
func (c *collection) unstatedProcessorEffect(m *member, h host) effect {
	// A T4G comes with an Arm processor, and a bare capability may stand for a GH200.
	impliesX86 := h.Model != "" && h.Model != "T4G" && !h.Local
	switch {
	case h.Model == "T4G" || c.platform != "":
		return effect{}
	case m.isImage && impliesX86:
		return fault(h, 0, fmt.Sprintf("use an image for linux/amd64; or, if that machine is %s, say so with --processor, or processor in gpu.toml", m.platform.processor),
			"it is an image for %s only, and a target that states no processor is taken to be x86-64", m.item.Root.Image.Platform)
	case m.isImage:
		return warning(verdict.OtherProcessor, " is an image for %s only, so it cannot start in an x86-64 machine; "+
			"state the processor with --processor, or in gpu.toml", m.item.Root.Image.Platform)
	case m.item.Root != nil && m.item.Root.Image != nil:
		return effect{}
	default:
		return note("some files are for %s processors, and targets that state none are taken to have one (--processor states it)", m.platform.processor)
	}
}

// findTwins gives each file that some target cannot start the builds of it for other platforms. An installed package
// chooses among its own. Among wheels and other files the user does, also across paths if the fleet has use for each.
func findTwins(collections []*collection) {
	type place struct {
		*member
		in *collection
	}
	var strangers, all []place
	for _, c := range collections {
		for _, m := range lists.Filter(c.members, func(m *member) bool { return m.Modules > 0 && m.platform.os != "" }) {
			if all = append(all, place{m, c}); c.targetsSuited(m) < len(c.options.Targets) {
				strangers = append(strangers, place{m, c})
			}
		}
	}
	if len(strangers) == 0 {
		return
	}
	platformWords := regexp.MustCompile(`^lib|\..*|x86[-_]64|amd64|x64|x86|aarch64|arm64|arm|sbsa|ppc64le|linux|windows|win32|win64|win|[-_]`)
	keyOf := func(m *member) string {
		return fmt.Sprint(m.packageName(), "/", platformWords.ReplaceAllString(strings.ToLower(m.name()), ""))
	}
	byKey := map[string][]place{}
	for _, other := range all {
		byKey[keyOf(other.member)] = append(byKey[keyOf(other.member)], other)
	}
	for _, m := range strangers {
		isOfUse := m.in.targetsSuited(m.member) > 0
		for _, other := range byKey[keyOf(m.member)] {
			inOnePackage := m.item.Installed && m.item.Package == other.item.Package
			areBothLoose := !m.item.Installed && !other.item.Installed
			userChooses := areBothLoose && (m.in == other.in || isOfUse)
			isOtherBuild := other.platform != m.platform && other.item.Root == m.item.Root
			if isOtherBuild && (inOnePackage || userChooses) {
				m.twins = append(m.twins, other.member)
			}
		}
	}
}

func (c *collection) targetsSuited(m *member) int {
	return lists.Count(c.options.Targets, func(target gencode.Target) bool { return m.platform.suits(c.machines[target]) })
}

// hasTwinFor reports whether a host gets another build in a member's place.
func (c *collection) hasTwinFor(m *member, h host) bool {
	suits := func(file *member) bool { return file.platform.suits(c.machines[h.judged]) }
	return len(m.twins) > 0 && !suits(m) && slices.ContainsFunc(m.twins, suits)
}
