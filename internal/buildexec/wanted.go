package buildexec

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/ledger"
	"github.com/gogpu/gogpu/internal/lists"
)

// An old output that a build has not made again is harmless if the build did not want it, and
// a fault if the build took it as up to date. No build system tells which, so these weigh the signs.

// wasKept reports an output that the command is known to want. SCons wants all of its own. So does a
// command that names the file or has once written it, even if another build has written it since.
func (s *search) wasKept(entry ledger.Entry) bool {
	build := s.partOf(entry.Path).Build
	isOfSCons := entry.IgnoresDates && s.ranSCons
	wasKeptBefore := entry.KeptBy != "" && entry.KeptBy == build.Program
	if wasKeptBefore || isOfSCons || slices.Contains(s.goals, entry.Path) {
		return true
	}
	return slices.ContainsFunc(s.known.writers[entry.Path], build.Repeats) && !s.isDropped(entry.Path)
}

// isDropped reports an output that the project no longer builds, as after a switch of branches. If the
// command's product had used such an object, that would have failed. Bazel makes all that it wants for each plan.
func (s *search) isDropped(path string) bool {
	if s.hasProduct && (isObject(path) || s.isKeyed(path)) {
		return true
	}
	object := path
	if !isObject(path) {
		object = filepath.Join(filepath.Dir(path), s.traceModules(path, true).input)
	}
	return buildtree.IsOfDroppedTarget(object)
}

func isObject(path string) bool { return filepath.Ext(path) == ".o" || filepath.Ext(path) == ".obj" }

func (s *search) isKeyed(path string) bool {
	return s.keyedFolder != "" && fsutil.Within(s.keyedFolder, path)
}

// runsBazel reports a command that writes only to keyedFolder.
func (s *search) runsBazel() bool {
	return s.keyedFolder != "" && strings.HasPrefix(s.parts[0].Build.Program, "bazel")
}

// isUnderPresentStamp reports a file that was written after the Make snippet last saw the plan change.
func (s *search) isUnderPresentStamp(info fs.FileInfo) bool {
	stamp, err := os.Stat(s.stamp)
	return err == nil && info.ModTime().After(stamp.ModTime())
}

// isBuildsRenaming tells a recipe's "mv k.o.tmp k.o" from a user's "mv app releases/app-1.0".
// Each part of the new path must come from the old one, a build file or the name of a source.
func (s *search) isBuildsRenaming(from, to string) bool {
	isUnknown := func(name string) bool { return namesBackup(name) || !s.isNamedByBuild(name) }
	if slices.ContainsFunc(lists.Without(foldersIn(to), foldersIn(from)), isUnknown) {
		return false
	}
	name := filepath.Base(to)
	isObjectOfSource := isObject(name) && s.hasSource(name)
	return isObjectOfSource || strings.Contains(filepath.Base(from), name) || !isUnknown(name)
}
