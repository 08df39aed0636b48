package verifier

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/walk"
)

// Reasons and warnings that concern a collection as a whole.
const (
	Excluded         Reason = "excluded"
	OtherPlatforms   Reason = "other_platforms"
	ModulesNotLoaded Reason = "modules_not_loaded"
	DataNotLoaded    Reason = "data_not_loaded"
	TestData         Reason = "test_data"
	ImageRequirement Reason = "image_requirement"

	NewerCompiler     WarningKind = "newer_compiler"
	CompatDriver      WarningKind = "compat_driver"
	ImageMayBeRefused WarningKind = "image_may_be_refused"
)

// A Summary is the answer for whole folders, archives and images.
type Summary struct {
	// Names are the paths, each with its platform if it is an image.
	Names   []string
	Targets []gencode.Target

	// Packages hold all the results of those paths, in the order in which they were found.
	Packages []*Package

	Notes []string

	// Omissions are those that belong to no file.
	Omissions []Omission

	platforms []string
}

// A Package is the files that one package owns, or else one file that has no owner.
type Package struct {
	walk.Package

	// Owned is false for a file without an owner, whose path is then the name.
	Owned bool

	// Installed is set when the user gets it from somebody else.
	Installed bool

	Files []*Result
}

// nameWithPlatform adds the platform to the path of an image.
func nameWithPlatform(path string, listing *walk.Listing) (name, platform string) {
	if roots := listing.Roots; len(roots) == 1 && roots[0].Member == "" && roots[0].Image != nil && roots[0].Image.Platform != "" {
		return path + " (" + roots[0].Image.Platform + ")", roots[0].Image.Platform
	}
	return path, ""
}

// leftOut says what the user's options kept the walk from reading.
func leftOut(path string, listing *walk.Listing) (omissions []Omission) {
	for _, root := range listing.Roots {
		if root.Image != nil && len(root.Image.OtherPlatforms) > 0 {
			omissions = append(omissions, Omission{Reason: OtherPlatforms, Parts: root.Image.OtherPlatforms,
				Detail: "the image's builds for other platforms", Fix: "--platform chooses one"})
		}
	}
	if listing.Excluded > 0 {
		omissions = append(omissions, Omission{Reason: Excluded, Count: listing.Excluded,
			Detail: fmt.Sprintf("what --exclude matches in %s: %d of its files and folders", path, listing.Excluded)})
	}
	return omissions
}

func (s *Summary) add(c *collection, results []*Result) {
	name, platform := nameWithPlatform(c.path, c.Listing)
	s.Names, s.Notes, s.Omissions = append(s.Names, name), append(s.Notes, c.notes...), append(s.Omissions, leftOut(c.path, c.Listing)...)
	if platform != "" {
		s.platforms = append(s.platforms, platform)
	}
	// A fleet with both kinds of processor has had both builds judged.
	s.Omissions = slices.DeleteFunc(s.Omissions, func(o Omission) bool {
		return o.Reason == OtherPlatforms && !slices.ContainsFunc(o.Parts, func(other string) bool {
			return !slices.ContainsFunc(s.platforms, func(judged string) bool { return strings.HasPrefix(other, judged) || strings.HasPrefix(judged, other) })
		})
	})

	members := map[*Result]*member{}
	for _, m := range c.members {
		members[m.result] = m
	}
	owners := map[*walk.Package]*Package{}
	for _, result := range results {
		m := cmp.Or(members[result], &member{Item: &walk.Item{}})
		p := owners[m.Package]
		if p == nil {
			p = &Package{Package: walk.Package{Name: cmp.Or(result.Member, result.Path)}, Installed: isInstalled(m.Item)}
			if m.Package != nil {
				p.Package, p.Owned, owners[m.Package] = *m.Package, true, p
			}
			s.Packages = append(s.Packages, p)
		}
		p.Files = append(p.Files, result)
	}
}

// Status is the worst of the package's files on a target, and empty if none was judged for it.
// A library that chooses its modules counts with those that it would choose.
func (p *Package) Status(target gencode.Target) (status Status, passes bool) {
	passes = true
	for _, file := range p.Files {
		verdict := file.VerdictFor(target)
		if verdict == nil {
			continue
		}
		runs, filePasses := verdict.Runs, verdict.Passes
		if !filePasses && (runs == "" || runs.Loads() && !verdict.RefusedJIT) {
			runs = verdict.Status
		}
		if filePasses && slices.ContainsFunc(file.Load, func(v LoadVerdict) bool {
			return !v.Passes && v.Status == LoadFailed && v.capability == target.Arch.Capability
		}) {
			runs, filePasses = Fails, false
		}
		if passes && !filePasses || passes == filePasses && worse(runs, status) != status {
			status, passes = runs, filePasses
		}
	}
	return status, passes
}

func worse(a, b Status) Status {
	order := []Status{"", Native, Compatible, Deferred, JIT, Unsure, Partial, Fails}
	return order[max(slices.Index(order, a), slices.Index(order, b))]
}

// Outcome is the answer for one target.
func (s *Summary) Outcome(target gencode.Target) Outcome {
	judged, unread := false, false
	for _, p := range s.Packages {
		status, passes := p.Status(target)
		if !passes {
			return Failed
		}
		judged, unread = judged || status != "", unread || slices.ContainsFunc(p.Files, (*Result).isUnread)
	}
	if unread || !judged {
		return NotChecked
	}
	return Passed
}

// Files returns the results of all the packages.
func (s *Summary) Files() (files []*Result) {
	for _, p := range s.Packages {
		files = append(files, p.Files...)
	}
	return files
}
