// Package ledger records what builds have written, so that code for one fleet
// never passes as another's.
//
// A ledger is a file with one line of JSON for each output: its content, its
// modules, and the plan that its own compile used. The last line for a path
// counts. The CMake module and the Make snippet keep a ledger beside their stamp,
// and "gogpu exec" keeps one for each project in the cache.
//
// When a build starts, [Run.Expire] dates the outputs of any other plan back to
// 1970, so that the build system makes them again, or removes those for which no
// date would do that. It changes a file only while that is byte for byte what was
// recorded as gogpu's own. Any other file may hold somebody's work, so package
// buildexec judges it and leaves it as it is.
//
// A line that is lost can make no output pass. Its file is then judged afresh.
package ledger

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/verdict"
)

// A Ledger is the path of a ledger's file.
type Ledger string

// Beside returns the ledger that belongs to a stamp.
func Beside(stamp string) Ledger { return Ledger(fsutil.RealPath(stamp) + suffix) }

const suffix = ".ledger"

// At returns the ledger at path, and whether that is the name of the CMake module's or the Make snippet's.
func At(path string) (Ledger, bool) {
	return Ledger(path), strings.HasSuffix(path, "gogpu.stamp"+suffix)
}

// IsSnippets reports the ledger of the Make snippet.
func (l Ledger) IsSnippets() bool { return filepath.Base(string(l)) == SnippetStamp+suffix }

// OfProject returns the ledger of "gogpu exec". A project is known by its gpu.toml,
// so that builds from all its folders share one. Without that, any path will do.
func OfProject(configPath string) Ledger {
	caches, _ := cache.Root() // writing there reports it
	return Ledger(filepath.Join(caches, "builds", cache.Key(fsutil.RealPath(configPath)), "ledger"))
}

// An Entry is one file, as it was when gogpu last wrote or judged it.
type Entry struct {
	Path    string
	Version Version

	// Via is the path that the build gave for it, if a symbolic link makes that another one.
	Via string `json:",omitempty"`

	// Digest covers the file's content. It is empty for a file that is not gogpu's to change.
	Digest string `json:",omitempty"`

	// Plan is what the file was built for, or has passed a check for.
	// Build is the run that wrote the file, if any did.
	Plan  Plan
	Build Build `json:",omitzero"`

	// Modules are the fingerprints of those that gogpu compiled into it from source.
	Modules []string `json:",omitempty"`

	// Origins let a stripped or copied file be judged as this one was.
	Origins map[string]verdict.Origin `json:",omitempty"`

	// Serves and Lacks name the GPUs that a compiled file has code for and, under "trust", has none for.
	Serves, Lacks []string `json:",omitempty"`

	// Built tells that it is known to be an output, and not something that the project was given.
	Built bool `json:",omitempty"`

	// Derived marks a file that was made from other outputs, and is made again when they are.
	// Input is one of those, as seen from the file's folder, or is empty if none is known.
	Derived bool   `json:",omitempty"`
	Input   string `json:",omitempty"`

	// KeptBy is the program that has taken this outdated output as up to date, as it would for any other goal.
	KeptBy string `json:",omitempty"`

	// Undated marks an output whose source is dated 1970, so that no date makes it look old.
	Undated bool `json:",omitempty"`

	// IgnoresDates marks an output of a build system such as SCons.
	IgnoresDates bool `json:",omitempty"`
}

// A Version tells one writing of a file from another without reading it.
type Version struct{ Size, Modified int64 }

// VersionOf returns a file's version.
func VersionOf(info fs.FileInfo) Version { return Version{info.Size(), info.ModTime().UnixNano()} }

// IsDatedBack reports a file that looks older than any source.
func IsDatedBack(info fs.FileInfo) bool { return info.ModTime().Unix() <= 0 }

// Digest returns the digest of a regular file, or "" for anything else, a symbolic link included.
func Digest(path string) string {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || fsutil.RealPath(path) != path {
		return ""
	}
	digest, err := cache.Digest(path)
	if err != nil {
		return ""
	}
	return digest
}

// IsExact reports whether the file is gogpu's own, and still has the content that was recorded.
func (e Entry) IsExact() bool { return e.Digest != "" && e.Digest == Digest(e.Path) }

// Add records an entry. Many processes may do so at once.
func (l Ledger) Add(entry Entry) error { return fsutil.AppendLine(string(l), l.encode(entry)) }

// encode spells the path from the ledger's folder, so that a copy of a tree has its own outputs.
func (l Ledger) encode(entry Entry) string {
	entry.Path = strings.TrimPrefix(entry.Path, l.Root()+string(filepath.Separator))
	line, _ := json.Marshal(entry)
	return string(line)
}

