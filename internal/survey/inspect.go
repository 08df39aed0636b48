package survey

import (
	"context"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/cudalib"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/kernels"
	"github.com/gogpu/gogpu/internal/launch"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/verdict"
	"github.com/gogpu/gogpu/internal/walk"
)

// An Inspection says what a file holds and what it runs on.
type Inspection struct {
	Path, Member string
	Format       fatbin.Format
	OS           gencode.OS

	// Modules counts those with device code; Shares counts the images of empty ones too.
	Modules int
	Shares  []Share

	// Runtime is the CUDA runtime that it starts, or zero.
	Runtime gencode.Version

	// Libraries are the CUDA libraries that it needs.
	Libraries []string

	// Unknown describes the entries that could not be read.
	Unknown []string

	Reach []Reach

	// Kernels is filled on request.
	Kernels []string

	// Launches is nil unless targets were given.
	Launches *launch.Table

	// Err says why the file could not be inspected.
	Err error
}

// Name is what messages call the file.
func (i *Inspection) Name() string { return verdict.Name(i.Path, i.Member) }

// An Overview says on which GPUs a whole folder, archive or image runs.
type Overview struct {
	Name      string
	Files     []*Inspection
	Reach     []Reach
	Packages  []*PackageReach
	Omissions []verdict.Omission
}

// A PackageReach says where the files of one package run, or one file that has no owner. Reach is parallel to the overview's.
type PackageReach struct {
	walk.Package
	Files int
	Reach []Reach

	members []*member
}

// Inspections holds what was found at some paths.
type Inspections struct {
	Files []*Inspection

	// Overviews has one entry for each folder, archive or image.
	Overviews []*Overview
}

// Inspect describes the files at the paths, also after one that cannot be read.
// Given targets, it also tells how each kernel can be launched on them.
func Inspect(ctx context.Context, paths []string, withKernels bool, options walk.Options, targets ...gencode.Target) *Inspections {
	r := &run{Request: Request{Walk: options, Options: judge.Options{Detail: judge.NoHoles}}}
	r.describe = func(file *fatbin.File, result *verdict.Result) (*Inspection, error) {
		inspection, err := describe(file, result, withKernels)
		if err != nil || len(targets) == 0 {
			return inspection, err
		}
		if result, err = judge.File(ctx, file, judge.Subject{}, judge.Options{Targets: targets, Detail: judge.NoHoles}); err != nil {
			return nil, err
		}
		inspection.Launches, err = launch.Read(file, result.Targets, launch.Question{Limits: true})
		return inspection, err
	}
	r.Targets = lists.Map(gencode.Generations(), underFirstDriver)
	all := new(Inspections)
	for _, path := range paths {
		c := r.collect(ctx, path, r.Targets, options.Platform)
		overview := c.overview()
		if len(overview.Files) == 0 {
			overview.Files = []*Inspection{{Path: path, Err: r.noDeviceCode(c)}}
		}
		all.Files = append(all.Files, overview.Files...)
		if !c.Single {
			c.sumUp(overview)
			all.Overviews = append(all.Overviews, overview)
		}
	}
	return all
}

func describe(file *fatbin.File, result *verdict.Result, withKernels bool) (*Inspection, error) {
	i := &Inspection{Path: file.Path, Format: file.Format, OS: file.OS, Modules: result.Modules, Shares: sharesOf(file.Modules),
		Runtime: result.CUDARuntime, Libraries: lists.Filter(file.Needed, cudalib.MayHoldKernels), Reach: reachOfFile(result, platformOf(file))}
	for _, omission := range lists.Filter(result.Omissions, isUnreadPart) {
		i.Unknown = append(i.Unknown, omission.Detail)
	}
	for _, pick := range result.Targets[0].Picks {
		module := file.Modules[pick.Module]
		i.Unknown = append(i.Unknown, module.Unknown...)
		if withKernels {
			names, err := module.Kernels()
			if err != nil {
				return nil, err
			}
			i.Kernels = append(i.Kernels, kernels.Signatures(names)...)
		}
	}
	i.Unknown, i.Kernels = distinct(i.Unknown), distinct(i.Kernels)
	return i, nil
}

func isUnreadPart(omission verdict.Omission) bool {
	return slices.Contains([]verdict.Reason{verdict.ClangOffload, verdict.GPUBitcode, verdict.HostLTO, verdict.UnknownMember}, omission.Reason)
}

