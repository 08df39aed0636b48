package rewrite

import (
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gogpu/gogpu/internal/fatbin"
)

// No address changes in a rewritten file, but those of modules and of a few tables.
// So its code, its debug information and its separate debug files stay right.
//
// The modules of a section that can move are packed into one run. The run stays in
// the section if it fits. Otherwise it goes into a new segment, the tail, behind
// all the others. Either way gaps are left. A gap is cut out of the file by splitting
// its segment in two, whose halves keep their addresses:
//
//	before  | .rodata  .nv_fatbin ................  .eh_frame |   one segment
//	after   | .rodata  .nv_fatbin |                | .eh_frame |   two, side by side in the file
//
// strip and patchelf lay a file out again from its sections, and lose what is in
// none. So each run has a section, and so has each group of pinned modules. cuobjdump
// reads only the first section of a name, so the old section goes to the modules that can move.

// A run is modules that lie one behind another.
type run struct {
	section int
	address int64
	modules []*module
	size    int64
}

// A layout is the work on one output. Its offsets are those of the input, until [layout.finish].
type layout struct {
	*linkedFile
	contents map[*module]Content

	// splits allows gaps to be cut from the middle of a segment.
	splits bool

	// staying are the runs within their old sections, and leaving are those for the tail.
	staying, leaving []run

	// cuts are the ranges that are taken out of the file.
	cuts []Span

	newSections []section
	newSegments []segment
	edits       []edit

	// isReused marks the old sections that a run has taken over.
	isReused map[int]bool

	// moved has the new address and section of each module.
	moved map[*module]location
}

type location struct {
	address int64
	section int
}

// Replace implements [Container].
func (f *linkedFile) Replace(modules map[int]Content) (Content, error) {
	contents := map[*module]Content{}
	for i, content := range modules {
		if f.modules[i].pinned != "" {
			return nil, fmt.Errorf("module %d cannot change: %s", i+1, f.modules[i].pinned)
		}
		contents[f.modules[i]] = content
	}
	// Another segment can cost more than a small gap saves, and some files have no room to list one.
	whole, wholeErr := f.layOut(contents, false)
	split, splitErr := f.layOut(contents, true)
	if splitErr == nil && (wholeErr != nil || split.Size() < whole.Size()) {
		return split, nil
	}
	return whole, wholeErr
}

func (f *linkedFile) layOut(contents map[*module]Content, splits bool) (Content, error) {
	l := &layout{linkedFile: f, contents: contents, splits: splits, newSections: slices.Clone(f.sections),
		isReused: map[int]bool{}, moved: map[*module]location{}}
	changed := map[int]bool{}
	for m := range contents {
		changed[m.section] = true
	}
	for _, index := range slices.Sorted(maps.Keys(changed)) {
		l.arrange(index)
	}
	l.cutGaps(changed)
	return l.finish()
}

func (l *layout) contentOf(m *module) Content {
	content := l.contents[m]
	if content == nil {
		content = m.stored.Of(l.input)
	}
	if padding := alignUp(content.Size(), fatbin.Alignment) - content.Size(); padding > 0 && m.pinned == "" {
		return Join(content, zeros(padding))
	}
	return content
}

// arrange makes the runs of one section. Pinned modules divide it into rooms.
func (l *layout) arrange(index int) {
	whole := l.sections[index].addresses()
	var pinned []run
	rooms, inRoom, all := []Span{whole}, []run{{section: index}}, run{section: index}
	for _, m := range l.placed {
		switch last := len(rooms) - 1; {
		case m.section != index:
		case m.pinned != "":
			pinned = append(pinned, run{index, m.addresses.Start, []*module{m}, m.addresses.size()})
			rooms[last].End = m.addresses.Start
			rooms, inRoom = append(rooms, Span{m.addresses.End, whole.End}), append(inRoom, run{section: index})
		default:
			own := run{modules: []*module{m}, size: l.contentOf(m).Size()}
			all, inRoom[last] = all.with(own), inRoom[last].with(own)
		}
	}
	// One run of all the modules is best. If no room holds that, the modules of each room may still fit there.
	if at := slices.IndexFunc(rooms, all.fits); at >= 0 {
		clear(inRoom)
		inRoom[at] = all
	} else if !slices.EqualFunc(inRoom, rooms, run.fits) {
		clear(inRoom)
		l.leaving = append(l.leaving, all)
	}
	for i, r := range inRoom {
		// A run goes right beside a pinned module, so that the two can share a section.
		if r.address = alignUp(rooms[i].Start, fatbin.Alignment); i == 0 && len(pinned) > 0 {
			r.address = (rooms[i].End - r.size) &^ (fatbin.Alignment - 1)
		}
		if r.size > 0 {
			l.stay(r)
		}
		if i < len(pinned) {
			l.stay(pinned[i])
		}
	}
}

