package survey

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/container"
	"github.com/gogpu/gogpu/internal/cudalib"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/launch"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/verdict"
	"github.com/gogpu/gogpu/internal/walk"
)

// A collection is all that was found at one path. A single file is a collection of one.
type collection struct {
	*walk.Listing
	path, platform string
	options        judge.Options
	members        []*member

	// followed are the libraries that the members need from elsewhere.
	followed []*member

	// names holds the names by which other files may need the members.
	names map[string]bool

	// codeOf has an entry for each installed package with device code.
	codeOf map[packageKey]*packageCode

	machines map[gencode.Target]platform

	// usesCDI is a copy of [Request.UsesCDI].
	usesCDI bool

	// lifts remembers the answers of [collection.lift].
	lifts map[lift]gencode.Version

	// notes are those about the whole.
	notes []string
}

// A member is a binary of a collection, something there that could not be read, or an image itself.
type member struct {
	item *walk.Item

	// alone are the verdicts on the file by itself. Result has those too, until
	// [run.settle] gives it the ones that hold where the file lies.
	*verdict.Result
	alone []verdict.Verdict

	// format is empty for what could not be read.
	format   fatbin.Format
	platform platform
	owner    judge.Owner

	// launches is filled on request.
	launches *launch.Table

	// links is nil unless the file needs libraries.
	links *dependent

	// lacks names the CUDA libraries that the file needs and its container image does not have.
	lacks []string

	// offPath names those that the image has where the dynamic linker does not look.
	offPath []string

	// compat is nil unless it is a driver library.
	compat *container.Compat

	// isImage marks the member that stands for what an image asks of its host.
	isImage bool

	// compiler is the release of an NVRTC or nvJitLink library. takesPTX marks a
	// file that can get only PTX from NVRTC, and nvrtc is the one that it must be using.
	compiler gencode.Version
	takesPTX bool
	nvrtc    *member

	// family is nil if no other member could stand in for it.
	family *family

	// twins are its builds for other platforms. They are sought only if some target needs one.
	twins []*member

	inspection *Inspection
}

func (m *member) name() string { return baseName(m.Path, m.Member) }

// aloneOn returns the verdict on the file by itself. It has no status if there is none.
func (m *member) aloneOn(target gencode.Target) verdict.Verdict {
	v, _ := lists.Find(m.alone, func(v verdict.Verdict) bool { return v.Declared == target })
	return v
}

// outsider returns a member for a result that the walk did not give.
func outsider(result *verdict.Result) *member {
	return &member{item: &walk.Item{}, Result: result, alone: result.Targets}
}

// collectPlatforms judges a path. An image for several processors is judged for each that a target has.
func (r *run) collectPlatforms(ctx context.Context, path string) []*collection {
	const arm = "linux/arm64"
	onArm := lists.Filter(r.Targets, gencode.Target.NeedsArm)
	others := lists.Filter(r.Targets, func(target gencode.Target) bool { return !target.NeedsArm() })
	if r.Walk.Platform == "" && len(onArm) > 0 && len(others) == 0 {
		return []*collection{r.collect(ctx, path, r.Targets, arm)}
	}
	all := r.collect(ctx, path, r.Targets, r.Walk.Platform)
	hasArm := func(root *walk.Root) bool {
		return root.Image != nil && slices.ContainsFunc(root.Image.OtherPlatforms, func(platform string) bool { return strings.HasPrefix(platform, arm) })
	}
	if r.Walk.Platform != "" || len(onArm) == 0 || !slices.ContainsFunc(all.Roots, hasArm) {
		return []*collection{all}
	}
	return []*collection{r.collect(ctx, path, others, ""), r.collect(ctx, path, onArm, arm)}
}

// collect walks a path, and has each binary judged alone.
func (r *run) collect(ctx context.Context, path string, targets []gencode.Target, platform string) *collection {
	c := &collection{path: path, platform: platform, options: r.Options, usesCDI: r.UsesCDI,
		names: map[string]bool{}, lifts: map[lift]gencode.Version{}}
	c.options.Targets, c.machines = targets, machinesOf(targets, r.Policy)
	options := r.Walk
	options.Platform = platform

	var mutex sync.Mutex
	visited := map[*walk.Item]*member{}
	c.Listing = walk.Path(ctx, path, options, func(item *walk.Item, file *fatbin.File, content *io.SectionReader) {
		m := r.visit(ctx, item, file, content, c.options)
		mutex.Lock()
		defer mutex.Unlock()
		visited[item] = m
	})
	for _, root := range c.Roots {
		if root.Image != nil {
			c.members = append(c.members, c.imageMember(root))
		}
	}
	for _, item := range c.Items {
		m := visited[item]
		if m == nil {
			m = &member{item: item, Result: &verdict.Result{Path: path, Err: item.Err}}
		}
		c.add(m)
	}
	c.findLacks()
	for _, m := range c.members {
		if !r.Follow {
			c.omitLibraries(m)
		}
		m.nvrtc = c.nvrtcOf(m)
	}
	c.findFamilies()
	c.findRanges()
	return c
}

