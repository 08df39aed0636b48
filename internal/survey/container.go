package survey

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/container"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/text"
	"github.com/gogpu/gogpu/internal/verdict"
	"github.com/gogpu/gogpu/internal/walk"
)

// The errors of a driver library that does not match the kernel's.
const (
	systemDriverMismatch       gencode.Code = 803
	compatNotSupportedOnDevice gencode.Code = 804
)

// imageMember stands for an image itself, which the container toolkit may refuse to start.
func (c *collection) imageMember(root *walk.Root) *member {
	m := &member{item: &walk.Item{Member: root.Member, Root: root}, Result: &verdict.Result{Path: c.path, Member: root.Member}, isImage: true}
	m.platform = platformOfImage(root.Image.Platform)
	return m
}

// requirementEffect holds what an image asks for against a host.
func (c *collection) requirementEffect(env []string, h host) (e effect) {
	const override = `or start it with NVIDIA_DISABLE_REQUIRE=1, and go by the verdicts on its files; only the toolkit's legacy and CSV modes ` +
		`check this, so if your hosts use CDI, add --container-mode cdi or set container_mode = "cdi" under [verify]`
	const refuses = "the NVIDIA Container Toolkit refuses to start it: "
	for _, requirement := range container.Requirements(env) {
		switch answer, malformed := requirement.Admits(h.Target); {
		case answer == container.Yes:
		case c.usesCDI && answer == container.No:
			e.note = fmt.Sprintf("%s does not meet the image's %s, which the container toolkit does not check under CDI", h.Target, requirement)
		case c.usesCDI:
		case answer == container.No && malformed != nil:
			e.fault = cmp.Or(e.fault, fault(h, 0, "mend that variable in the image, "+override, refuses+"its %s is malformed: %v", requirement.Name, malformed).fault)
		case answer == container.No:
			fix := "use an image that is made for this GPU and driver, " + override
			if cuda := requirement.CUDA(); h.DriverCUDA().Before(cuda) {
				fix = fmt.Sprintf("use %s or an image for CUDA %s, %s", verdict.DriverFor(cuda, h.Target), h.DriverCUDA(), override)
			}
			e.fault = cmp.Or(e.fault, fault(h, 0, fix, refuses+"unsatisfied condition of %s, "+
				"which is held against the host's own driver, before any cuda-compat", requirement).fault)
		case h.DriverCUDA().IsZero():
			e.omissions = append(e.omissions, verdict.Omission{Reason: verdict.ImageRequirement,
				Detail: "its " + requirement.String() + " was not held against targets without a driver", Fix: "add --driver"})
		default:
			e.warnings = append(e.warnings, verdict.NewWarning(verdict.ImageMayBeRefused,
				" may not start on %s: whether %s admits it depends on the GPU's brand or the exact driver", h.Target, requirement))
		}
	}
	return e
}

// requiredCUDA returns the newest release that an image asks of every host, and the variable that does.
func (c *collection) requiredCUDA() (cuda gencode.Version, name string) {
	for _, m := range lists.Filter(c.members, func(m *member) bool { return m.isImage }) {
		for _, requirement := range container.Requirements(m.item.Root.Image.Env) {
			if cuda.Before(requirement.CUDA()) {
				cuda, name = requirement.CUDA(), requirement.Name
			}
		}
	}
	return cuda, name
}

type lift struct {
	root *walk.Root
	host host
}

// lift returns the CUDA release that cuda-compat gives a host within an image, or zero.
func (c *collection) lift(root *walk.Root, h host) gencode.Version {
	cuda, known := c.lifts[lift{root, h}]
	if !known && root != nil {
		for _, m := range c.members {
			if offered := c.compatEffect(m, h).liftsTo; m.item.Root == root && cuda.Before(offered) {
				cuda = offered
			}
		}
		c.lifts[lift{root, h}] = cuda
	}
	return cuda
}

