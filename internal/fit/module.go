package fit

import (
	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/rewrite"
	"github.com/gogpu/gogpu/internal/verdict"
)

// addedIdentifier marks the entries that gogpu has added, in the place of a source file's name.
const addedIdentifier = "gogpu-fit"

// An inventory of one file's modules holds all that the plan is made from.
type inventory struct {
	Jobs
	owner judge.Owner

	// targets have what the file decides filled in, such as the name of Thor.
	targets []gencode.Target

	// runtime is the release of the CUDA runtime that the file starts, or zero.
	runtime gencode.Version

	// modules are those that the container holds, in its order.
	modules []*module
}

// A module is a fatbin that the host code registers, or one of a .fatbin file.
type module struct {
	*fatbin.Module

	// index is its place in the container, and inFile that among all the modules of its file.
	index, inFile int

	// entries are those that it was read with, and made are the new ones that it may gain.
	entries, made []entry

	// hasCode is false for a module that no verdict depends on.
	hasCode bool

	// left says why the module must stay as it is, or is empty.
	left string
}

// An entry is an image of a module as it was read, or one that has been made for it.
type entry struct {
	fatbin.Entry
	fatbin.Label

	// index is that among the module's entries. recipe is nil, unless the entry is new.
	index  int
	recipe *recipe
}

func (e entry) isAdded() bool { return e.Identifier == addedIdentifier }

// readable returns the images as they would be if old drivers could unpack them.
func readable(entries []entry) []gencode.Image {
	images := make([]gencode.Image, len(entries))
	for i, e := range entries {
		if images[i] = e.Image; e.Compression == gencode.Zstd && !e.Opaque() {
			images[i].Compression = gencode.LZ4
		}
	}
	return images
}

// selectFrom applies the driver's rule as if every driver read zstd. Compression decides whether an image loads, and never which is picked.
func selectFrom(entries []entry, target gencode.Target) gencode.Selection {
	return gencode.Select(readable(entries), target)
}

func isRegistered(m *fatbin.Module) bool { return !m.Embedded }

// openContainer numbers the modules as an inventory does. The error says why the file cannot be rewritten.
func openContainer(file *fatbin.File, content rewrite.Content) (rewrite.Container, error) {
	var places []rewrite.Span
	for _, m := range lists.Filter(file.Modules, isRegistered) {
		places = append(places, rewrite.Span{Start: m.Offset, End: m.Offset + m.Size()})
	}
	if file.Format == fatbin.Fatbin {
		return rewrite.OpenFatbins(content, places), nil
	}
	return rewrite.OpenELF(content, places)
}

func takeInventory(file *fatbin.File, container rewrite.Container, before *verdict.Result, owner judge.Owner, jobs Jobs) (*inventory, error) {
	v := &inventory{Jobs: jobs, owner: owner, runtime: before.CUDARuntime}
	isJudged := map[int]bool{}
	for _, judged := range before.Targets {
		v.targets = append(v.targets, judged.Target)
		for _, pick := range judged.Picks {
			isJudged[pick.Module] = true
		}
	}
	for i, read := range file.Modules {
		if !isRegistered(read) {
			continue
		}
		m := &module{Module: read, index: len(v.modules), inFile: i, hasCode: isJudged[i], left: container.Pinned(len(v.modules))}
		if len(m.Unknown) > 0 || m.HasRelocatablePTX || m.HasTileIR {
			m.left = "it has entries that gogpu does not read"
		}
		for index, e := range m.Entries {
			label, err := m.Label(index)
			if err != nil {
				return nil, err
			}
			m.entries = append(m.entries, entry{Entry: e, Label: label, index: index})
		}
		v.modules = append(v.modules, m)
	}
	return v, v.leaveUnlinked(file)
}
