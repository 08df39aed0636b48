// Package objcache keeps compiled kernels between builds.
//
// An object must be found again without running the compiler, yet only the
// compiler knows for sure which headers a source reads. So the lookup has two parts.
//
// The key is made from what can be known beforehand: the compile's settings, and
// the contents of the source and of every project header that a scan of #include
// lines finds. The scan ignores #if, so it finds too much and never too little,
// except for headers that a macro names and those of the toolkit and the system.
//
// The record under that key lists the remaining headers, as the compiler reported
// them last time. It is valid while they are unchanged. Their sizes and times are
// compared first, and their contents only if those differ. The record also notes
// which files could shadow them, since a new file earlier on the include path changes
// the result though no file that was read has changed.
//
// Objects are stored under the digest of their content, which is checked on every
// use, and a record is written after its object. A cache that is damaged, read-only
// or missing therefore only costs time.
package objcache

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/fsutil"
)

// Store names the store of package cache that holds the objects and their records.
const Store = "kernels"

const (
	// An entry's modification time is its last use, to within markInterval.
	markInterval = time.Hour
	unusedLimit  = 14 * 24 * time.Hour

	// coarsestTick is how long two edits may lie apart and still get the same time from a file system.
	coarsestTick = 2 * time.Second
)

// A Cache is safe for concurrent use, also by several processes.
type Cache struct {
	Scanner
	store cache.Store[record]
}

// A record says what an action gave, and what it read beyond its scanned files.
type record struct {
	File    string
	Sum     string
	Headers []string

	// These are digests of the headers' contents, of their sizes and times, and of the files that
	// could shadow them. While Identities is unchanged, the headers need not be read to compare Sums.
	Sums, Identities, Shadows string
}

// An Action is one run of a compiler.
type Action struct {
	Unit

	// Settings are all that decides the output, other than the unit's files.
	Settings []string

	// Force runs the compiler even if its output is in the cache.
	Force bool

	// Run compiles. It returns the output, which must last as long as the caller
	// needs the object, and the files that the compiler read.
	Run func() (output string, read []string, err error)
}

// An Object is an action's output.
type Object struct {
	Path string
	Sum  string

	// Headers were read by the compiler and not found by Scan.
	Headers []string
}

// Open returns the user's kernel cache.
func Open() *Cache { return &Cache{store: cache.Open[record](Store)} }

// Trim removes what no build has used for two weeks.
func (c *Cache) Trim() { c.store.Trim(unusedLimit) }

// IsObject tells the objects among the store's entries from their records and locks.
func IsObject(entry string) bool {
	return slices.Contains([]string{".o", ".fatbin", ".ptx"}, filepath.Ext(entry))
}

// Do returns the action's output, from the cache if it can.
func (c *Cache) Do(ctx context.Context, action Action) (Object, error) {
	files := c.Scan(action.Unit)
	key := cache.Key(append([]string{"object 2", files.Digest()}, action.Settings...)...)
	if object, found := c.lookUp(key, action, files); found {
		return object, nil
	}
	defer c.store.Lock(ctx, key)()
	if object, found := c.lookUp(key, action, files); found {
		return object, nil
	}
	started := time.Now()
	output, read, err := action.Run()
	if err != nil {
		return Object{}, err
	}
	content, err := os.ReadFile(output)
	if err != nil {
		return Object{}, err
	}
	object := Object{Path: output, Sum: Sum(content)}
	object.Headers = slices.DeleteFunc(read, func(path string) bool { return files[action.name(path)] != "" })
	saved := record{
		File: object.Sum + filepath.Ext(output), Sum: object.Sum, Headers: object.Headers,
		Sums: c.headerSums(action.Unit, object.Headers), Shadows: c.headerShadows(action.Unit, files, object.Headers),
	}
	if !modifiedSince(started.Add(-coarsestTick), action.Unit, object.Headers) {
		saved.Identities = c.headerIdentities(action.Unit, object.Headers)
	}
	// After an edit during the compile, the key may not describe the output.
	if !c.edited(action.Unit, files) && !modifiedSince(started, action.Unit, object.Headers) {
		c.save(key, saved, content)
	}
	return object, nil
}

func (c *Cache) lookUp(key string, action Action, files Files) (Object, bool) {
	saved, found := c.store.Load(key)
	if !found || action.Force {
		return Object{}, false
	}
	path := c.store.Path(saved.File)
	isUntouched := c.headerIdentities(action.Unit, saved.Headers) == saved.Identities
	sameHeaders := isUntouched || c.headerSums(action.Unit, saved.Headers) == saved.Sums
	if !sameHeaders || c.headerShadows(action.Unit, files, saved.Headers) != saved.Shadows || fileSum(path) != saved.Sum {
		return Object{}, false
	}
	markUsed(path)
	markUsed(c.store.Path(key))
	return Object{Path: path, Sum: saved.Sum, Headers: saved.Headers}, true
}

// save writes the record last, so that a kill leaves at most an unused object.
func (c *Cache) save(key string, saved record, content []byte) {
	if path := c.store.Path(saved.File); path != "" && fsutil.WriteUnsynced(path, content) == nil {
		c.store.Save(key, saved)
	}
}

func markUsed(path string) {
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > markInterval {
		_ = os.Chtimes(path, time.Time{}, time.Now())
	}
}

// modifiedSince reports whether any of the files is gone, or was written between start and now.
func modifiedSince(start time.Time, unit Unit, files []string) bool {
	return slices.ContainsFunc(files, func(file string) bool {
		info, err := os.Stat(unit.abs(file))
		return err != nil || info.ModTime().After(start) && info.ModTime().Before(time.Now())
	})
}

// fileSum is Sum for a file, or "" if it cannot be read.
func fileSum(path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		return ""
	}
	return Sum(content)
}