// compatEffect says what a member does on a host if it is a bundled driver library.
func (c *collection) compatEffect(m *member, h host) effect {
	if m.compat == nil || h.Via != gencode.Direct {
		return effect{}
	}
	target, version, offered := h.Target, m.compat.Version, m.compat.CUDA()
	compat := fmt.Sprintf("cuda-compat %s (%s)", version, path.Dir(m.Member))
	isLoaded := isOnLibraryPath(m.item)
	remove, how := "take its folder off the library path, or remove cuda-compat from the image", "is on the library path"
	if !isLoaded {
		remove, how = "remove cuda-compat from the image", "the container toolkit turns on"
	}
	subject := fmt.Sprintf("it is cuda-compat's driver %s, which %s", version, how)
	switch order := container.CompareCompat(version, target); {
	case order == container.Same:
		return effect{}
	case order == container.Older && isLoaded:
		return fault(h, systemDriverMismatch, remove, "%s and older than the host's driver", subject)
	case order == container.Older:
		return note("%s is older than the driver of %s; it is not on the library path, and would give error 803 there", compat, target)
	case order == container.Unknown && isLoaded:
		return warning(verdict.CompatDriver, " is cuda-compat's driver %s, and is on the library path: "+
			"it gives error 803 on hosts with a newer driver, and 804 on GeForce with an older one", version)
	case order == container.Unknown || !isLoaded && !c.toolkitFinds(m):
		return note("%s is not on the library path; there, it would give data-centre GPUs with an older driver CUDA %s", compat, offered)
	}
	worksOver, branches := m.compat.WorksOver(target), text.And(m.compat.Branches)
	branchesExplain := branches != "" && target.CheckDriver() == nil
	switch dropped, supports := container.Dropped(target, offered), m.compat.Supports(target); {
	case !worksOver && !branchesExplain:
		return note("%s does not work with a driver as old as that of %s", compat, target)
	case !worksOver && isLoaded:
		return fault(h, systemDriverMismatch, remove+", or use one of those branches", "%s, and it works over driver branches %s only", subject, branches)
	case !worksOver:
		return note("%s works over driver branches %s only, so the container toolkit leaves it off for %s", compat, branches, target)
	case dropped != nil:
		return fault(h, gencode.NoDevice, remove, "%s, and %v", subject, dropped)
	case supports == container.No:
		// A library that the toolkit turns on stays off under a newer driver. One on the library path would then give error 803.
		geForceFix := "use " + verdict.DriverFor(offered, target)
		if isLoaded {
			geForceFix += " and " + remove
		} else {
			geForceFix += ", or " + remove
		}
		return fault(h, compatNotSupportedOnDevice, geForceFix, "%s, and it does not work on this brand of GPU", subject)
	case supports == container.Maybe:
		return warning(verdict.CompatDriver, " is cuda-compat's driver %s, newer than that of %s: "+
			"once it is loaded, it gives error 804 unless that is a data-centre or professional GPU", version, target)
	default:
		return effect{liftsTo: offered, note: fmt.Sprintf("%s lifts %s to CUDA %s", compat, target, offered)}
	}
}

// toolkitFinds reports whether the container toolkit considers a driver library. That must be the only one in its folder. Apptainer takes none.
func (c *collection) toolkitFinds(m *member) bool {
	isInFolder := func(other *member) bool {
		return other.compat != nil && other.item.Root == m.item.Root && leadsTo("/usr/local/cuda/compat", other.item)
	}
	if !isInFolder(m) || lists.Count(c.members, isInFolder) != 1 {
		return false
	}
	image := m.item.Root.Image
	return image == nil || !image.ForApptainer
}

func isOnLibraryPath(item *walk.Item) bool {
	if item.Root == nil {
		return false
	}
	variable, _ := item.Root.Getenv("LD_LIBRARY_PATH")
	folders := append(strings.Split(variable, ":"), item.Root.LibraryFolders()...)
	return slices.ContainsFunc(folders, func(folder string) bool { return leadsTo(folder, item) })
}

// leadsTo reports whether a path in an item's image leads to the folder that holds the item.
func leadsTo(folder string, item *walk.Item) bool {
	if item.Root == nil || item.InRoot == "" || !path.IsAbs(folder) {
		return false
	}
	resolved, _ := item.Root.Resolve(folder)
	return resolved == path.Dir(item.InRoot)
}
