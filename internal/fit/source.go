package fit

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gogpu/gogpu/internal/fatbin"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/judge"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/rewrite"
	"github.com/gogpu/gogpu/internal/walk"
)

// A source is the binary, wheel or folder that was named. Its files go by their
// members, as in package walk, and the member of the source itself is empty.
type source struct {
	// path is as the user wrote it, and real has its links resolved.
	path, real string
	spool      *spool
	options    walk.Options

	// members are in the order of a walk, with each folder before what it holds.
	members []string
	infos   map[string]fs.FileInfo

	// unlisted is the first reason why members are missing. That matters only to a
	// copy, since the search for binaries reports all of them that are not excluded.
	unlisted error

	wheels map[string]*wheel

	mutex  sync.Mutex
	opened []*os.File
}

func openSource(named string, options walk.Options, spool *spool) (*source, error) {
	s := &source{path: named, real: fsutil.RealPath(named), spool: spool, options: options, infos: map[string]fs.FileInfo{}, wheels: map[string]*wheel{}}
	if walk.IsReference(named) {
		return nil, problem.New("%s is an image, and gogpu fit takes a binary, a wheel or a folder", named).Fix("run gogpu fit --in-place in the image's Dockerfile")
	}
	if _, err := os.Stat(named); err != nil {
		return nil, err
	}
	return s, filepath.WalkDir(s.real, func(file string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		switch member := s.memberOf(file); {
		case err == nil:
			s.members, s.infos[member] = append(s.members, member), info
		case member == "":
			return err
		default:
			s.unlisted = cmp.Or(s.unlisted, err)
		}
		return nil
	})
}

func (s *source) close() {
	for _, file := range s.opened {
		_ = file.Close()
	}
}

func (s *source) isFolder() bool { return s.infos[""].IsDir() }
func (s *source) isBinary() bool { return !s.isFolder() && !s.isWheel("") }

func (s *source) isWheel(member string) bool {
	return s.infos[member].Mode().IsRegular() && strings.HasSuffix(path.Join(s.path, member), ".whl")
}

func (s *source) pathOf(member string) string { return filepath.Join(s.real, member) }

func (s *source) memberOf(path string) string {
	return strings.TrimPrefix(filepath.ToSlash(path[len(s.real):]), "/")
}

