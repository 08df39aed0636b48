package judge

import (
	"errors"
	"maps"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/kernels"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/parallel"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A module can load and its kernels still not work. The package kernels finds
// those for each image. This file asks it about the images that the targets
// pick, and applies the policy: a kernel or variable that is absent, or whose
// parameters differ, makes the file partial. A hollow kernel may be one that the host
// leaves alone on that GPU. So it fails only the link of a program that never asks
// which GPU it has, unless empty_kernels says otherwise.

// keepEmptyModules counts a module without device code when the host code uses a
// kernel or variable that it should have had. Otherwise such a file would have nothing to judge.
func (t *trial) keepEmptyModules() error {
	if t.isSupplied() && t.Depth == Sampled {
		return nil
	}
	read, hiding := map[*fatbin.Host]bool{}, t.hostsThatHideKernels()
	for _, m := range t.modules {
		read[m.Host] = true // compareKernels reads this one
	}
	for _, m := range t.empties {
		if read[m.Host] {
			continue
		}
		read[m.Host] = true
		side, err := m.Host.Read(nil)
		if err != nil {
			return err
		}
		lostItsKernels := len(side.Kernels) > 0 && !hiding[m.Host]
		if lostItsKernels || len(side.NullLaunches)+len(side.UnregisteredVariables) > 0 {
			t.modules = append(t.modules, m)
			t.classify()
		}
	}
	return nil
}

// hostsThatHideKernels returns those that may rightly register a kernel which no image shows. A device
// link drops what nothing launches, and a third party may have pruned what it does not use.
func (t *trial) hostsThatHideKernels() map[*fatbin.Host]bool {
	hiding := map[*fatbin.Host]bool{}
	for _, m := range t.file.Modules {
		isUnread := len(m.Unknown) > 0 || m.HasTileIR || m.HasRelocatablePTX || slices.ContainsFunc(m.Entries, fatbin.Entry.Opaque)
		hiding[m.Host] = hiding[m.Host] || isUnread || m.Relocatable
	}
	for _, m := range t.modules {
		hiding[m.Host] = hiding[m.Host] || m.DeviceLinked || len(m.Entries) == 0
	}
	for _, m := range slices.Concat(t.modules, t.empties) {
		hiding[m.Host] = hiding[m.Host] || t.isThirdParty(m)
	}
	return hiding
}

// checkKernels compares the kernels, or says why not. It reports whether all images were unpacked.
func (t *trial) checkKernels() (unpacked bool, err error) {
	modules := t.modules
	const largestInstalledHost = 16 << 20
	hasLargeHost := t.isSupplied() && modules[0].Host != nil && modules[0].Host.Size() > largestInstalledHost
	large := hasLargeHost || unpackedSize(modules) > t.unpackLimit()
	if large && t.Depth == Sampled {
		t.result.Omit(verdict.Omission{Reason: verdict.KernelsNotChecked, Detail: "its kernels were not compared, since the file is large", Fix: "add --deep"})
		return false, nil
	}
	if large && t.Depth == Trusted {
		// A link must not wait for a static cuBLAS to be unpacked.
		modules = lists.Filter(modules, func(m *module) bool { return !t.isThirdParty(m) })
	}
	err = t.compareKernels(modules)
	if damage, isDamage := errors.AsType[*fatbin.FormatError](err); isDamage && t.Depth == Trusted {
		// A newer compiler may write what this gogpu cannot read, which is no reason to stop a build.
		t.result.Omit(verdict.Omission{Reason: verdict.KernelsNotChecked, Detail: "its kernels could not be read: " + damage.Cause})
		return true, nil
	}
	t.noteUnknownBodies()
	return true, err
}

// compareKernels gives some modules their comparisons. After an error, none has one.
func (t *trial) compareKernels(modules []*module) error {
	leaders := lists.Filter(modules, func(m *module) bool { return m.alternatives == nil || m.alternatives[0] == m })
	compared := make([]*kernels.Comparison, len(leaders))
	err := parallel.Each(len(leaders), mostWorkers, func(i int) (err error) {
		compared[i], err = kernels.Compare(lists.Map(leaders[i].withAlternatives(), func(m *module) *fatbin.Module { return m.Module })...)
		return err
	})
	if err != nil {
		return err
	}
	t.learnBodies(leaders, compared)
	byHost := map[*fatbin.Host][]*kernels.Comparison{}
	for i, leader := range leaders {
		if leader.Host != nil {
			byHost[leader.Host] = append(byHost[leader.Host], compared[i])
		}
	}
	hosts, hiding := slices.Collect(maps.Keys(byHost)), t.hostsThatHideKernels()
	findings := make([][]kernels.Finding, len(hosts))
	err = parallel.Each(len(hosts), mostWorkers, func(i int) (err error) {
		findings[i], err = kernels.ReadHost(hosts[i], byHost[hosts[i]], !hiding[hosts[i]])
		return err
	})
	if err != nil {
		return err
	}
	unregistered := map[*fatbin.Module][]kernels.Finding{}
	for _, finding := range slices.Concat(findings...) {
		unregistered[finding.Module] = append(unregistered[finding.Module], finding)
	}
	for i, leader := range leaders {
		for _, m := range leader.withAlternatives() {
			m.comparison, m.unregistered = compared[i], unregistered[m.Module]
		}
	}
	return nil
}

func (m *module) withAlternatives() []*module {
	if m.alternatives == nil {
		return []*module{m}
	}
	return m.alternatives
}

func (t *trial) kernelFaults(s *selection) []verdict.KernelFault {
	var faults []verdict.KernelFault
	type name struct {
		text  string
		fault kernels.Fault
	}
	seen := map[name]bool{}
	// A device link drops kernels that nothing launches, so its inputs tell better what is missing. But LTO-IR tells nothing.
	isLTO := func(image gencode.Image) bool { return image.Kind == gencode.LTO }
	inputsTell := !slices.ContainsFunc(s.inputs, func(m *module) bool { return lists.All(m.images, isLTO) })
	for i, m := range s.modules {
		findings := slices.Concat(m.unregistered, s.findingsIn(i))
		var image string
		if entry := s.fits[i].runningEntry(m); entry >= 0 {
			image = m.images[entry].String()
		}
		for _, finding := range findings {
			if finding.Fault == kernels.Missing && m.DeviceLinked && inputsTell {
				continue
			}
			// A template may be in many modules, and relocatable code is in its link's output too.
			isUnmeant := finding.Fault != kernels.Unregistered && !finding.IsInNoImage() && !t.originOf(m).IsMeantFor(s.declared)
			if seen[name{finding.Name, finding.Fault}] || isUnmeant {
				continue
			}
			seen[name{finding.Name, finding.Fault}] = true
			fault := verdict.KernelFault{Finding: finding, Image: image, Member: t.memberOf(m), Excuse: t.excuseKernel(s, m, finding)}
			if finding.IsInNoImage() && t.file.Format != fatbin.Archive {
				fault.Member = "" // the host code does not say which module it belongs to
			}
			faults = append(faults, fault)
		}
	}
	return append(faults, s.merged...)
}

// findingsIn returns what does not work in the image that the target runs of one module.
func (s *selection) findingsIn(i int) []kernels.Finding {
	m := s.modules[i]
	if entry := s.fits[i].runningEntry(m); entry >= 0 && m.comparison != nil {
		return m.comparison.In(m.Module, entry)
	}
	return nil
}

// runningEntry returns the entry whose code the target runs, or -1.
func (f fit) runningEntry(m *module) int {
	if !f.status.Loads() {
		return -1
	}
	best := f.picked
	if f.linkedFor.Capability == 0 {
		return best
	}
	// nvlink takes SASS before anything that it would have to compile.
	isBetter := func(image, than gencode.Image) bool {
		if isSASS := image.Kind == gencode.SASS; isSASS != (than.Kind == gencode.SASS) {
			return isSASS
		}
		return image.Arch.Compare(than.Arch) > 0
	}
	for i, image := range m.images {
		tooSpecific := image.Arch.Variant == gencode.Specific && f.linkedFor.Variant != gencode.Specific && !m.isSpecificFor(f.linkedFor)
		if tooSpecific || !gencode.Linkable(m.images[i:i+1], f.linkedFor) {
			continue
		}
		if best < 0 || isBetter(image, m.images[best]) {
			best = i
		}
	}
	return best
}

func (t *trial) excuseKernel(s *selection, m *module, finding kernels.Finding) verdict.Excuse {
	switch {
	case t.ruleLeavesOut(s.declared, finding.Name), finding.Fault == kernels.Mismatched && t.differsOnlyWhereUnmeant(finding):
		return verdict.ByRule
	case finding.Fault.Hollow() && t.Policy.EmptyKernels.Severity == Allow:
		return verdict.ByEmptyKernels
	case t.isSupplied():
		return verdict.ByDispatch
	case t.allowsPartial():
		return verdict.ByPermission
	case t.isThirdParty(m):
		return verdict.ByOrigin
	default:
		return ""
	}
}

func (t *trial) ruleLeavesOut(target gencode.Target, kernel string) bool {
	return t.Policy.ExcusesKernels != nil && t.Policy.ExcusesKernels(target, []string{kernel})
}

// differsOnlyWhereUnmeant reports whether rules leave out the GPU of each image in which a kernel takes other parameters.
func (t *trial) differsOnlyWhereUnmeant(finding kernels.Finding) bool {
	return lists.All(finding.Layouts[1:], func(other kernels.Layout) bool {
		return t.ruleLeavesOut(gencode.Target{Arch: other.Arch}, finding.Name)
	})
}

func (t *trial) isFatal(s *selection, f verdict.KernelFault) bool {
	switch setting := t.Policy.EmptyKernels; {
	case f.IsExcused() || !f.IsHollow():
		return !f.IsExcused()
	case t.isBestEffort(s.target):
		return false
	case setting.At == "" && setting.Severity != Error:
		return t.cannotChooseKernels()
	default:
		return setting.Severity == Error
	}
}

// isProgramThatNeverAsks reports whether neither a program nor its libraries ask which GPU they have.
// Only a build knows the libraries. Host code that cannot be read is taken to ask.
func (t *trial) isProgramThatNeverAsks() bool {
	if t.file.Format != fatbin.Program || t.subject.LibrariesMayAsk == nil {
		return false
	}
	mayAsk, _ := t.file.MayAskForGPU()
	return !mayAsk && !t.subject.LibrariesMayAsk()
}

// olderPass returns the oldest architecture, below the GPU's own, under which code that the target runs was compiled.
func (s *selection) olderPass() (oldest gencode.Arch) {
	bound := s.target.Arch.Capability
	for i, m := range s.modules {
		entry := s.fits[i].picked
		if entry < 0 || !s.fits[i].status.Loads() {
			continue
		}
		// A header names only the architecture that the code was assembled for. The cubin tells the one that the source saw.
		pass := m.images[entry].Arch
		if m.comparison != nil {
			pass = m.comparison.Pass(m.Module, entry)
		}
		if pass.Capability < bound {
			oldest, bound = pass, pass.Capability
		}
	}
	return oldest
}
