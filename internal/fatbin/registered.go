package fatbin

import (
	"bytes"
	"debug/elf"
	"slices"

	"github.com/gogpu/gogpu/internal/fatbin/x86"
)

// Host code registers each kernel as
//
//	__cudaRegisterFunction(module, stub, name, name, -1, 0, 0, 0, 0, 0)
//
// A stripped file with a static runtime does not name that function, so the call is known by its arguments.

// findRegistrations notes the address of each name that a piece of code registers.
func (r *callReader) findRegistrations(code []byte, address uint64) {
	const noThreadLimit = "\x41\xb8\xff\xff\xff\xff" // mov $-1,%r8d
	for offset := 0; ; offset += len(noThreadLimit) {
		i := bytes.Index(code[offset:], []byte(noThreadLimit))
		if i < 0 {
			return
		}
		offset += i
		for call := range x86.Calls(code[offset:min(len(code), offset+x86.LookBehind)], address+uint64(offset), func(uint64) bool { return true }) {
			a := x86.Arguments(code, address, call.Address)
			if namesKernel := a[2].Known && a[2] == a[3]; namesKernel && a[4].Is(1<<32-1) && a[5].Is(0) {
				r.kernelNames = append(r.kernelNames, a[2].Number)
				break
			}
		}
	}
}

// registeredKernels returns the sorted names that findRegistrations has seen.
func (r *callReader) registeredKernels() []string {
	const longestName = 64 << 10
	slices.Sort(r.kernelNames)
	var names []string
	for _, s := range r.sections {
		from, _ := slices.BinarySearch(r.kernelNames, s.address)
		to, _ := slices.BinarySearch(r.kernelNames, s.address+s.size)
		if from >= to || s.flags&elf.SHF_ALLOC == 0 || !r.stores(s) {
			continue
		}
		first, end := r.kernelNames[from], min(s.address+s.size, r.kernelNames[to-1]+longestName)
		data := r.read(s.offset+first-s.address, end-first, "section "+s.name)
		for _, address := range r.kernelNames[from:to] {
			rest := data[min(address-first, uint64(len(data))):]
			if name, _, isWhole := bytes.Cut(rest[:min(len(rest), longestName)], []byte{0}); isWhole && len(name) > 0 {
				names = append(names, string(name))
			}
		}
	}
	return sortedSet(names)
}