// open returns the content of a file, which is valid until the source is closed.
func (s *source) open(member string) (rewrite.Content, error) {
	file, size, err := fatbin.OpenRegular(s.pathOf(member))
	if err != nil {
		return nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.opened = append(s.opened, file)
	return io.NewSectionReader(file, 0, size), nil
}

// find returns the files that hold device code.
func (s *source) find(ctx context.Context, inPlace bool) ([]*binary, error) {
	if s.isBinary() {
		b, err := s.single(inPlace)
		return []*binary{b}, err
	}
	// A sighting is what is kept of a file from its visit.
	type sighting struct {
		size     int64
		obstacle string
	}
	var mutex sync.Mutex
	seen := map[*walk.Item]sighting{}
	listing := walk.Path(ctx, s.path, s.options, func(item *walk.Item, file *fatbin.File, content *io.SectionReader) {
		if hasCode(file) {
			mutex.Lock()
			defer mutex.Unlock()
			seen[item] = sighting{content.Size(), obstacle(file)}
		}
	})
	var binaries []*binary
	for _, item := range listing.Items {
		if item.Err != nil && ctx.Err() == nil {
			return nil, s.unreadable(item)
		}
		if sighting, found := seen[item]; found {
			b := s.newBinary(item, sighting.size)
			if isPackageOfNVIDIA(b.Package) {
				b.leave(byLicence)
			} else if sighting.obstacle != "" {
				b.leave("%s", sighting.obstacle)
			} else if err := s.locate(b, item); err != nil {
				return nil, err
			}
			binaries = append(binaries, b)
		}
	}
	if len(binaries) == 0 && ctx.Err() == nil {
		return nil, s.lacksCode()
	}
	return binaries, context.Cause(ctx)
}

// hasCode takes a damaged module for code, so that judging it reports the damage.
func hasCode(file *fatbin.File) bool {
	return slices.ContainsFunc(file.Modules, func(m *fatbin.Module) bool { empty, err := m.Empty(); return err != nil || !empty })
}

func (s *source) lacksCode() error {
	return problem.New("%s holds no device code, so there is nothing to fit", s.path).Fix("name the file or the folder that has the CUDA kernels")
}

func (s *source) unreadable(item *walk.Item) error {
	p := problem.Of(item.Err)
	if s.isFolder() {
		p.Fix("get a sound copy of it, or leave it as it is with --exclude /%s", s.onDisk(item.Member))
	}
	return p
}

func (s *source) single(inPlace bool) (*binary, error) {
	file, err := fatbin.Open(s.path)
	if err != nil {
		return nil, problem.Of(err).Fix("name a sound program, shared library, .fatbin file, wheel or folder")
	}
	defer file.Close()
	switch {
	case !canRewrite(file.Format):
		return nil, problem.New("cannot fit %s, since its format is %q", s.path, file.Format).Fix("name the program or the shared library that it goes into")
	case !hasCode(file):
		if whole, err := file.WithData(); err != nil {
			return nil, err
		} else if !hasCode(whole) {
			return nil, s.lacksCode()
		}
	}
	b := s.newBinary(walk.ItemOf(s.path), s.infos[""].Size())
	isElsewhere := func(cache string) bool { return !fsutil.Within(cache, fsutil.RealPath(filepath.Dir(s.path))) }
	switch {
	case isPackageOfNVIDIA(b.Package):
		b.leave(byLicence)
	case inPlace && slices.ContainsFunc(cachesAbove(s.real), isElsewhere):
		b.leave("it is a link into a package manager's cache")
	default:
		b.open = func() (rewrite.Content, error) { return s.open("") }
	}
	return b, nil
}

func (s *source) newBinary(item *walk.Item, size int64) *binary {
	b := &binary{at: fatbin.Location{Path: s.path, Member: item.Member}, subject: judge.Subject{Installed: item.Installed}, names: []string{item.Member}}
	b.Name, b.Before, b.After = item.Member, size, size
	if item.Member == "" {
		b.Name = filepath.Base(s.path)
	}
	if item.Package != nil {
		b.Package, b.Version = item.Package.Name, item.Package.Version
	}
	return b
}

// onDisk returns the start of a member that is a file or a folder here. The rest is inside an archive, or behind a link.
func (s *source) onDisk(member string) string {
	for s.infos[member] == nil {
		member = strings.TrimPrefix(path.Dir("/"+member), "/")
	}
	return member
}

// locate says how to open a binary, or why it is left as it is.
func (s *source) locate(b *binary, item *walk.Item) error {
	member := item.Member
	if resolved := fsutil.RealPath(s.pathOf(member)); s.isFolder() && item.Outside == "" && fsutil.Within(s.real, resolved) {
		member = s.memberOf(resolved)
	}
	holder := s.onDisk(member)
	switch mode := s.infos[holder].Mode(); {
	case item.Outside != "" || mode&fs.ModeSymlink != 0:
		b.leave("it is a link to a file outside the folder")
	case s.isInCache(holder):
		b.leave("it is in a package manager's cache")
	case holder == member && mode.IsRegular():
		b.names = append(s.namesOf(member), item.Member)
		b.open = func() (rewrite.Content, error) { return s.open(member) }
	case s.isWheel(holder):
		return s.locateInWheel(b, holder, strings.TrimPrefix(member[len(holder):], "/"))
	default:
		b.leave("it is in an archive other than a wheel")
	}
	return nil
}

// namesOf returns a file's member, and then those of its hard links that are to be replaced with it.
func (s *source) namesOf(member string) []string {
	isOtherName := func(other string) bool {
		return other != member && os.SameFile(s.infos[member], s.infos[other]) && !s.isInCache(other) && !s.isExcluded(other)
	}
	return append([]string{member}, lists.Filter(s.members, isOtherName)...)
}

func (s *source) isExcluded(member string) bool {
	return slices.ContainsFunc(s.options.Exclude, func(pattern string) bool { return walk.Matches(pattern, s.path, member) })
}

// isInCache reports a member in a cache within the folder. The folder itself may lie anywhere.
func (s *source) isInCache(member string) bool {
	return slices.ContainsFunc(cachesAbove(s.pathOf(member)), func(cache string) bool { return len(cache) > len(s.real) })
}

// cachesAbove knows where conda, uv and pip keep the packages that they install from.
func cachesAbove(file string) (caches []string) {
	for folder := range fsutil.Upward(filepath.Dir(file)) {
		name := filepath.Base(folder)
		has := func(name string) bool { return fsutil.Exists(filepath.Join(folder, name)) }
		isOfConda := name == "pkgs" && (has("../conda-meta") || has("urls.txt"))
		if isOfConda || name == ".cache" || strings.HasPrefix(name, "archive-v") {
			caches = append(caches, folder)
		}
	}
	return caches
}