// overview lists the members that have device code, and those that were not read.
func (c *collection) overview() *Overview {
	overview := &Overview{Name: c.nameWithPlatform(), Omissions: c.leftOut()}
	for _, m := range c.members {
		switch {
		case m.Err != nil:
			overview.Files = append(overview.Files, &Inspection{Path: m.Path, Member: m.Member, Err: m.Err})
		case m.inspection != nil:
			m.inspection.Member = m.Member
			overview.Files = append(overview.Files, m.inspection)
		case m.IsUnread():
			unread := problem.New("%s could not be inspected", m.Name()).Because("%s", m.Omissions[0].Detail)
			overview.Files = append(overview.Files, &Inspection{Path: m.Path, Member: m.Member, Err: unread})
		case len(m.Omissions) > 0 && m.Omissions[0].Reason != verdict.RuntimeAssumed:
			omission := m.Omissions[0]
			omission.Parts = []string{m.Member}
			overview.Omissions = append(overview.Omissions, omission)
		}
	}
	return overview
}

// sumUp adds how each package runs, and how the whole does.
func (c *collection) sumUp(overview *Overview) {
	withCode := lists.Filter(c.members, func(m *member) bool { return m.inspection != nil })
	if len(withCode) == 0 {
		return
	}
	// A file without device code can still need a driver, for its runtime or for NVRTC.
	members := lists.Filter(c.members, func(m *member) bool { return len(m.Targets) > 0 || m.nvrtc != nil })
	for _, group := range groupByPackage(members) {
		if files := lists.Count(group, func(m *member) bool { return m.inspection != nil }); files > 0 {
			overview.Packages = append(overview.Packages, &PackageReach{Package: group[0].packageOrFile(), Files: files, members: group})
		}
	}
	onX86 := slices.ContainsFunc(withCode, func(m *member) bool { return m.platform.processor == gencode.AMD64 })
	floor, floorName := c.requiredCUDA()
	for _, generation := range gencode.Generations() {
		judged := underFirstDriver(generation)
		if onX86 && judged.NeedsArm() {
			continue
		}
		whole := c.reachOf(members, generation, c.turningPoints(judged, floor))
		if !whole.isWorthListing() {
			continue
		}
		drivers := c.turningPoints(judged, gencode.Version{})
		for _, p := range overview.Packages {
			reach := c.reachOf(p.members, generation, drivers)
			p.Reach = append(p.Reach, reach)
			setsDriver := reach.CUDA == whole.CUDA && reach.Driver == whole.Driver && generation.FirstCUDA.Before(reach.CUDA)
			if setsDriver || !reach.Runs.Loads() {
				whole.LimitedBy = append(whole.LimitedBy, p.Name)
			}
		}
		if len(whole.LimitedBy) == 0 && whole.CUDA == floor && generation.FirstCUDA.Before(floor) {
			whole.LimitedBy = []string{floorName}
		}
		overview.Reach = append(overview.Reach, whole)
	}
}

// A Share is the part of a file that one kind and architecture takes up.
type Share struct {
	// Image has only its Kind and Arch.
	Image gencode.Image

	Count int

	// Bytes is the size in the file.
	Bytes, UnpackedBytes int64

	// ISA is the newest version, for PTX.
	ISA gencode.Version

	Compressions []gencode.Compression
}

// sharesOf sums up the images of modules by kind and architecture, lowest first.
// It reads headers only.
func sharesOf(modules []*fatbin.Module) []Share {
	var shares []Share
	for _, m := range modules {
		for _, entry := range m.Entries {
			image := gencode.Image{Kind: entry.Kind, Arch: entry.Arch}
			i, found := slices.BinarySearchFunc(shares, image, func(s Share, image gencode.Image) int { return judge.CompareImages(s.Image, image) })
			if !found {
				shares = slices.Insert(shares, i, Share{Image: image})
			}
			shares[i].add(entry)
		}
	}
	return shares
}

func (s *Share) add(entry fatbin.Entry) {
	s.Count++
	s.Bytes += entry.Size
	s.UnpackedBytes += entry.UnpackedSize
	s.ISA = slices.MaxFunc([]gencode.Version{s.ISA, entry.ISA}, gencode.Version.Compare)
	if entry.Compression != gencode.Uncompressed && !slices.Contains(s.Compressions, entry.Compression) {
		s.Compressions = append(s.Compressions, entry.Compression)
	}
}
