package survey

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
	"github.com/gogpu/gogpu/internal/walk"
)

// A Summary is the answer for whole folders, archives and images.
type Summary struct {
	// Names are the paths, each with its platform if it is an image.
	Names   []string
	Targets []gencode.Target

	// Packages hold all the results of those paths, in the order in which they were found.
	Packages []*Package

	// Images are the container images that were judged.
	Images []Image

	Notes []string

	// Omissions are those that belong to no file.
	Omissions []verdict.Omission

	platforms   []string
	allowsEmpty bool
}

// An Image is a container image at a named path, or at a member of that.
type Image struct{ Path, Member, Platform, Digest string }

// A Package is the files that one package owns, or else one file that has no owner.
type Package struct {
	walk.Package

	// Owned is false for a file without an owner, whose path is then the name.
	Owned bool

	// Installed is set when the user gets it from somebody else.
	Installed bool

	Files []*verdict.Result
}

// IsSupplied reports whether a package manager has installed it.
func (p *Package) IsSupplied() bool { return p.Installed && p.Owned }

// imagePlatform returns the platform of a collection that is one image, or "".
func (c *collection) imagePlatform() string {
	if len(c.Roots) == 1 && c.Roots[0].Member == "" && c.Roots[0].Image != nil {
		return c.Roots[0].Image.Platform
	}
	return ""
}

func (c *collection) nameWithPlatform() string {
	if platform := c.imagePlatform(); platform != "" {
		return c.path + " (" + platform + ")"
	}
	return c.path
}

// leftOut says what the user's options kept the walk from reading.
func (c *collection) leftOut() (omissions []verdict.Omission) {
	for _, root := range c.Roots {
		if root.Image != nil && len(root.Image.OtherPlatforms) > 0 {
			omissions = append(omissions, verdict.Omission{Reason: verdict.OtherPlatforms, Parts: root.Image.OtherPlatforms,
				Detail: "the image's builds for other platforms", Fix: "--platform chooses one"})
		}
	}
	if c.Excluded > 0 {
		omissions = append(omissions, verdict.Omission{Reason: verdict.Excluded, Count: c.Excluded,
			Detail: fmt.Sprintf("what --exclude matches in %s: %d of its files and folders", c.path, c.Excluded)})
	}
	return omissions
}

func (s *Summary) add(c *collection, members []*member) {
	s.Names, s.Notes, s.Omissions = append(s.Names, c.nameWithPlatform()), append(s.Notes, c.notes...), append(s.Omissions, c.leftOut()...)
	if platform := c.imagePlatform(); platform != "" {
		s.platforms = append(s.platforms, platform)
	}
	for _, root := range c.Roots {
		if root.Image != nil {
			s.Images = append(s.Images, Image{c.path, root.Member, root.Image.Platform, root.Image.Digest})
		}
	}
	// A fleet with both kinds of processor has had both builds judged.
	isUnjudged := func(platform string) bool {
		return !slices.ContainsFunc(s.platforms, func(judged string) bool {
			return strings.HasPrefix(platform, judged) || strings.HasPrefix(judged, platform)
		})
	}
	s.Omissions = slices.DeleteFunc(s.Omissions, func(o verdict.Omission) bool {
		return o.Reason == verdict.OtherPlatforms && !slices.ContainsFunc(o.Parts, isUnjudged)
	})

	for _, group := range groupByPackage(members) {
		item := group[0].item
		s.Packages = append(s.Packages, &Package{Package: group[0].packageOrFile(), Owned: item.Package != nil, Installed: item.Installed, Files: resultsOf(group)})
	}
}

// groupByPackage keeps the order in which the packages were found. A file without an owner is a group of its own.
func groupByPackage(members []*member) [][]*member {
	return lists.Group(members, func(m *member) *walk.Package { return cmp.Or(m.item.Package, new(walk.Package)) })
}

// packageOrFile returns the member's package, or else one that is named after the file.
func (m *member) packageOrFile() walk.Package {
	return *cmp.Or(m.item.Package, &walk.Package{Name: cmp.Or(m.Member, m.Path)})
}

func resultsOf(members []*member) []*verdict.Result {
	return lists.Map(members, func(m *member) *verdict.Result { return m.Result })
}

// A Standing says how a package does on one target.
type Standing struct {
	// Status is the worst among its files, and empty if none was judged. It is never
	// better than partial if a module does not load, whatever excuses that.
	Status verdict.Status
	Passes bool

	// Known is set if only the baseline lets it pass.
	Known bool

	// Missing counts those of Modules that do not load. Files for which an alternative stands in are not counted.
	Modules, Missing int

	// AbsentKernels and HollowKernels count the faults in modules that load, without the hollow ones that are excused.
	AbsentKernels, HollowKernels int

	PTXBytes int64
}

// Standing sums up the package's files on a target.
func (p *Package) Standing(target gencode.Target) (s Standing) {
	var ofPassing, ofFailing verdict.Status
	didNotLoad := func(load verdict.LoadVerdict) bool {
		return !load.Passes && load.Status == verdict.LoadFailed && load.Capability == target.Arch.Capability
	}
	for _, file := range p.Files {
		v, found := file.VerdictFor(target)
		switch {
		case !found || v.Excuse == verdict.ByAlternative:
			continue
		case !v.Passes:
			ofFailing = worse(ofFailing, v.Runs)
		case slices.ContainsFunc(file.Load, didNotLoad):
			ofFailing = verdict.Fails
		case v.Excuse == verdict.ByBaseline:
			ofPassing, s.Known = worse(ofPassing, v.Runs), true
		case v.Status.Loads():
			ofPassing = worse(ofPassing, cmp.Or(v.Runs, v.Status))
		default:
			ofPassing = worse(ofPassing, verdict.Partial)
		}
		missing := v.Holes.Count
		if v.Status == verdict.Fails {
			missing = file.Modules
		}
		s.Modules, s.Missing, s.PTXBytes = s.Modules+file.Modules, s.Missing+missing, s.PTXBytes+v.PTXBytes
		s.HollowKernels += v.HollowKernels()
		s.AbsentKernels += lists.Count(v.Kernels, func(f verdict.KernelFault) bool { return !f.IsHollow() })
	}
	if ofPassing == verdict.Partial && s.Missing == s.Modules {
		ofPassing = verdict.Fails
	}
	s.Status, s.Passes = cmp.Or(ofFailing, ofPassing), ofFailing == ""
	return s
}

// Outcome is the answer for one target.
func (s *Summary) Outcome(target gencode.Target) verdict.Outcome {
	judged, unread := false, false
	for _, p := range s.Packages {
		standing := p.Standing(target)
		if !standing.Passes {
			return verdict.Failed
		}
		judged, unread = judged || standing.Status != "", unread || slices.ContainsFunc(p.Files, (*verdict.Result).IsUnread)
	}
	if unread || !judged && !s.allowsEmpty {
		return verdict.NotChecked
	}
	return verdict.Passed
}

// Files returns the results of all the packages.
func (s *Summary) Files() (files []*verdict.Result) {
	for _, p := range s.Packages {
		files = append(files, p.Files...)
	}
	return files
}