func (r *run) visit(ctx context.Context, item *walk.Item, file *fatbin.File, content *io.SectionReader, options judge.Options) *member {
	subject := judge.Subject{Installed: item.Installed}
	m := &member{item: item, format: file.Format, platform: platformOf(file),
		owner: subject.OwnerOf(file, nil), links: newDependent(file, nil)}
	isDriver := file.Member != "" && file.Format == fatbin.SharedLibrary && strings.HasPrefix(baseName(file.Path, file.Member), "libcuda.so")
	switch known := r.Judged[item.Member]; {
	case isDriver:
		// A driver library loads its own kernels, so the host's driver has no say in them. See compatEffect for what can go wrong.
		m.Result, m.compat = &verdict.Result{Path: file.Path, Member: file.Member}, new(container.ReadCompat(content))
	case known != nil:
		m.Result = new(*known)
		m.Omissions = slices.Clone(known.Omissions) // the survey adds its own
	default:
		m.Result = judgeFile(ctx, file, subject, options)
	}
	if m.Err == nil && file.Member != "" {
		m.Err = m.readCompilers(file, content)
	}
	if m.Err == nil && m.Modules > 0 && r.Visit != nil {
		r.Visit(file, content, m.Result)
	}
	if m.Err == nil && m.Modules > 0 && r.Launch != (launch.Question{}) {
		m.launches, m.Err = launch.Read(file, m.Targets, r.Launch)
	}
	if m.Err == nil && m.Modules > 0 && r.describe != nil {
		m.inspection, m.Err = r.describe(file, m.Result)
	}
	return m
}

// add completes a member with what the walk has learnt of it since the visit.
func (c *collection) add(m *member) {
	c.members = append(c.members, m)
	// A later layer or a hard link may have renamed it.
	m.Member = m.item.Member
	if m.Modules > 0 && isTestData(m.item, m.format) {
		m.Result, m.inspection = &verdict.Result{Path: m.Path, Member: m.Member}, nil
		m.Omit(verdict.Omission{Reason: verdict.TestData, Detail: "it is data for a package's own tests"})
	}
	m.alone = m.Targets
	if version, isDriver := container.CompatDriver(m.Member, m.item.Root != nil); isDriver && m.format != "" {
		m.compat = cmp.Or(m.compat, new(container.Compat))
		m.compat.Version = version
	} else {
		m.compat = nil
	}
	if m.item.Skipped != "" {
		m.Omit(skipOmission(m.item))
	}
	if m.Supplier != "" && m.item.Package != nil {
		m.Supplier = m.item.Package.Name
	}
	if m.format == "" {
		return
	}
	if m.Modules == 0 && !c.Single {
		dropUnusedRuntime(m.Result)
	}
	isShipped := m.item.Installed || m.item.Root != nil
	if isShipped && !c.Single && m.format != fatbin.Program && m.format != fatbin.SharedLibrary {
		// Compilers ship bitcode and objects as their own input. No driver loads those.
		for i := range m.Omissions {
			m.Omissions[i].Blocks = m.item.Skipped == walk.NoReader
		}
	}
	for _, name := range namesOfLibrary(m.name()) {
		c.names[name] = true
	}
}

// omitLibraries names the CUDA libraries that a member needs from elsewhere.
func (c *collection) omitLibraries(m *member) {
	var libraries []string
	switch {
	case m.Modules > 0:
		libraries = c.missingLibraries(m, cudalib.MayHoldKernels)
	case c.Single && m.Err == nil:
		libraries = c.missingLibraries(m, isCUDALibrary)
	}
	if len(libraries) > 0 {
		m.Omit(verdict.Omission{Reason: verdict.Libraries, Parts: libraries, Detail: "the CUDA libraries that it needs were not judged", Fix: "add --follow"})
	}
}

// missingLibraries names the libraries of some kind that a member needs, and that are not members themselves.
func (c *collection) missingLibraries(m *member, isWanted func(string) bool) []string {
	if m.links == nil {
		return nil
	}
	return lists.Filter(m.links.needed, func(name string) bool { return !c.names[name] && isWanted(name) && !slices.Contains(m.lacks, name) })
}

// settleAll returns the members that bear on the answer, with those that could not be read last.
func (r *run) settleAll(c *collection) []*member {
	var read, unread []*member
	for _, m := range c.members {
		switch r.settle(c, m); {
		case m.Err != nil:
			unread = append(unread, m)
		case c.Single || isWorthTelling(m.Result):
			read = append(read, m)
		}
	}
	c.noteAssumptions()
	return append(read, unread...)
}

func isWorthTelling(r *verdict.Result) bool {
	return r.Modules > 0 || len(r.Targets) > 0 || len(r.Warnings) > 0 || r.Runtime != nil ||
		slices.ContainsFunc(r.Omissions, func(o verdict.Omission) bool { return o.Reason != verdict.RuntimeAssumed })
}

// noteAssumptions says what the verdicts on the members take for granted.
func (c *collection) noteAssumptions() {
	var outside, trusted []string
	isTrusted := func(v verdict.Verdict) bool { return v.Excuse == verdict.ByDesign || v.Excuse == verdict.ByPackage }
	hasWindows := slices.ContainsFunc(c.options.Targets, func(target gencode.Target) bool { return target.OS == gencode.Windows && !target.Local })
	for _, m := range c.members {
		if m.item.Outside != "" && m.Modules > 0 {
			outside = append(outside, m.Member)
		}
		if m.owner == judge.Package && slices.ContainsFunc(m.Targets, isTrusted) {
			trusted = append(trusted, m.name())
		}
		if m.Modules > 0 && m.platform.os == gencode.Linux && hasWindows {
			c.note("Linux files on a Windows target are taken to run under WSL")
		}
	}
	if len(outside) > 0 {
		c.note(fmt.Sprintf("links lead outside %s, so this machine's files were judged for %s", c.path, someOf(outside)))
	}
	if len(trusted) > 0 {
		c.note(someOf(trusted) + ": some modules are for other GPUs only, and an installed package is trusted to leave those alone")
	}
}

func (c *collection) note(note string) {
	if note != "" && !slices.Contains(c.notes, note) {
		c.notes = append(c.notes, note)
	}
}

// someOf lists the first few of some names.
func someOf(names []string) string {
	const shown = 2
	if len(names) > shown+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
