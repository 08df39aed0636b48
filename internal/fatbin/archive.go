package fatbin

import (
	"encoding/binary"
	"strconv"
	"strings"
)

// An archive is a static library in the GNU, BSD or Microsoft layout.
type archive struct {
	region
	thin      bool // the members are other files, named by their paths
	longNames string
}

type archiveMember struct {
	name    string
	content region // empty for a member of a thin archive
	next    uint64

	// origin is the offset of the member's header in the archive at name, for
	// a thin archive that was made from an ordinary one.
	origin uint64
}

func (p *parser) readArchive(content region, at place) error {
	if at.depth >= maxNesting {
		return content.errorf(0, "archives are nested over the limit of %d deep", maxNesting)
	}
	first := uint64(len(archiveMagic))
	magic, err := content.read(0, first, "the magic number")
	if err != nil {
		return err
	}
	a := &archive{region: content, thin: string(magic) == thinArchiveMagic}
	for offset := first; offset < uint64(a.size); {
		if p.members++; p.members > maxMembers {
			return a.errorf(int64(offset), "the archive is over the limit of %d members", maxMembers)
		}
		member, err := a.memberAt(offset)
		switch {
		case err != nil:
		case isIndex(member.name) && offset == first:
			err = a.checkIndex(member)
		case isIndex(member.name) || member.name == "//":
		case a.thin:
			err = p.readThinMember(a, member, at)
		default:
			err = p.readMember(member.content.within(member.name), at.within(member.name))
		}
		if err != nil {
			return err
		}
		offset = member.next
	}
	return nil
}

func (at place) within(member string) place {
	return place{diskPath: at.diskPath, member: joinMembers(at.member, member), depth: at.depth + 1}
}

func isIndex(name string) bool {
	return name == "/" || name == "/SYM64/" || strings.HasPrefix(name, "/<") || strings.HasPrefix(name, "__.SYMDEF")
}

// memberAt reads the header at offset. If that member is the table of long names, it is kept for the later ones.
func (a *archive) memberAt(offset uint64) (archiveMember, error) {
	raw, err := a.read(offset, memberHeaderSize, "the header of an archive member")
	if err != nil {
		return archiveMember{}, err
	}
	header := string(raw)
	size, err := strconv.ParseUint(strings.TrimSpace(header[48:58]), 10, 64)
	if err != nil || !strings.HasSuffix(header, memberHeaderEnd) {
		return archiveMember{}, a.errorf(int64(offset), "damaged: the header of an archive member should begin here")
	}
	member := archiveMember{name: strings.TrimRight(header[:16], " ")}
	isTable := isIndex(member.name) || member.name == "//"
	if a.thin && !isTable {
		size = 0
	}
	if member.content, err = a.sub(offset+memberHeaderSize, size, "an archive member"); err != nil {
		return archiveMember{}, err
	}
	member.next = offset + memberHeaderSize + size + size%2
	switch {
	case member.name == "//":
		names, err := member.content.bytes("the table of member names")
		a.longNames = string(names)
		return member, err
	case !isTable && !a.resolveName(&member):
		return archiveMember{}, a.errorf(int64(offset), "damaged: the name of an archive member cannot be found from %q", header[:16])
	default:
		return member, nil
	}
}

// maxMemberName is the longest path that Linux opens.
const maxMemberName = 4096

// resolveName replaces the name in a header by the one that it stands for.
func (a *archive) resolveName(member *archiveMember) bool {
	if digits, ok := strings.CutPrefix(member.name, "#1/"); ok && digits != "" {
		// BSD puts the name before the content.
		size, err := strconv.ParseUint(digits, 10, 64)
		if err != nil || size > maxMemberName {
			return false
		}
		name, err := member.content.read(0, size, "a name")
		member.name = strings.TrimRight(string(name), "\x00")
		member.content.start, member.content.size = member.content.start+int64(size), member.content.size-int64(size)
		return err == nil
	}
	if reference, ok := strings.CutPrefix(member.name, "/"); ok {
		// GNU ar can leave a slash at the end of the field.
		digits, origin, _ := strings.Cut(strings.TrimRight(reference, " /"), ":")
		start, err := strconv.ParseUint(digits, 10, 64)
		if err != nil || start >= uint64(len(a.longNames)) {
			return false
		}
		rest := a.longNames[start:]
		end := strings.IndexAny(rest[:min(len(rest), maxMemberName)], "\n\x00")
		if end < 0 {
			return false
		}
		member.name = rest[:end]
		member.origin, _ = strconv.ParseUint(origin, 10, 64)
	}
	member.name = strings.TrimSuffix(member.name, "/")
	return true
}

// checkIndex finds an archive that was cut between two members: its index of symbols points past the end.
func (a *archive) checkIndex(index archiveMember) error {
	// BSD has a size in bytes, then pairs of a name and an offset. GNU has a count, then offsets.
	width, stride, decode := uint64(4), uint64(4), func(b []byte) uint64 { return uint64(binary.BigEndian.Uint32(b)) }
	switch index.name {
	case "/":
	case "/SYM64/":
		width, stride, decode = 8, 8, binary.BigEndian.Uint64
	case "__.SYMDEF", "__.SYMDEF SORTED":
		stride, decode = 8, func(b []byte) uint64 { return uint64(le.Uint32(b)) }
	default:
		return nil
	}
	const what = "the archive's index"
	d := decoderOf(index.content)
	count := decode(d.header(0, width, what))
	if stride != width {
		count /= stride
	}
	for b := range records(d.table(width, count, stride, what), int(stride)) {
		if offset := decode(b[stride-width:]); offset >= uint64(a.size) {
			return a.errorf(a.size, "truncated: the archive ends here, and its index names a member at offset %d", offset)
		}
	}
	return d.err
}
