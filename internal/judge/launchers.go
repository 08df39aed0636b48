package judge

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/kernels"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// Each file that uses a template or an inline function gets a copy of it. If that function
// launches a kernel, each copy launches the kernel of its own file. A linker keeps the first
// copy for everyone, and so does the dynamic linker. So a file that is built for a GPU can
// end up launching the kernel of another that is not.

// findMerged returns the kernels that a linked file launches from a module in which they do not work.
func (t *trial) findMerged(s *selection) (faults []verdict.KernelFault, err error) {
	// The members of an archive still have their own copies.
	if t.subject.InputOf == nil || t.file.Format == fatbin.Archive {
		return nil, nil
	}
	sharing, err := t.modulesThatShareKernels(s)
	if err != nil {
		return nil, err
	}
	// Modules lie in the order in which the linker took its inputs.
	keptFrom := map[string]int{}
	for _, i := range sharing {
		m := s.modules[i]
		launchers, err := t.launchersOf(m)
		if err != nil {
			return nil, err
		}
		var own []verdict.KernelFault
		for _, launcher := range launchers {
			kept, isMerged := keptFrom[launcher.Symbol]
			if !isMerged {
				keptFrom[launcher.Symbol] = i
				continue
			}
			name := kernels.Demangle(launcher.Kernel)
			code, failsThere := s.failureOf(kept, name)
			_, failsHere := s.failureOf(i, name)
			if !failsThere || failsHere || !launcher.Replaceable || !t.isPromised(m, s) {
				continue
			}
			fault := verdict.KernelFault{Member: t.memberOf(m), Finding: kernels.Finding{Fault: kernels.Merged, Name: name, Module: m.Module,
				Merge: kernels.Merge{Launcher: kernels.Demangle(launcher.Symbol), KeptFrom: t.memberOf(s.modules[kept]), Code: code,
					WithStub: stubIsMerged(launchers, launcher.Kernel)}}}
			if fault.Merge.WithStub && !s.fits[kept].status.Loads() {
				t.result.Warn(verdict.SharedLauncher, ": %s has one host function for %s and %s, and only the second works on %s; "+
					"the CUDA runtime chooses between them (make the kernel and its launcher static, or build both files for the same GPUs)",
					name, fault.Merge.KeptFrom, fault.Member, s.target)
				continue
			}
			if t.allowsPartial() {
				fault.Excuse = verdict.ByPermission
			}
			if !slices.ContainsFunc(own, func(f verdict.KernelFault) bool { return f.Name == name }) {
				own = append(own, fault)
			}
		}
		faults = append(faults, own...)
	}
	return faults, nil
}

// stubIsMerged recognises a template kernel of CUDA 12, whose host stub is merged as well. Both modules then
// register that one stub. The runtime of 12.9 was seen to take the module that loads, but none promises to.
// If both modules load, it has no reason to take the one in which the kernel works.
func stubIsMerged(launchers []fatbin.Launcher, kernel string) bool {
	return slices.ContainsFunc(launchers, func(launcher fatbin.Launcher) bool { return launcher.Symbol == kernel })
}

// modulesThatShareKernels returns the indexes of those that have a kernel which fails in one module and
// comes again in a later one of the project's. Most links have none, and their inputs need not be read.
func (t *trial) modulesThatShareKernels(s *selection) (sharing []int, err error) {
	registered := s.indexes(func(m *module, _ fit) bool { return m.Host != nil && !m.Relocatable && !m.DeviceLinked })
	first := slices.IndexFunc(registered, func(i int) bool { return !s.fits[i].status.Loads() || len(s.findingsIn(i)) > 0 })
	if first < 0 || !slices.ContainsFunc(registered[first+1:], func(i int) bool { return t.isPromised(s.modules[i], s) }) {
		return nil, nil
	}
	for !t.isPromised(s.modules[registered[len(registered)-1]], s) {
		registered = registered[:len(registered)-1]
	}
	names, failing, shared := map[int][]string{}, map[string]bool{}, map[string]bool{}
	for _, i := range registered {
		if names[i], err = s.modules[i].signatures(false); err != nil {
			return nil, err
		}
		fails := map[string]bool{}
		for _, finding := range s.findingsIn(i) {
			fails[finding.Name] = true
		}
		for _, name := range names[i] {
			if fails[name] || !s.fits[i].status.Loads() {
				failing[name] = true
			} else if failing[name] {
				shared[name] = true
			}
		}
	}
	return lists.Filter(registered, func(i int) bool { return slices.ContainsFunc(names[i], func(name string) bool { return shared[name] }) }), nil
}

