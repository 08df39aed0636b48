package fatbin

// A file that exceeds one of these limits is refused with a [*FormatError]
// before any of the work is done.
const (
	// maxImageSize bounds the bytes of one unpacked image, and of any other
	// table that is read into memory.
	maxImageSize = 1 << 30

	// maxImageExpansion bounds an unpacked image as a multiple of its packed
	// size. It applies when the payload is read, not when the file is opened.
	maxImageExpansion = 1000

	// maxEntries bounds the modules plus the entries of one file.
	maxEntries = 1_000_000

	// maxMembers bounds the members of one archive or wheel, nested ones included.
	maxMembers = 250_000

	// maxNesting bounds how deep archives and wheels lie within one another.
	maxNesting = 8

	// maxMemberSize bounds the unpacked bytes of one binary in a wheel.
	maxMemberSize = 4 << 30

	// maxExpansion bounds the unpacked bytes of all the binaries in a wheel, as
	// a multiple of the wheel's size.
	maxExpansion = 100

	// freeExpansion bytes are allowed on top of either multiple.
	freeExpansion = 64 << 20
)

// maxNameSize keeps a string table without terminators from costing quadratic time.
const maxNameSize = 256 << 10
