package fatbin

// A file that exceeds one of these limits is refused with a [*FormatError]
// before any of the work is done.
const (
	// MaxImageSize bounds the bytes of one unpacked image, and of any other
	// table that is read into memory.
	MaxImageSize = 1 << 30

	// MaxImageExpansion bounds an unpacked image as a multiple of its packed
	// size. It applies when the payload is read, not when the file is opened.
	MaxImageExpansion = 1000

	// MaxEntries bounds the modules plus the entries of one file.
	MaxEntries = 1_000_000

	// MaxMembers bounds the members of one archive or wheel, nested ones included.
	MaxMembers = 250_000

	// MaxNesting bounds how deep archives and wheels lie within one another.
	MaxNesting = 8

	// MaxMemberSize bounds the unpacked bytes of one binary in a wheel.
	MaxMemberSize = 4 << 30

	// MaxExpansion bounds the unpacked bytes of all the binaries in a wheel, as
	// a multiple of the wheel's size.
	MaxExpansion = 100

	// FreeExpansion bytes are allowed on top of either multiple.
	FreeExpansion = 64 << 20
)

// maxNameSize keeps a string table without terminators from costing quadratic time.
const maxNameSize = 256 << 10
