package buildexec

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/ledger"
	"github.com/gogpu/gogpu/internal/verdict"
)

// modules holds what ledgers say of each module, by its fingerprint. A module keeps
// that when its file is linked, copied or stripped.
type modules struct {
	compiledTo map[string]ledger.Entry
	origins    map[string]verdict.Origin

	// history holds every entry, those of replaced files too.
	history []ledger.Entry

	// writers holds the builds that have written each path.
	writers map[string][]ledger.Build
}

// learnModules also reads the ledgers of the trees that the command has not built in, since it may
// have installed or stripped their files. It reads replaced entries too, since a copy may outlive its original.
func (s *search) learnModules(files map[string]fs.FileInfo) {
	var ledgers []ledger.Ledger
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if found, ok := ledger.At(path); ok {
			ledgers = append(ledgers, found)
		}
	}
	if stamp := buildtree.ModuleStamp(fsutil.RealPath(".")); stamp != "" {
		ledgers = append(ledgers, ledger.Beside(stamp))
	}
	// The run's own ledgers come last, so that their entries count.
	for _, part := range s.parts {
		ledgers = append(slices.DeleteFunc(ledgers, func(l ledger.Ledger) bool { return l == part.Ledger }), part.Ledger)
	}
	s.known = modules{compiledTo: map[string]ledger.Entry{}, origins: map[string]verdict.Origin{}, writers: map[string][]ledger.Build{}}
	for _, book := range ledgers {
		for _, entry := range book.History() {
			s.known.history = append(s.known.history, entry)
			if entry.Built {
				s.known.writers[entry.Path] = append(s.known.writers[entry.Path], entry.Build)
			}
			for _, module := range entry.Modules {
				s.known.compiledTo[module] = entry
			}
		}
		for _, entry := range book.Entries() {
			if s.isCurrent(entry) {
				maps.Copy(s.known.origins, entry.Origins)
			}
		}
	}
}

// A making tells what the ledgers know of the modules in a file that gogpu did not write.
type making struct {
	hasCode, isLinked bool

	fingerprints []string

	// byGogpu tells that gogpu compiled some module. The rest describes the outputs of those compiles.
	byGogpu, inThisRun, isStale, isPartlyCurrent, undated, ignoresDates bool

	// input is one of those outputs that is still there, as [ledger.Entry] has it, or is empty.
	input string
}

// traceModules looks for code that is held as data only in a known output, since that is slow.
func (s *search) traceModules(path string, isOutput bool) (made making) {
	file, err := fatbin.Open(path)
	if err != nil {
		return made
	}
	defer file.Close()
	if isOutput {
		if whole, err := file.WithData(); err == nil {
			file = whole
		}
	}
	made.hasCode = len(file.Modules) > 0
	made.isLinked = slices.Contains([]fatbin.Format{fatbin.Program, fatbin.SharedLibrary, fatbin.Archive}, file.Format)
	made.fingerprints = ledger.Fingerprints(file)
	for _, module := range made.fingerprints {
		if input, known := s.known.compiledTo[module]; known {
			made.byGogpu = true
			made.inThisRun = made.inThisRun || s.isOfThisRun(input)
			made.isStale = made.isStale || !s.isCurrent(input)
			made.isPartlyCurrent = made.isPartlyCurrent || s.isCurrent(input)
			made.undated = made.undated || input.Undated
			made.ignoresDates = made.ignoresDates || input.IgnoresDates
			if made.input == "" && input.Path != path && fsutil.Exists(input.Path) {
				made.input, _ = filepath.Rel(filepath.Dir(path), input.Path)
			}
		}
	}
	return made
}
