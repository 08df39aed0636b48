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

// maxEmptyEntries is more than all the architectures, and bounds the work for one module.
const maxEmptyEntries = 256

// Empty reports whether the module is known to define no kernel, device
// function or variable for any architecture. It reads small payloads only.
func (m *Module) Empty() (bool, error) {
	if len(m.Unknown) > 0 || m.HasTileIR || len(m.Entries) > maxEmptyEntries || slices.ContainsFunc(m.Entries, m.mayHideCode) {
		return false, nil
	}
	if len(m.Entries) == 0 {
		// A device link for virtual architectures alone writes no image. Anywhere
		// else the images were pruned, and the host code still registers their kernels.
		return m.DeviceLinked, nil
	}
	e := m.emptiness
	e.once.Do(func() { e.empty, e.err = m.payloadsAreEmpty() })
	return e.empty, e.err
}

func (m *Module) payloadsAreEmpty() (bool, error) {
	for entry, e := range m.Entries {
		if e.Opaque() {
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
	// An opaque image cannot be read. It is empty if the PTX for its architecture is, since one compile wrote both.
	return entry.Opaque() && !slices.ContainsFunc(m.Entries, func(other Entry) bool {
		return other.Kind == gencode.PTX && other.Arch == entry.Arch && !other.Opaque()
	})
}

// An emptiness remembers what a module's payloads say. Identical modules share one.
type emptiness struct {
	once  sync.Once
	empty bool
	err   error
}

// maxTwinSize is the size up to which a module is compared with the others of its file.
const maxTwinSize = 8 << 10

// A twinTable finds the identical modules of a file. The 2,770 small modules
// of cuBLASLt are copies of a few dozen.
type twinTable struct {
	seed   maphash.Seed
	byHash map[uint64]*emptiness
}

func (t *twinTable) emptinessOf(content []byte) *emptiness {
	if t.byHash == nil {
		t.seed, t.byHash = maphash.MakeSeed(), map[uint64]*emptiness{}
	}
	hash := maphash.Bytes(t.seed, content)
	if t.byHash[hash] == nil {
		t.byHash[hash] = new(emptiness)
	}
	return t.byHash[hash]
}
