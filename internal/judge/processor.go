package judge

import (
	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

const buildForProcessor = "build it there, or give -ccbin a cross compiler"

// isPart reports a file of a build that is yet to be linked.
func (t *trial) isPart() bool {
	return t.subject.inBuild() && (t.file.Format == fatbin.Object || t.file.Format == fatbin.Archive)
}

// cannotStartOn reports whether the file's host code is for another processor than a target is known to have.
func (t *trial) cannotStartOn(target gencode.Target) bool {
	machine := target.HostProcessor()
	if machine == "" || t.file.Processor == "" || machine == gencode.Processor(t.file.Processor) {
		return false
	}
	// An x86-64 machine that builds may be a cross builder, and packages for x86-64 often carry files for other processors.
	isBuiltForIt := t.subject.inBuild() && !t.isSupplied() && !target.Local
	return machine == gencode.ARM64 || isBuiltForIt
}

// startsNowhere reports a linked file of a build whose processor no declared target has.
func (t *trial) startsNowhere() bool {
	declared := lists.Filter(t.Targets, func(target gencode.Target) bool { return !target.Local })
	return t.subject.inBuild() && !t.isPart() && len(declared) > 0 && lists.All(declared, t.cannotStartOn)
}

func (t *trial) checkProcessor(s *selection) {
	if t.cannotStartOn(s.target) && t.startsNowhere() {
		s.failFile(because(verdict.Remedy{Action: verdict.Arrange, Text: buildForProcessor},
			"it is for %s processors, and every declared target has an %s one", t.file.Processor, s.target.HostProcessor()))
	}
}

// warnOfProcessor gives no verdict, since a fleet of several processors is built once on each.
func (t *trial) warnOfProcessor() {
	targets := lists.Filter(t.Targets, t.cannotStartOn)
	if len(targets) > 0 && !t.isPart() && !t.startsNowhere() {
		t.result.CannotStartOn = targets
		t.result.Warn(verdict.OtherProcessor, " is for %s processors, so it cannot start on %s, which has an %s one; %s",
			t.file.Processor, text.Or(targets), targets[0].HostProcessor(), buildForProcessor)
	}
}