// Root is the folder that the ledger moves with.
func (l Ledger) Root() string {
	folder := filepath.Dir(string(l))
	if filepath.Base(folder) == "CMakeFiles" {
		return filepath.Dir(folder)
	}
	return folder
}

// History returns the entries in the order in which they were added, those of replaced files too.
func (l Ledger) History() []Entry {
	entries := readLines[Entry](string(l))
	for i := range entries {
		entries[i].Path = fsutil.Resolve(l.Root(), entries[i].Path)
	}
	return entries
}

// Entries returns the latest entry of each path, whether or not its file is still there.
func (l Ledger) Entries() map[string]Entry {
	entries := map[string]Entry{}
	for _, entry := range l.History() {
		entries[entry.Path] = entry
	}
	return entries
}

// WasEdited reports a file that gogpu once wrote, and that somebody has changed since.
// Every compile may ask, so it decodes only that file's last line.
func (l Ledger) WasEdited(path string) bool {
	content, _ := os.ReadFile(string(l))
	path = fsutil.RealPath(path)
	start, _, _ := strings.Cut(l.encode(Entry{Path: path}), `,"Version":`)
	at := bytes.LastIndex(content, []byte(start+","))
	var entry Entry
	if at < 0 || json.NewDecoder(bytes.NewReader(content[at:])).Decode(&entry) != nil {
		return false
	}
	entry.Path = path
	info, err := os.Stat(path)
	if err != nil || !entry.Built {
		return false
	}
	isUntouched := entry.Digest != "" && entry.Version == VersionOf(info)
	return !isUntouched && !entry.IsExact()
}

// readLines passes over a line that a full disk or a crash has cut short.
func readLines[T any](path string) (values []T) {
	content, _ := os.ReadFile(path)
	for line := range bytes.Lines(content) {
		var value T
		if json.Unmarshal(line, &value) == nil {
			values = append(values, value)
		}
	}
	return values
}

// Expire makes a build take gogpu's own outputs of other plans as out of date, and
// reports whether it has changed any. What it cannot change is left for the caller to find.
func (r Run) Expire(concerns func(Entry) bool) (changed bool) {
	entries := r.Ledger.Entries()
	for _, entry := range entries {
		if entry.Plan == r.Plan || !concerns(entry) {
			continue
		}
		info, err := os.Lstat(entry.Path)
		switch isDateless := entry.Undated || r.Build.ignoresDateOf(entry); {
		case err != nil:
		// A file that git tracks may be an input of the build, whoever wrote it.
		case isDateless && !r.Build.OnlyAsks && entry.IsExact() && !buildtree.IsTracked(entry.Path):
			changed = os.Remove(entry.Path) == nil || changed
		case !IsDatedBack(info) && entry.IsExact():
			changed = dateBack(entry.Path, entry.hasOthersLinks(info, entries)) == nil || changed
		}
	}
	return changed
}

// hasOthersLinks reports an output with a hard link that its own build did not make, as in a snapshot.
func (e Entry) hasOthersLinks(info fs.FileInfo, entries map[string]Entry) bool {
	others := fsutil.LinkCount(info) - 1
	if others == 0 || e.Build.ID == "" {
		return others > 0
	}
	for _, alias := range entries {
		if alias.Path == e.Path || alias.Build.ID != e.Build.ID || alias.Version != e.Version {
			continue
		}
		if aliasInfo, err := os.Lstat(alias.Path); err == nil && os.SameFile(info, aliasInfo) {
			others--
		}
	}
	return others > 0
}

// dateBack first replaces a shared output with a copy. Its other names would otherwise get
// its date, and then its new content, since nvcc writes a fatbin, cubin or PTX in place.
func dateBack(path string, isShared bool) error {
	if isShared {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := fsutil.WriteUnsynced(path, content); err != nil {
			return err
		}
	}
	return os.Chtimes(path, time.Time{}, time.Unix(0, 0))
}

// Compact drops replaced entries and those of files that are gone, once they take up most of the ledger.
func (l Ledger) Compact() {
	const smallSize = 256 << 10
	before, err := os.Stat(string(l))
	if err != nil || before.Size() < smallSize {
		return
	}
	var kept []byte
	entries := l.Entries()
	for _, path := range slices.Sorted(maps.Keys(entries)) {
		if fsutil.Exists(path) {
			kept = append(kept, l.encode(entries[path])+"\n"...)
		}
	}
	// If the ledger has grown meanwhile, another build is writing to it.
	after, err := os.Stat(string(l))
	if isIdle := err == nil && after.Size() == before.Size(); isIdle && int64(len(kept)) < after.Size()/2 {
		_ = fsutil.WriteUnsynced(string(l), kept)
	}
}
