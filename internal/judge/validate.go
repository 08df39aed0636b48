package judge

import (
	"slices"

	"github.com/gogpu/gogpu/internal/parallel"
	"github.com/gogpu/gogpu/internal/verdict"
)

// Unpacking takes time in proportion to size. Up to fullCheckLimit, all images
// are checked, or else all picked ones; beyond it, a sample of those.
const (
	fullCheckLimit = 64 << 20
	sampleLimit    = 1 << 20
)

// A payload is one image of a module.
type payload struct {
	*module
	entry int
}

func (p payload) size() int64 { return p.Entries[p.entry].UnpackedSize }

// unpackLimit bounds the bytes that are unpacked unasked.
func (t *trial) unpackLimit() int64 {
	if t.isSupplied() || t.Quick {
		return sampleLimit // an environment has dozens of large libraries
	}
	return fullCheckLimit
}

// lookForDamage checks a file that is too large to unpack whole.
// It reads only the images that the targets pick, or a sample of them.
func (t *trial) lookForDamage() error {
	picked, others := t.payloads()
	if all := slices.Concat(picked, others); len(within(all, t.unpackLimit())) == len(all) {
		return validateAll(all)
	}
	chosen := within(picked, t.unpackLimit())
	if len(chosen) < len(picked) {
		chosen = within(picked, sampleLimit)
		t.result.Omit(verdict.Omission{Reason: verdict.ImagesNotUnpacked, Count: len(picked) - len(chosen),
			Detail: "some picked images were not unpacked to look for damage", Fix: "add --deep"})
	}
	return validateAll(chosen)
}

func (t *trial) payloads() (picked, others []payload) {
	for i, m := range t.modules {
		for entry := range m.Entries {
			if slices.ContainsFunc(t.selections, func(s *selection) bool { return s.fits[i].picked == entry }) {
				picked = append(picked, payload{m, entry})
			} else {
				others = append(others, payload{m, entry})
			}
		}
	}
	return picked, others
}

// within returns the payloads that fit a budget.
func within(payloads []payload, budget int64) []payload {
	var chosen []payload
	for _, p := range payloads {
		if p.size() <= budget {
			chosen = append(chosen, p)
			budget -= p.size()
		}
	}
	return chosen
}

func validateAll(payloads []payload) error {
	return parallel.Each(len(payloads), mostWorkers, func(i int) error {
		_, err := payloads[i].Contents(payloads[i].entry)
		return err
	})
}
