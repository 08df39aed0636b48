package fit

import (
	"bufio"
	"debug/elf"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/manifest"
	"github.com/gogpu/gogpu/internal/rewrite"
)

// A program from gogpu build holds a manifest of its linked kernels, by which cuda.Check
// answers. Left as it was, that would refuse a GPU that has been cured, and pass one whose
// code is gone. It is a string constant, so it is rewritten in its place and at its length.

// restateManifest makes a candidate's manifest true, if it has one.
func (f *fitting) restateManifest(c *candidate) error {
	old, place, err := findManifest(c.content)
	if err != nil || place == (rewrite.Span{}) {
		return err
	}
	m := f.inventory.restate(old, c.choices)
	if slices.ContainsFunc(c.choices, func(c choice) bool { return len(c.dropped) > 0 }) {
		m.BuiltFor = manifest.Describe(f.Targets)
	}
	var line string
	line, c.isManifestCut = lineWithin(m, int(place.End-place.Start))
	head, tail := rewrite.Span{End: place.Start}, rewrite.Span{Start: place.End, End: c.content.Size()}
	c.content = rewrite.Join(head.Of(c.content), rewrite.Bytes([]byte(line)), tail.Of(c.content))
	return nil
}

// lineWithin returns a manifest of an exact size. If it is too long, its description and then its
// last modules are left out. cuda.Check then knows less, which never makes it refuse a GPU.
func lineWithin(m manifest.Manifest, size int) (line string, isCut bool) {
	if len(m.String()) > size {
		m.BuiltFor = ""
	}
	for len(m.String()) > size && len(m.Modules) > 0 {
		m.Modules, isCut = m.Modules[:len(m.Modules)-1], true
	}
	return m.Padded(size), isCut
}

// findManifest returns an empty place if there is none. It is known by its content, since
// the program may be stripped. The manifests of generated functions name no runtime.
func findManifest(content rewrite.Content) (m manifest.Manifest, place rewrite.Span, err error) {
	file, err := elf.NewFile(content)
	if err != nil || file.Section(".go.buildinfo") == nil || file.Section(".rodata") == nil {
		return m, place, nil //nolint:nilerr // a .fatbin file is no ELF file
	}
	constants := file.Section(".rodata")
	at, end := int64(constants.Offset), int64(constants.Offset+constants.FileSize)
	reader := bufio.NewReaderSize(rewrite.Span{Start: at, End: end}.Of(content), 64<<10)
	for {
		passed, err := reader.ReadSlice(manifest.Start[0])
		if at += int64(len(passed)); errors.Is(err, io.EOF) {
			return m, place, nil
		} else if errors.Is(err, bufio.ErrBufferFull) {
			continue
		} else if err != nil {
			return m, place, err
		}
		if next, _ := reader.Peek(len(manifest.Start) - 1); string(next) != manifest.Start[1:] {
			continue
		}
		const longest = 1 << 20
		decoder := json.NewDecoder(rewrite.Span{Start: at - 1, End: min(end, at+longest)}.Of(content))
		// A later release's manifest is left whole, and so is the program's own JSON.
		decoder.DisallowUnknownFields()
		var found manifest.Manifest
		if decoder.Decode(&found) == nil && found.Runtime != "" && len(found.Modules) > 0 {
			return found, rewrite.Span{Start: at - 1, End: at - 1 + decoder.InputOffset()}, nil
		}
	}
}

// restate returns a manifest with the choices made. Each of its lists stands for all the modules that had those images.
func (v *inventory) restate(old manifest.Manifest, choices []choice) manifest.Manifest {
	restated := old
	restated.Modules = nil
	for _, listed := range old.Images() {
		isLike := func(e entry, image gencode.Image) bool { return e.Kind == image.Kind && e.Arch == image.Arch }
		modules := lists.Filter(v.modules, func(m *module) bool { return !m.isInput() && slices.EqualFunc(m.entries, listed, isLike) })
		if len(modules) == 0 {
			restated.Add(listed)
		}
		// Modules without code are left out. They gain no SASS and may lose every image, so cuda.Check would refuse a good GPU for them.
		for _, m := range lists.Filter(modules, func(m *module) bool { return m.hasCode }) {
			images := listed
			if i := slices.IndexFunc(choices, func(c choice) bool { return c.module == m }); i >= 0 {
				images = choices[i].images(listed)
			}
			if len(images) > 0 {
				restated.Add(images)
			}
		}
	}
	return restated
}

// images describes what the module is to hold. listed describes its old entries, with the releases that their headers lack.
func (c choice) images(listed []gencode.Image) (images []gencode.Image) {
	for _, e := range c.kept {
		image := e.Image
		if e.recipe == nil {
			image = listed[e.index]
		}
		if holds(c.repacked, e) {
			image.Compression = gencode.LZ4
		}
		images = append(images, image)
	}
	return images
}
