// Package fatbin reads device code out of files: ELF and PE programs, libraries
// and objects, archives, fatbins, cubins and PTX. It knows no policy.
//
// Opening a file reads headers only. A payload is read and unpacked when a
// method of [Module] needs it. A [File] and its modules are read-only: no method
// changes them, callers must not, and so they are safe for concurrent use.
package fatbin

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/gogpu/gogpu/gencode"
)

// A Format is a kind of file, named as messages name it.
type Format string

// The formats.
const (
	Program       Format = "program"
	SharedLibrary Format = "shared library"
	Object        Format = "object"
	Archive       Format = "archive"
	Fatbin        Format = "fatbin"
	Cubin         Format = "cubin"
	PTX           Format = "PTX"
	Bitcode       Format = "LLVM bitcode"
)

// IsLinked reports whether the format is that of a linker's output.
func (f Format) IsLinked() bool { return f == Program || f == SharedLibrary }

// A File is one file and the device code in it.
type File struct {
	Path   string
	Member string // within the wheel or folder at Path, with forward slashes
	Format Format
	OS     gencode.OS // of a host file, or empty

	// Processor is that of a host file, or of the first one in an archive.
	Processor Processor

	Modules []*Module

	// Unread lists the parts that may hold device code and could not be read.
	Unread []Unread

	Soname     string   // the name that a shared library gives itself, or empty
	Needed     []string // the shared libraries or DLLs that it loads
	SearchPath []string // its RUNPATH, or else its RPATH, with $ORIGIN unexpanded
	HasRunpath bool     // SearchPath is a RUNPATH, which the libraries that it loads do not inherit

	content     region
	closer      io.Closer
	hasWrappers bool

	// hosts are the host files in it. unsearched are those whose plain data has not been searched for device code.
	hosts, unsearched []*Host
}

// Open reads the headers of one file, which is not a wheel or a folder.
func Open(path string) (*File, error) {
	handle, content, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	file, err := newFile(content, path)
	if err != nil {
		_ = handle.Close()
		return nil, err
	}
	file.closer = handle
	return file, nil
}

// Close releases a file from [Open]. Its modules cannot be read afterwards.
func (f *File) Close() error {
	if f.closer == nil {
		return nil
	}
	return f.closer.Close()
}

// A parser gathers the modules of one file, across archive members.
type parser struct {
	file             *File
	entries, members int
	twins            twinTable
}

// A place says where some content was found.
type place struct {
	diskPath string // of the file that holds it, or empty within a wheel
	member   string // of an archive
	depth    int
}

func newFile(content region, diskPath string) (*File, error) {
	p := parser{file: &File{Path: content.path, Member: content.member, content: content}}
	format, err := p.read(content, place{diskPath: diskPath})
	if err != nil {
		return nil, err
	}
	p.file.Format, p.file.unsearched = format, p.file.hosts
	if p.entries <= maxRememberedEntries {
		for _, module := range p.file.Modules {
			module.remember()
		}
	}
	return p.file, nil
}

func (p *parser) read(content region, at place) (Format, error) {
	head, err := content.head(sniffSize)
	if err != nil {
		return "", err
	}
	switch sniff(head) {
	case elfSignature:
		return p.readELF(content, at)
	case fatbinSignature:
		return Fatbin, p.readFatbins(content, at, false)
	case archiveSignature:
		return Archive, p.readArchive(content, at)
	case coffSignature:
		return p.readCOFF(content, at)
	case ptxSignature:
		return PTX, p.readPTX(content, at)
	case bitcodeSignature:
		return Bitcode, p.readBitcode(content, at)
	case cutSignature:
		return "", content.errorf(content.size, "truncated: the file ends within its magic number")
	case zipSignature:
		return "", fmt.Errorf("%s is a zip file, not one binary: %w", content.path, ErrUnknownFormat)
	default:
		return "", unknownFormat(content.path)
	}
}

func (p *parser) add(module *Module, at place) error {
	module.Member, module.Offset = at.member, module.content.start
	p.file.Modules = append(p.file.Modules, module)
	return p.count(module.content)
}

func (p *parser) count(where region) error {
	if p.entries++; p.entries > maxEntries {
		return where.errorf(0, "the file is over the limit of %d modules and entries", maxEntries)
	}
	return nil
}

// A symbol is a global symbol of host code.
type symbol struct {
	name    string
	defined bool
}

// ImportedSymbols returns the sorted names that the host code uses and does not define.
func (f *File) ImportedSymbols() ([]string, error) {
	used, defined, err := f.symbols()
	return slices.DeleteFunc(used, func(name string) bool {
		_, found := slices.BinarySearch(defined, name)
		return found
	}), err
}

// ExportedSymbols returns the sorted names that the host code defines for other files.
func (f *File) ExportedSymbols() ([]string, error) {
	_, defined, err := f.symbols()
	return defined, err
}

func (f *File) symbols() (used, defined []string, err error) {
	for _, host := range f.hosts {
		symbols, err := host.globalSymbols()
		if err != nil {
			return nil, nil, err
		}
		for _, s := range symbols {
			if s.defined {
				defined = append(defined, s.name)
			} else {
				used = append(used, s.name)
			}
		}
	}
	return sortedSet(used), sortedSet(defined), nil
}

// sortedSet sorts a list in place, and drops its repeats.
func sortedSet[T cmp.Ordered](list []T) []T {
	slices.Sort(list)
	return slices.Compact(list)
}
