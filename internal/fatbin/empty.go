package fatbin

import (
	"hash/maphash"
	"slices"
	"sync"

	"github.com/gogpu/gogpu/gencode"
)

// An image without code unpacks to less than 3 kB, or 6 kB with -G, and long
// paths add to that. Only debug information for types can make it much larger.
const (
	maxEmptySize      = 16 << 10
	maxEmptyDebugSize = 1 << 20
)

// Empty reports whether the module is known to define no kernel, device
// function or variable for any architecture. It reads small payloads only.
func (m *Module) Empty() (bool, error) {
	m.emptyOnce.Do(func() { m.empty, m.emptyErr = m.findEmpty() })
	return m.empty, m.emptyErr
}

func (m *Module) findEmpty() (bool, error) {
	if len(m.Unknown) > 0 || slices.ContainsFunc(m.Entries, m.mayHideCode) {
		return false, nil
	}
	if len(m.Entries) == 0 {
		// A device link for virtual architectures alone writes no image. Anywhere
		// else the images were pruned, and the host code still registers their kernels.
		return m.DeviceLinked, nil
	}
	if m.Size() > maxTwinSize {
		return m.payloadsAreEmpty()
	}
	content, err := m.content.bytes("a fatbin")
	if err != nil {
		return false, err
	}
	return m.twins.answer(content, m.payloadsAreEmpty)
}

func (m *Module) payloadsAreEmpty() (bool, error) {
	for _, entry := range m.Entries {
		if entry.opaque() {
			continue
		}
		if code, err := m.code(entry); err != nil || !code.empty {
			return false, err
		}
	}
	return true, nil
}

// mayHideCode reports whether an entry's header rules out calling the module empty.
func (m *Module) mayHideCode(entry Entry) bool {
	limit := int64(maxEmptySize)
	if entry.flags&flagDebug != 0 {
		limit = maxEmptyDebugSize
	}
	if entry.UnpackedSize > limit {
		return true
	}
	// An opaque image is as empty as the PTX that the same compilation wrote.
	return entry.opaque() && !slices.ContainsFunc(m.Entries, func(other Entry) bool {
		return other.Kind == gencode.PTX && other.Arch == entry.Arch && !other.opaque()
	})
}

// maxTwinSize is the size up to which a module is compared with the others of its file.
const maxTwinSize = 32 << 10

// A twinTable remembers which modules of a file are empty, by their content.
// The 2,770 small modules of cuBLASLt are copies of a few dozen.
type twinTable struct {
	seed  maphash.Seed
	empty sync.Map // from a hash to a bool
}

func (t *twinTable) answer(content []byte, find func() (bool, error)) (bool, error) {
	key := maphash.Bytes(t.seed, content)
	if empty, known := t.empty.Load(key); known {
		return empty.(bool), nil
	}
	empty, err := find()
	if err == nil {
		t.empty.Store(key, empty)
	}
	return empty, err
}
