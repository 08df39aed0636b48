package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
)

// noteUnreadParts records what the file holds in forms that gogpu does not read, with one omission for all the members that are alike.
func (t *trial) noteUnreadParts() {
	kindOf := func(part fatbin.Unread) fatbin.Unread {
		return fatbin.Unread{Kind: part.Kind, DeviceCode: part.DeviceCode}
	}
	for _, parts := range lists.Group(t.file.Unread, kindOf) {
		kind := kindOf(parts[0])
		members := lists.Without(lists.Map(parts, func(part fatbin.Unread) string { return part.Member }), []string{""})
		omission := verdict.Omission{Parts: members, Blocks: kind.DeviceCode, Fix: "verify the linked file", Detail: holders(members) + " " + kind.String()}
		switch kind.Kind {
		case fatbin.ClangOffload:
			omission.Reason = verdict.ClangOffload
		case fatbin.GPUBitcode:
			omission.Reason = verdict.GPUBitcode
		case fatbin.HostLTO:
			// A build's link will bring this code to light, and is checked in its turn.
			omission.Reason, omission.Blocks = verdict.HostLTO, kind.DeviceCode && !t.subject.inBuild()
		default:
			omission.Reason, omission.Fix = verdict.UnknownMember, ""
		}
		t.result.Omit(omission)
	}
}

func holders(members []string) string {
	const shown = 3
	switch {
	case len(members) == 0:
		return "it has"
	case len(members) == 1:
		return members[0] + " has"
	case len(members) > shown:
		return fmt.Sprintf("%s and %d more members have", strings.Join(members[:shown], ", "), len(members)-shown)
	default:
		return text.And(members) + " have"
	}
}

// noteAssumedRuntime is for a static runtime whose code does not show its version.
// That matters only to a target with a driver.
func (t *trial) noteAssumedRuntime() {
	hasDriver := func(target gencode.Target) bool { return !target.DriverCUDA().IsZero() }
	if !t.linked.Present || !t.linked.Version.IsZero() || !slices.ContainsFunc(t.Targets, hasDriver) {
		return
	}
	detail := "the version of its static CUDA runtime could not be read"
	if !t.toolkit.IsZero() {
		detail += fmt.Sprintf(", and was assumed to be CUDA %d, like its device code", t.toolkit.Major)
	}
	t.result.Omit(verdict.Omission{Reason: verdict.RuntimeAssumed, Detail: detail})
}
