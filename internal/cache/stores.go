package cache

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/gofrs/flock"

	"github.com/gogpu/gogpu/internal/fsutil"
)

// The cache folder also holds toolkits, and GOGPU_CACHE may name a folder with the
// user's own files. So a file is removed only if its folder has this marker, and
// its name starts with a key.
const storeMarker = ".gogpu-store"

func makeStore(dir string) error {
	marker := filepath.Join(dir, storeMarker)
	if fsutil.Exists(marker) {
		return nil
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return os.WriteFile(marker, nil, 0o666)
}

// Path returns the file of an entry, or "" if there is no cache folder. A caller may write
// a file of its own there. If its name starts with a key, it is trimmed and cleaned like any entry.
func (s Store[T]) Path(name string) string {
	if s.dir == "" {
		return ""
	}
	return filepath.Join(s.dir, name)
}

// Lock waits until no other process is working out the entry under key. Going on without
// the lock costs only time, so it gives up when ctx ends. A holder that is killed lets go.
func (s Store[T]) Lock(ctx context.Context, key string) (unlock func()) {
	if s.dir == "" || makeStore(s.dir) != nil {
		return func() {}
	}
	lock := flock.New(s.Path(key + ".lock"))
	_, _ = lock.TryLockContext(ctx, 5*time.Millisecond)
	return func() { _ = lock.Unlock() }
}

// Trim removes the entries that are older than lifetime. It looks only once a day,
// and keeps the time of its last look as that of the store's marker.
func (s Store[T]) Trim(lifetime time.Duration) {
	marker := s.Path(storeMarker)
	info, err := os.Stat(marker)
	if err == nil && time.Since(info.ModTime()).Abs() > 24*time.Hour && os.WriteFile(marker, nil, 0o666) == nil {
		expire(s.dir, lifetime)
	}
}

func storesIn(root string) (dirs []string, err error) {
	folders, err := os.ReadDir(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, folder := range folders {
		if dir := filepath.Join(root, folder.Name()); fsutil.Exists(filepath.Join(dir, storeMarker)) {
			dirs = append(dirs, dir)
		}
	}
	return dirs, err
}

func entriesOf(dir string) (entries []fs.FileInfo) {
	startsWithKey := regexp.MustCompile(`^[0-9a-f]{32}`)
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if info, err := file.Info(); err == nil && startsWithKey.MatchString(file.Name()) {
			entries = append(entries, info)
		}
	}
	return entries
}

func expire(dir string, lifetime time.Duration) {
	for _, entry := range entriesOf(dir) {
		if time.Since(entry.ModTime()) > lifetime {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// expireOthers removes old entries from the stores beside dir. Those are small, and
// quickly made again.
func expireOthers(dir string) {
	stores, _ := storesIn(filepath.Dir(dir))
	for _, store := range stores {
		if store != dir {
			expire(store, 90*24*time.Hour)
		}
	}
}

// Usage is the size of one store.
type Usage struct {
	Name    string
	Entries []string
	Bytes   int64
}

// Measure returns the size of each store under root.
func Measure(root string) (stores []Usage, err error) {
	dirs, err := storesIn(root)
	for _, dir := range dirs {
		stores = append(stores, usageOf(dir))
	}
	return stores, err
}

func usageOf(dir string) Usage {
	usage := Usage{Name: filepath.Base(dir)}
	for _, entry := range entriesOf(dir) {
		usage.Entries = append(usage.Entries, entry.Name())
		usage.Bytes += entry.Size()
	}
	return usage
}

// Clean empties every store under root.
func Clean(root string) error {
	dirs, err := storesIn(root)
	for _, dir := range dirs {
		for _, entry := range entriesOf(dir) {
			if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return err
}
