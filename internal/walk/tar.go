package walk

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"
	"strconv"
	"strings"
)

// A Member is an entry of an archive.
type Member struct {
	Name string
	Kind MemberKind

	// Link is the target of a link.
	Link string

	// Content reads a regular file's bytes, and is valid until the next member.
	Content io.Reader
	Size    int64

	// Lasting is set when Content stays valid, and can be read beside that of other members.
	Lasting bool
}

// A MemberKind is the type of a member.
type MemberKind uint8

// The kinds of member.
const (
	RegularFile MemberKind = iota
	Folder
	SymbolicLink
	HardLink
	SpecialFile
)

// errNoEnd is for a tar file that stops between two members.
var errNoEnd = errors.New("it stops without the blocks that end a tar file")

// members reads a tar file or a Debian package. It ends after the first error.
func members(format format, archive io.Reader) iter.Seq2[Member, error] {
	next := tarMembers(archive)
	if format == debFormat {
		next = debMembers(archive)
	}
	return func(yield func(Member, error) bool) {
		for {
			member, err := next()
			if errors.Is(err, io.EOF) || !yield(member, err) || err != nil {
				return
			}
		}
	}
}

// An endWatcher tells a tar file that just stops from one that has its closing
// blocks. Package tar takes both for the end.
type endWatcher struct {
	io.Reader
	ended bool
}

func (w *endWatcher) Read(buffer []byte) (int, error) {
	n, err := w.Reader.Read(buffer)
	w.ended = n == 0 && errors.Is(err, io.EOF)
	return n, err
}

func tarMembers(archive io.Reader) func() (Member, error) {
	source := &endWatcher{Reader: archive}
	reader := tar.NewReader(source)
	return func() (Member, error) {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) && source.ended {
			return Member{}, errNoEnd
		}
		// Names are never used as paths.
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return Member{}, err
		}
		member := Member{Name: header.Name, Kind: SpecialFile}
		switch header.Typeflag {
		case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
			member.Kind, member.Content, member.Size = RegularFile, reader, header.Size
		case tar.TypeDir:
			member.Kind = Folder
		case tar.TypeSymlink:
			member.Kind, member.Link = SymbolicLink, header.Linkname
		case tar.TypeLink:
			member.Kind, member.Link = HardLink, header.Linkname
		}
		return member, nil
	}
}

// debMembers reads the plain ar format of deb(5), in which names are short and members are padded to an even size.
func debMembers(archive io.Reader) func() (Member, error) {
	const magicSize, headerSize, nameEnd, sizeAt, sizeEnd = 8, 60, 16, 48, 58
	unread, padding := &io.LimitedReader{R: archive, N: magicSize}, int64(0)
	hasData := false
	return func() (Member, error) {
		if _, err := io.CopyN(io.Discard, archive, unread.N+padding); errors.Is(err, io.EOF) {
			return Member{}, io.ErrUnexpectedEOF
		} else if err != nil {
			return Member{}, err
		}
		header := make([]byte, headerSize)
		if _, err := io.ReadFull(archive, header); errors.Is(err, io.EOF) && !hasData {
			return Member{}, errors.New("the package ends before its data.tar")
		} else if err != nil {
			return Member{}, err
		}
		size, err := strconv.ParseInt(strings.TrimSpace(string(header[sizeAt:sizeEnd])), 10, 64)
		if err != nil || size < 0 {
			return Member{}, fmt.Errorf("%q is not the header of a member", header)
		}
		name := strings.TrimRight(string(header[:nameEnd]), "/ ")
		hasData = hasData || strings.HasPrefix(name, "data.tar")
		unread.N, padding = size, size%2
		return Member{Name: name, Content: unread, Size: size}, nil
	}
}

// A tarIndex opens the files of a tar file in any order.
type tarIndex struct {
	files map[string]*io.SectionReader
	links map[string]string
}

// indexTar reads the headers of a tar file, and seeks past the content.
func indexTar(archive *io.SectionReader) (*tarIndex, error) {
	index := &tarIndex{files: map[string]*io.SectionReader{}, links: map[string]string{}}
	// The members are counted again if the file turns out to hold more than images.
	budget := newBudget(0, 0)
	archive = fromStart(archive)
	for reader := tar.NewReader(archive); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return index, nil
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return nil, fmt.Errorf("truncated or damaged: %w", err)
		}
		if err := budget.addMember(header.Name, header.Linkname); err != nil {
			return nil, err
		}
		switch name := cleanName(header.Name); header.Typeflag {
		case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
			offset, _ := archive.Seek(0, io.SeekCurrent)
			index.files[name] = io.NewSectionReader(archive, offset, header.Size)
		case tar.TypeSymlink:
			index.links[name] = path.Join(path.Dir(name), header.Linkname) // a layer that the file has already
		case tar.TypeLink:
			index.links[name] = cleanName(header.Linkname)
		}
	}
}

func (x *tarIndex) open(name string) (io.ReadCloser, int64, error) {
	name = cleanName(name)
	file := x.files[cmp.Or(x.links[name], name)]
	if file == nil {
		return nil, 0, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return io.NopCloser(fromStart(file)), file.Size(), nil
}