func (r run) with(next run) run {
	r.modules, r.size = append(r.modules, next.modules...), r.size+next.size
	return r
}

func (r run) fits(room Span) bool {
	return r.size == 0 || alignUp(room.Start, fatbin.Alignment)+r.size <= room.End
}

// stay adds a run, or joins it to the last one if it follows that at once.
func (l *layout) stay(r run) {
	if last := len(l.staying) - 1; last >= 0 && l.staying[last].section == r.section && l.staying[last].address+l.staying[last].size == r.address {
		l.staying[last] = l.staying[last].with(r)
	} else {
		l.staying = append(l.staying, r)
	}
}

func (l *layout) storedOf(r run) Span {
	return Span{0, r.size}.shifted(l.sections[r.section].offsetOf(r.address))
}

// cutGaps makes the new loaded segments, without the gaps that the changed sections have left.
func (l *layout) cutGaps(changed map[int]bool) {
	used := []Span{{0, headerSize}, l.segmentTable(), l.sectionTable()}
	var freed []Span
	for i, s := range l.sections {
		if changed[i] {
			freed = append(freed, s.stored())
		} else {
			used = append(used, s.stored())
		}
	}
	for _, p := range l.segments {
		if !p.isLoaded() {
			used = append(used, p.stored())
		}
	}
	for _, r := range l.staying {
		used = append(used, l.storedOf(r))
	}
	slices.SortFunc(used, compareSpans)
	for _, p := range l.segments {
		rest, hasGaps := p, false
		for _, gap := range gapsIn(p.stored(), used) {
			if p.isLoaded() && slices.ContainsFunc(freed, gap.overlaps) {
				rest, hasGaps = l.cutGap(rest, gap), true
			}
		}
		if !hasGaps {
			l.newSegments = append(l.newSegments, p)
		} else {
			l.addPart(rest)
		}
	}
}

// addPart adds a part of a segment, unless it is empty. Some linkers put constants
// into the segment of the code, and a part with constants alone need not be executable.
func (l *layout) addPart(p segment) {
	isItsCode := func(s section) bool { return s.is(elf.SHF_EXECINSTR) && s.stored().overlaps(p.stored()) }
	if !slices.ContainsFunc(l.sections, isItsCode) && elf.ProgFlag(p.Flags) == elf.PF_R|elf.PF_X {
		p.Flags = uint32(elf.PF_R)
	}
	if p.Memsz > 0 {
		l.newSegments = append(l.newSegments, p)
	}
}

// gapsIn returns the parts of a range that none of some sorted ones covers.
func gapsIn(whole Span, used []Span) (gaps []Span) {
	next := whole.Start
	for _, s := range used {
		if s.overlaps(whole) {
			gaps, next = append(gaps, Span{next, s.Start}), max(next, s.End)
		}
	}
	return slices.DeleteFunc(append(gaps, Span{next, whole.End}), func(gap Span) bool { return gap.size() <= 0 })
}

// cutGap empties a gap. If that splits the segment, it adds the first half. It returns what is left.
func (l *layout) cutGap(p segment, gap Span) segment {
	before, after := p, p
	before.Filesz = uint64(gap.Start) - p.Off
	before.Memsz = before.Filesz
	skipped := uint64(gap.End) - p.Off
	after.Off, after.Vaddr, after.Paddr = p.Off+skipped, p.Vaddr+skipped, p.Paddr+skipped
	after.Filesz, after.Memsz = p.Filesz-skipped, p.Memsz-skipped

	// Only whole pages can go, and that also keeps the halves from sharing a page.
	cut := gap.size() / l.page * l.page
	isAtEdge := before.Memsz == 0 || after.Memsz == 0
	leavesOnlyBSS := after.Filesz == 0 && after.Memsz > 0
	isWorthSplitting := l.splits && cut > 0
	if isCut := isAtEdge || isWorthSplitting; !isCut || leavesOnlyBSS {
		l.edits = append(l.edits, edit{gap, zeros(gap.size())})
		return p
	}
	l.edits = append(l.edits, edit{gap, zeros(gap.size() - cut)})
	l.cuts = append(l.cuts, Span{gap.Start, gap.Start + cut})
	l.addPart(before)
	return after
}

// afterCuts returns where an offset of the input comes to lie.
func (l *layout) afterCuts(offset int64) int64 {
	moved := offset
	for _, cut := range l.cuts {
		moved -= min(max(offset-cut.Start, 0), cut.size())
	}
	return moved
}

