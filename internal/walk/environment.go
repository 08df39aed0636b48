package walk

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fsutil"
)

// IsInstalled gives the answer that [Item.Installed] would have for a file, in a walk of its folder.
func IsInstalled(path string) bool { return ItemOf(path).Installed }

// ItemOf returns an item for a single file, with what the records above it say: Installed and Package.
func ItemOf(path string) *Item {
	file := new(Item)
	if resolved := fsutil.RealPath(path); fsutil.Exists(resolved) {
		c := newOwners(filepath.ToSlash(resolved), append(recordsAbove(resolved), file)).of(file)
		file.Package, file.Installed = c.owner, c.installed
	}
	return file
}

// recordsAbove reads the records that may list what lies at a real path, where that is a part of an environment.
func recordsAbove(named string) (records []*Item) {
	for child, folder := named, filepath.Dir(named); folder != child; child, folder = folder, filepath.Dir(folder) {
		patterns := []string{condaRecords + "/*.json", "*.dist-info/[IR]*", "*.egg-info/installed-files.txt"}
		if filepath.Base(child) == "usr" {
			patterns = append(patterns, dpkgDatabase+"/status", dpkgDatabase+"/info/*.list")
		}
		var found []*Item
		for _, pattern := range patterns {
			names, _ := fs.Glob(os.DirFS(folder), pattern)
			for _, name := range names {
				found = append(found, readRecordAbove(named, filepath.Join(folder, name))...)
			}
		}
		// The outermost come first, as they would in a listing.
		records = slices.Concat(found, records)
	}
	return records
}

// readRecordAbove passes over a record that cannot be read, whose files are then judged as the user's own.
func readRecordAbove(named, path string) []*Item {
	parse := recordParser(filepath.ToSlash(path))
	member, err := filepath.Rel(named, path)
	if parse == nil || err != nil {
		return nil
	}
	handle, _, err := fatbin.OpenRegular(path)
	if err != nil {
		return nil
	}
	defer handle.Close()
	return readRecord(filepath.ToSlash(member), parse, handle)
}
