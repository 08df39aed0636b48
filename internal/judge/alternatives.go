package judge

import (
	"cmp"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/parallel"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A program that loads its own code through the driver API often holds one PTX or
// cubin for each architecture, and chooses among them at run time. Judged one by
// one, most of those would fail on every GPU. So modules that are held as data
// and have the same kernels count as alternatives: a target needs one of them,
// and is taken to get the best that loads.

// groupAlternatives reads the kernels of the modules that are held as data, unless they are too large for the depth.
func (b *binary) groupAlternatives(depth Depth) error {
	embedded := lists.Filter(b.modules, func(m *module) bool { return m.Embedded })
	tooLarge := depth == Sampled && unpackedSize(embedded) > fullCheckLimit
	if len(embedded) < 2 || tooLarge {
		return nil
	}
	err := parallel.Each(len(embedded), mostWorkers, func(i int) error {
		_, err := embedded[i].sampleKernels()
		return err
	})
	kernelsOf := func(m *module) string {
		names, _ := m.sampleKernels() // they have just been read
		return strings.Join(names, " ")
	}
	for _, group := range lists.Group(embedded, kernelsOf) {
		if len(group) > 1 && kernelsOf(group[0]) != "" {
			for _, m := range group {
				m.alternatives = group
			}
		}
	}
	return err
}

func unpackedSize(modules []*module) (size int64) {
	for _, m := range modules {
		for _, entry := range m.Entries {
			size += entry.UnpackedSize
		}
	}
	return size
}

// chooseAlternatives gives each module that is passed over the fit of the one that stands in for it.
func (s *selection) chooseAlternatives() {
	best := map[*module]int{} // by the first module of a group
	for i, m := range s.modules {
		if m.alternatives == nil || !s.fits[i].status.Loads() {
			continue
		}
		if known, found := best[m.alternatives[0]]; !found || s.compareFits(i, known) > 0 {
			best[m.alternatives[0]] = i
		}
	}
	for i, m := range s.modules {
		if m.alternatives == nil {
			continue
		}
		if chosen, found := best[m.alternatives[0]]; found && chosen != i {
			s.fits[i] = s.fits[chosen]
			s.fits[i].picked, s.fits[i].passedOver = -1, true
		}
	}
}

// compareFits orders two modules that load as the driver orders the images of one.
func (s *selection) compareFits(a, b int) int {
	archOf := func(i int) gencode.Arch { return s.modules[i].images[s.fits[i].picked].Arch }
	return cmp.Or(s.fits[b].status.Compare(s.fits[a].status), archOf(a).Compare(archOf(b)))
}

// noteEmbeddedCode says what is assumed of code that is held as data, or that none was looked for.
func (t *trial) noteEmbeddedCode() {
	if !t.file.Searched() {
		t.result.Omit(verdict.Omission{Reason: verdict.DataNotSearched, Detail: "it was not searched for device code held as data, since the file is large", Fix: "add --deep"})
	}
	count := lists.Count(t.modules, func(m *module) bool { return m.Embedded && !m.Relocatable })
	if count > 0 && !t.subject.inBuild() && !t.isSupplied() {
		t.result.Warn(verdict.EmbeddedCode, " holds device code as plain data (%d of its %d modules); gogpu assumes that it loads all of that, "+
			"and the best fit among fatbins, cubins or PTX with the same kernels", count, len(t.modules))
	}
}
