package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A fit is what the driver of one target does with one module.
type fit struct {
	status verdict.Status
	code   gencode.Code

	// picked is the index of the module's image that is taken, or -1.
	picked int

	// linkedFor is the architecture of the device-linked image that a relocatable module runs in, or zero.
	linkedFor gencode.Arch

	// passedOver is set when an alternative stands in for the module, and this is that one's fit.
	passedOver bool

	needs gencode.Version

	// cause is nil for machine code that simply loads. Modules with equal images share it.
	cause   *verdict.Cause
	warning string

	// excuse says why the module need not load, or is empty.
	excuse verdict.Excuse
}

func fitOf(chosen gencode.Selection) fit {
	f := fit{status: verdict.Status(chosen.Fit), code: chosen.Code, picked: chosen.Picked, needs: chosen.NeedsCUDA, warning: chosen.Warning}
	if chosen.Reason != "" {
		f.cause = &verdict.Cause{Rule: chosen}
	}
	return f
}

func (f fit) causes() []verdict.Cause {
	if f.cause == nil {
		return nil
	}
	return []verdict.Cause{*f.cause}
}

// because returns a cause that the driver's rule does not know.
func because(remedy verdict.Remedy, format string, args ...any) *verdict.Cause {
	return &verdict.Cause{Text: fmt.Sprintf(format, args...), Remedy: remedy}
}

func rebuild(how string) verdict.Remedy { return verdict.Remedy{Action: verdict.Rebuild, Text: how} }

// A selection holds what one target's driver picks from each module.
type selection struct {
	*binary

	// declared is the target as it was asked about, and target has what the file decides filled in.
	target, declared gencode.Target

	// fits is parallel to modules.
	fits []fit

	// fileFaults stop the whole file, whatever its modules hold.
	fileFaults []fit

	// merged are the kernels that fail for the launchers which the linker has kept.
	merged []verdict.KernelFault

	// omissions are the checks that were left out for this target.
	omissions []verdict.Omission

	byShape map[int]fit
}

func (b *binary) selectFor(target, declared gencode.Target) (*selection, error) {
	s := &selection{binary: b, target: target, declared: declared, byShape: map[int]fit{}}
	if target.CheckDriver() != nil {
		// Such a driver sees no GPU, so nothing else matters.
		s.fits = lists.Map(b.modules, s.selected)
		return s, nil
	}
	linked, err := s.afterDeviceLink()
	if err != nil {
		return nil, err
	}
	s.fits = make([]fit, len(b.modules))
	for i, m := range b.modules {
		f, wasLinked := linked[m]
		switch {
		case target.Via == gencode.GPGPUSim && b.isRelocatable(m):
			f = hiddenFromSimulator()
		case !wasLinked && b.isRelocatable(m):
			f = s.beforeDeviceLink(m)
		case !wasLinked:
			f = s.selected(m)
		}
		s.fits[i] = doubtUnknown(m, s.doubtUnreadForms(m, f))
	}
	s.chooseAlternatives()
	return s, s.findFileFaults()
}

// selected is the driver's rule applied to the module as it stands.
func (s *selection) selected(m *module) fit {
	f, known := s.byShape[m.shape]
	if !known {
		f = fitOf(gencode.Select(m.images, s.target))
		s.byShape[m.shape] = f
	}
	return f
}

// doubtUnknown allows for entries that the driver may know and gogpu does not.
// Only SASS for exactly this GPU leaves it nothing better to pick.
func doubtUnknown(m *module, known fit) fit {
	if len(m.Unknown) == 0 || known.status == verdict.Native {
		return known
	}
	return fit{status: verdict.Unsure, picked: known.picked, cause: because(rebuild("update gogpu, or build it with SASS for exactly this GPU"),
		"it has entries that this gogpu cannot read (%s), and the driver may pick one of them", strings.Join(m.Unknown, ", "))}
}

func (s *selection) indexes(chosen func(*module, fit) bool) []int {
	var found []int
	for i, m := range s.modules {
		if chosen(m, s.fits[i]) {
			found = append(found, i)
		}
	}
	return found
}

// statusOf sums up the fits of some modules.
func statusOf(fits []fit) verdict.Status {
	has := func(status verdict.Status) bool {
		return slices.ContainsFunc(fits, func(f fit) bool { return f.status == status })
	}
	if has(verdict.Fails) && slices.ContainsFunc(fits, func(f fit) bool { return f.status.Loads() }) {
		return verdict.Partial
	}
	for _, status := range []verdict.Status{verdict.Unsure, verdict.Fails, verdict.JIT, verdict.Deferred, verdict.Compatible} {
		if has(status) {
			return status
		}
	}
	return verdict.Native
}

// withFileFaults returns the status of the file, given that of its modules.
func (s *selection) withFileFaults(status verdict.Status) verdict.Status {
	for _, fault := range s.fileFaults {
		if status.Loads() || fault.status == verdict.Fails {
			status = fault.status
		}
	}
	return status
}

// telling returns the fit that best explains the status of all the modules.
func (s *selection) telling(status verdict.Status) fit {
	if status == verdict.Partial {
		status = verdict.Fails
	}
	return s.mostTelling(s.indexes(func(_ *module, f fit) bool { return f.status == status }))
}

// mostTelling returns the first of some fits in which the driver picks an image, or else the first.
func (s *selection) mostTelling(indexes []int) fit {
	if len(indexes) == 0 {
		return fit{}
	}
	first := slices.IndexFunc(indexes, func(i int) bool { return s.fits[i].picked >= 0 })
	return s.fits[indexes[max(first, 0)]]
}

func (s *selection) needsCUDA() (needs gencode.Version) {
	for _, f := range s.fits {
		if f.status.Loads() {
			needs = later(needs, f.needs)
		}
	}
	return needs
}

func (s *selection) picks() []verdict.Pick {
	picks := make([]verdict.Pick, len(s.modules))
	for i, m := range s.modules {
		picks[i] = verdict.Pick{Module: m.index, Entry: s.fits[i].picked, Loads: s.fits[i].status.Loads()}
	}
	return picks
}

func (s *selection) pickedImages() []string {
	var images []gencode.Image
	for i, m := range s.modules {
		if picked := s.fits[i].picked; picked >= 0 && !slices.Contains(images, m.images[picked]) {
			images = append(images, m.images[picked])
		}
	}
	return ImageNames(images)
}

// ImageNames returns each name once, lowest first.
func ImageNames(images []gencode.Image) []string {
	return slices.Compact(lists.Map(slices.SortedFunc(slices.Values(images), CompareImages), gencode.Image.String))
}

// CompareImages orders by architecture, with SASS first.
func CompareImages(a, b gencode.Image) int {
	return cmp.Or(a.Arch.Compare(b.Arch), cmp.Compare(b.Kind, a.Kind))
}