// describe gives a run its section, and returns its content.
func (l *layout) describe(r run, offset int64) Content {
	s, index := l.sections[r.section], r.section
	if s.Addr != uint64(r.address) {
		s.Addralign = min(s.Addralign, fatbin.Alignment, uint64(r.address&-r.address))
	}
	s.Addr, s.Off, s.Size = uint64(r.address), uint64(offset), uint64(r.size)
	if canMove := slices.ContainsFunc(r.modules, func(m *module) bool { return m.pinned == "" }); canMove && !l.isReused[index] {
		l.newSections[index], l.isReused[index] = s, true
	} else {
		index, l.newSections = len(l.newSections), append(l.newSections, s)
	}
	var parts []Content
	for _, m := range r.modules {
		l.moved[m], parts = location{r.address, index}, append(parts, l.contentOf(m))
		if m.pinned == "" {
			for _, pointer := range m.pointers {
				l.edits = append(l.edits, overwrite(pointer, encode(r.address)))
			}
		}
		r.address += parts[len(parts)-1].Size()
	}
	return Join(parts...)
}

// finish gives every part its offset in the output, and writes the tables.
func (l *layout) finish() (Content, error) {
	evicted, err := l.makeRoomForSegments()
	if err != nil {
		return nil, err
	}
	for i, s := range l.newSections {
		l.newSections[i].Off = uint64(l.afterCuts(int64(s.Off)))
	}
	for i, p := range l.newSegments {
		p.Off = uint64(l.afterCuts(int64(p.Off)))
		if p.isLoaded() && p.Align > 0 && (p.Vaddr-p.Off)%p.Align != 0 {
			// A cut keeps a segment aligned to a page only. Older linkers ask for 2 MB, which no section needs.
			p.Align = uint64(l.page)
		}
		l.newSegments[i] = p
	}
	for _, r := range l.staying {
		stored := l.storedOf(r)
		content := l.describe(r, l.afterCuts(stored.Start))
		l.edits = append(l.edits, edit{stored, content})
	}
	added := l.addTail(evicted)
	if len(l.newSections) >= int(elf.SHN_LORESERVE) {
		return nil, errors.New("it has too many sections")
	}
	if err := l.moveSymbols(); err != nil {
		return nil, err
	}
	l.writeTables(l.afterCuts(l.end) + added)
	return apply(l.input, l.edits)
}

// addTail adds the last segment if anything needs it, and returns by how much that lengthens the file.
func (l *layout) addTail(evicted []int) int64 {
	if len(evicted)+len(l.leaving) == 0 {
		return 0
	}
	var at, top int64
	for _, p := range l.segments {
		if p.isLoaded() {
			at, top = max(at, p.stored().End), max(top, int64(p.Vaddr+p.Memsz))
		}
	}
	start := l.afterCuts(at)
	toAddress := alignUp(top, l.page) - start/l.page*l.page
	content, first := zeros(0), int64(0)
	// next pads the content, and returns the offset of what is joined to it next.
	next := func(alignment int64) int64 {
		offset := alignUp(start+content.Size(), max(alignment, fatbin.Alignment))
		if content.Size() == 0 {
			first = offset
		}
		content = Join(content, zeros(offset-start-content.Size()))
		return offset
	}
	flags := elf.PF_R
	for _, index := range evicted {
		offset := next(int64(l.sections[index].Addralign))
		l.moveTable(index, offset, offset+toAddress)
		content = Join(content, l.sections[index].stored().Of(l.input))
	}
	for _, r := range l.leaving {
		offset := next(fatbin.Alignment)
		r.address = offset + toAddress
		content = Join(content, l.describe(r, offset))
		if l.sections[r.section].is(elf.SHF_WRITE) {
			flags |= elf.PF_W
		}
	}
	size, address := uint64(start+content.Size()-first), uint64(first+toAddress)
	tail := segment{elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(flags), Off: uint64(first), Vaddr: address, Paddr: address,
		Filesz: size, Memsz: size, Align: uint64(l.page)}}
	behindLoaded := 0
	for i, p := range l.newSegments {
		if p.isLoaded() {
			behindLoaded = i + 1
		}
	}
	l.newSegments = slices.Insert(l.newSegments, behindLoaded, tail)
	return l.insert(at, content)
}

// insert puts content before the sections that are not loaded, and returns how far they have moved.
func (l *layout) insert(at int64, content Content) int64 {
	follows := func(s section) bool { return !s.is(elf.SHF_ALLOC) && int64(s.Off) >= at }
	size := content.Size()
	for _, s := range l.sections {
		if follows(s) {
			size = alignUp(size, max(1, int64(s.Addralign)))
		}
	}
	for i, s := range l.sections {
		if follows(s) {
			l.newSections[i].Off += uint64(size)
		}
	}
	l.edits = append(l.edits, edit{Span{at, at}, Join(content, zeros(size-content.Size()))})
	return size
}
