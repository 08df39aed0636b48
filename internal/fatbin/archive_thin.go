package fatbin

import (
	"os"
	"path/filepath"
)

func (p *parser) readThinMember(a *archive, member archiveMember, at place) error {
	if at.diskPath == "" {
		return member.content.errorf(0, "a thin archive in a wheel cannot reach its member %s", member.name)
	}
	path := member.name
	if !filepath.IsAbs(path) {
		// Members are relative to the archive itself, not to a link to it.
		archivePath, err := filepath.EvalSymlinks(at.diskPath)
		if err != nil {
			return err
		}
		path = filepath.Join(filepath.Dir(archivePath), path)
	}
	handle, content, err := openRegular(path)
	if err != nil {
		return member.content.errorf(-memberHeaderSize, "a member of the thin archive cannot be read: %v", err)
	}
	source := &reopener{path: path, open: handle}
	defer source.release()
	content.source, content.path, content.member = source, a.path, a.member
	name := member.name
	if member.origin != 0 {
		inner, err := loneMember(content.within(name), member.origin)
		if err != nil {
			return err
		}
		content, name = inner.content, joinMembers(name, inner.name)
		content.member = a.member
	}
	at.diskPath = path
	return p.readMember(content.within(name), at.within(name))
}

// loneMember reads one member of an ordinary archive.
func loneMember(content region, origin uint64) (archiveMember, error) {
	a := &archive{region: content}
	// Up to two indexes come before the table of long names.
	offset := uint64(len(archiveMagic))
	for range 3 {
		if offset >= origin {
			break
		}
		table, err := a.memberAt(offset)
		if err != nil {
			return archiveMember{}, err
		}
		offset = table.next
	}
	return a.memberAt(origin)
}

// A reopener reads a file without holding it open, since a thin archive may
// have more members than a process may have open files.
type reopener struct {
	path string
	open *os.File // while the headers are read
}

func (r *reopener) release() {
	_ = r.open.Close()
	r.open = nil
}

func (r *reopener) ReadAt(buffer []byte, offset int64) (int, error) {
	if r.open != nil {
		return r.open.ReadAt(buffer, offset)
	}
	file, _, err := openRegular(r.path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.ReadAt(buffer, offset)
}
