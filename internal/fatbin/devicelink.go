package fatbin

import (
	"debug/elf"
	"slices"
)

// The output of a device link lies among the whole-program modules and looks
// like them. What tells it apart is the version of the wrapper that points to it.

// appendDeviceLinkPointers searches part of a host file for the wrappers of
// device links, and appends the offset in the file of each one's pointer.
func appendDeviceLinkPointers(pointers []uint64, file, part region) ([]uint64, error) {
	err := search(part, deviceLinkWrapper, func(offset uint64) (uint64, error) {
		if offset+wrapperSize <= uint64(part.size) {
			pointers = append(pointers, uint64(part.start-file.start)+offset+wrapperPointerAt)
		}
		return offset + wrapperSize, nil
	})
	return pointers, err
}

// markDeviceLinked marks the modules that lie at the given offsets of a host file.
func markDeviceLinked(modules []*Module, file region, offsets []uint64) {
	slices.Sort(offsets)
	for _, module := range modules {
		_, module.DeviceLinked = slices.BinarySearch(offsets, uint64(module.content.start-file.start))
	}
}

// followPointers takes the offsets of pointers, and returns the offsets that they point to.
func (f *hostELF) followPointers(pointers []uint64) ([]uint64, error) {
	if len(pointers) == 0 {
		return nil, nil
	}
	slices.Sort(pointers)
	if f.kind == elf.ET_REL {
		return f.followObjectPointers(pointers)
	}
	var targets, unfilled []uint64
	for _, pointer := range pointers {
		value, err := f.read(pointer, 8, "a wrapper")
		if err != nil {
			return nil, err
		}
		if address := le.Uint64(value); address == 0 {
			unfilled = append(unfilled, pointer)
		} else if target, ok := f.offsetOf(address); ok {
			targets = append(targets, target)
		}
	}
	if len(unfilled) == 0 {
		return targets, nil
	}
	// Some linkers, such as lld, put the address in a relocation only.
	table, err := f.data(f.named(".rela.dyn"))
	for b := range records(table, elfRelocationSize) {
		pointer, _ := f.offsetOf(le.Uint64(b))
		if _, wanted := slices.BinarySearch(unfilled, pointer); wanted {
			if target, ok := f.offsetOf(le.Uint64(b[16:])); ok {
				targets = append(targets, target)
			}
		}
	}
	return targets, err
}

func (f *hostELF) followObjectPointers(pointers []uint64) ([]uint64, error) {
	symbols, err := f.symbols(elf.SHT_SYMTAB)
	if err != nil {
		return nil, err
	}
	table, err := f.data(f.named(".rela" + wrapperSection))
	wrappers := f.named(wrapperSection)
	var targets []uint64
	for b := range records(table, elfRelocationSize) {
		_, wanted := slices.BinarySearch(pointers, wrappers.offset+le.Uint64(b))
		index := uint64(elf.R_SYM64(le.Uint64(b[8:])))
		if wanted && index < uint64(len(symbols)) && int(symbols[index].section) < len(f.sections) {
			targets = append(targets, f.sections[symbols[index].section].offset+symbols[index].value+le.Uint64(b[16:]))
		}
	}
	return targets, err
}

// appendDeviceLinks appends the offset of each device link's output that a section of wrappers points to.
func (f *coffFile) appendDeviceLinks(targets []uint64, wrappers coffSection) ([]uint64, error) {
	section, err := f.content(wrappers)
	if err != nil {
		return nil, err
	}
	pointers, err := appendDeviceLinkPointers(nil, f.region, section)
	if err != nil || len(pointers) == 0 {
		return targets, err
	}
	bases, err := f.relocationBases(wrappers)
	if err != nil {
		return nil, err
	}
	for _, pointer := range pointers {
		value, err := f.read(pointer, 8, "a wrapper")
		if err != nil {
			return nil, err
		}
		if base, ok := bases[pointer]; ok {
			targets = append(targets, base+le.Uint64(value))
		} else if target, ok := f.offsetOf(le.Uint64(value) - f.imageBase()); ok {
			targets = append(targets, target)
		}
	}
	return targets, nil
}

// relocationBases maps the offset of each pointer in a section of an object to
// the offset of the symbol that it counts from.
func (f *coffFile) relocationBases(s coffSection) (map[uint64]uint64, error) {
	relocations, err := f.table(s.relocationsAt, s.relocationCount, coffRelocationSize, "the relocations of section "+s.name)
	if err != nil {
		return nil, err
	}
	bases := map[uint64]uint64{}
	for b := range records(relocations, coffRelocationSize) {
		record, err := f.read(f.symbolsAt+uint64(le.Uint32(b[4:]))*f.symbolSize, f.symbolSize, "a symbol")
		if err != nil {
			return nil, err
		}
		if number := f.symbolSection(record); number > 0 && number <= uint64(len(f.sections)) {
			bases[s.offset+uint64(le.Uint32(b))] = f.sections[number-1].offset + uint64(le.Uint32(record[8:]))
		}
	}
	return bases, nil
}
