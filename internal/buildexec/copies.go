package buildexec

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/ledger"
	"github.com/gogpu/gogpu/internal/verdict"
)

// gogpu may not change a copy of its code, or a link of it by another compiler. Such a file with
// old code is harmless only if this build did not write it, and would make it again before using it.

// isStaleCopy reports code for another fleet that the build has put here with its old date, as cp -p does.
func (s *search) isStaleCopy(path string, info fs.FileInfo, unchanged bool) bool {
	if s.began.IsZero() || cache.ChangeTime(info).Before(s.began) {
		return false
	}
	// Dating back, chmod and a new hard link also set a file's time of change.
	entry := s.entries[path]
	isBuildsCopy := entry.Build.ID != "" && entry.Digest == "" && fsutil.LinkCount(info) == 1
	if unchanged && !isBuildsCopy {
		return false
	}
	return s.traceModules(path, entry.Built).isStale && !s.isBackup(path, info)
}

// isBackup reports a copy of an output that the build has then made again. It lies beside that output or has a telling name.
func (s *search) isBackup(path string, info fs.FileInfo) bool {
	isNamedSo := namesBackup(fsutil.Short(s.nameOf(path)))
	return slices.ContainsFunc(s.known.history, func(original ledger.Entry) bool {
		hasItsDate := original.Version == ledger.VersionOf(info) || ledger.IsDatedBack(info)
		if !hasItsDate || original.Version.Size != info.Size() || original.Path == path {
			return false
		}
		now, err := os.Stat(original.Path)
		wasMadeAgain := err == nil && !now.ModTime().Before(cache.ChangeTime(info))
		return wasMadeAgain && (isNamedSo || filepath.Dir(original.Path) == filepath.Dir(path))
	})
}

func namesBackup(path string) bool {
	return regexp.MustCompile(`(?i)(^|[\W_])(backups?|bak|old|prev(ious)?|saved?|snapshots?)($|[\W_\d])`).MatchString(path)
}

// isExcusedLibrary reports a failing library that allow_partial names, or a copy of one. A link
// may use that, even if nothing in it loads on a target, and so the build may ship it too.
func (s *search) isExcusedLibrary(path string, result *verdict.Result) bool {
	if isLibrary := fsutil.NamesSharedLibrary(path) || filepath.Ext(path) == ".a"; !isLibrary || !result.FailsATarget() {
		return false
	}
	made := s.traceModules(path, true)
	if made.byGogpu {
		return false
	}
	modules := made.fingerprints
	for original, info := range s.found {
		if isBinary(original, info) && s.fleet.AllowsPartial(original) && slices.Equal(s.traceModules(original, true).fingerprints, modules) {
			// What the build has just compiled from the project's sources is its own, whatever names it.
			return len(modules) > 0 && (!s.isNew(info) || !s.isFromSources(path))
		}
	}
	return false
}

// isDue reports a derived file that the next build to want it will make again, since its input is newer or soon will be.
func (s *search) isDue(entry ledger.Entry, info fs.FileInfo) bool {
	if !entry.Derived || entry.Input == "" {
		return entry.Derived
	}
	input := s.entries[filepath.Join(filepath.Dir(entry.Path), entry.Input)]
	inputInfo, err := os.Stat(input.Path)
	if err != nil || ledger.IsDatedBack(inputInfo) || !s.isCurrent(input) {
		return true
	}
	if input.IgnoresDates {
		// What counts there is whether the file was put in place before its input changed.
		return inputInfo.ModTime().After(cache.ChangeTime(info))
	}
	return inputInfo.ModTime().After(info.ModTime())
}

// isGogpusToWrite reports the place of a compile's output, or of a link that gogpu has verified for
// this fleet. Old code there was put in by hand, and does not follow the files that it came from.
func (s *search) isGogpusToWrite(path string) bool {
	entry := s.entries[path]
	return entry.Digest != "" && (len(entry.Modules) > 0 || s.isCurrent(entry))
}