// failureOf tells whether a kernel of one module fails on the target, and with which error.
func (s *selection) failureOf(i int, kernel string) (code gencode.Code, fails bool) {
	if !s.fits[i].status.Loads() {
		return s.fits[i].code, true
	}
	for _, finding := range s.findingsIn(i) {
		if finding.Name == kernel {
			return finding.Code(), true
		}
	}
	return 0, false
}

// launchersOf reads the input that brought a module, since the output no longer shows who defined what.
func (t *trial) launchersOf(m *module) ([]fatbin.Launcher, error) {
	input := t.subject.InputOf(m.Module)
	if input == nil || input.Host == nil {
		return nil, nil
	}
	names, err := m.kernels()
	if err != nil {
		return nil, err
	}
	return input.Host.Launchers(names)
}

// A loadedFile is a program or a shared library among those of one process.
type loadedFile struct {
	*fatbin.File
	launchers []fatbin.Launcher
	moduleOf  map[string]*fatbin.Module // by kernel
}

// SharedLaunchers warns of the launchers that two files of a process export for different
// code. The files are in the order in which the dynamic linker searches them.
func SharedLaunchers(files []*fatbin.File, targets []gencode.Target) (warnings []verdict.Warning, err error) {
	winners := map[string]*loadedFile{}
	for _, file := range files {
		loaded, err := readLaunchers(file)
		if err != nil {
			return nil, err
		}
		var differing []fatbin.Launcher
		var affected []gencode.Target
		for _, launcher := range loaded.launchers {
			winner := cmp.Or(winners[launcher.Symbol], loaded)
			if winners[launcher.Symbol] = winner; winner == loaded || !launcher.Replaceable {
				continue
			}
			on := lists.Filter(targets, func(target gencode.Target) bool {
				return !runSameCode(loaded.moduleOf[launcher.Kernel], winner.moduleOf[launcher.Kernel], launcher.Kernel, target)
			})
			if len(on) > 0 {
				differing, affected = append(differing, launcher), append(affected, on...)
			}
		}
		winnerOf := func(launcher fatbin.Launcher) *loadedFile { return winners[launcher.Symbol] }
		for _, group := range lists.Group(differing, winnerOf) {
			launchers := kernels.Demangle(group[0].Symbol)
			if more := len(group) - 1; more > 0 {
				launchers += " and " + text.Count(more, "more launcher")
			}
			warning := verdict.NewWarning(verdict.SharedLauncher, " and %s both export %s, for different code on %s; the dynamic linker gives both the copy of %[1]s "+
				"(build both for the same architectures, or compile this one with -Xcompiler -fvisibility=hidden, or link it with -Xlinker -Bsymbolic)",
				winnerOf(group[0]).Path, launchers, text.And(lists.Filter(targets, func(t gencode.Target) bool { return slices.Contains(affected, t) })))
			warning.File = file.Path
			warnings = append(warnings, warning)
		}
	}
	return warnings, nil
}

func readLaunchers(file *fatbin.File) (_ *loadedFile, err error) {
	loaded := &loadedFile{File: file, moduleOf: map[string]*fatbin.Module{}}
	var names []string
	var host *fatbin.Host
	for _, m := range lists.Filter(file.Modules, func(m *fatbin.Module) bool { return m.Host != nil && !m.Relocatable }) {
		own, err := m.SampleKernels()
		if err != nil {
			return nil, err
		}
		for _, name := range own {
			loaded.moduleOf[name] = cmp.Or(loaded.moduleOf[name], m)
		}
		names, host = append(names, own...), m.Host
	}
	if len(names) > 0 {
		loaded.launchers, err = host.Launchers(names)
	}
	return loaded, err
}

// runSameCode compares what a target would run for a kernel of two modules. The second is nil if its file has no such kernel.
func runSameCode(own, other *fatbin.Module, kernel string, target gencode.Target) bool {
	if other == nil {
		return true // it is private to each file, and has a name of its own in each
	}
	a, b := gencode.Select(own.Images(), target), gencode.Select(other.Images(), target)
	if !a.Fit.Loads() || !b.Fit.Loads() {
		return !a.Fit.Loads() // the verdict on the file tells of its own module
	}
	ownImage, otherImage := own.Entries[a.Picked].Image, other.Entries[b.Picked].Image
	if ownImage.Kind == gencode.SASS && otherImage.Kind == gencode.SASS && ownImage.Arch == otherImage.Arch {
		ownCode, _ := own.MachineCode(a.Picked, kernel)
		otherCode, _ := other.MachineCode(b.Picked, kernel)
		return bytes.Equal(ownCode, otherCode)
	}
	passOf := func(m *fatbin.Module, entry int) gencode.Capability {
		contents, _ := m.Contents(entry)
		return cmp.Or(contents.Virtual, m.Entries[entry].Arch.Capability)
	}
	return passOf(own, a.Picked) == passOf(other, b.Picked)
}
