package slots

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// makeflags is what MAKEFLAGS says about parallel jobs.
type makeflags struct {
	parallel bool
	jobs     int    // 0 when unlimited or not given
	auth     string // "fifo:PATH" or "READ,WRITE"
}

func parseMakeflags(text string) makeflags {
	var flags makeflags
	// Variable assignments follow a lone "--".
	text, _, _ = strings.Cut(text, " -- ")
	for word := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(word, "=")
		if count, ok := strings.CutPrefix(word, "-j"); ok {
			flags.jobs, _ = strconv.Atoi(count)
			flags.parallel = flags.jobs != 1
		} else if name == "--jobserver-auth" || name == "--jobserver-fds" {
			flags.auth, flags.parallel = value, true
		}
	}
	return flags
}

// A jobserver is a connection to make's pool of tokens. A taken token does not
// rest in this process's memory: the kernel moves it from make's pipe to a
// holding pipe, which another process can empty if this one is killed.
type jobserver struct {
	in, out    *os.File
	held, hold *os.File // the ends of the holding pipe
}

func (f makeflags) connect() *jobserver {
	in, out := f.openPool()
	if in == nil {
		return nil
	}
	server := &jobserver{in: in, out: out}
	var err error
	if server.held, server.hold, err = os.Pipe(); err != nil {
		server.close()
		return nil
	}
	return server
}

func (f makeflags) openPool() (in, out *os.File) {
	if path, ok := strings.CutPrefix(f.auth, "fifo:"); ok {
		if info, err := os.Stat(path); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
			return nil, nil
		}
		fifo, _ := os.OpenFile(path, os.O_RDWR, 0)
		return fifo, fifo
	}
	var read, write int
	if _, err := fmt.Sscanf(f.auth, "%d,%d", &read, &write); err != nil {
		return nil, nil
	}
	// Make may have closed them, and the numbers may be in other use by now.
	readPipe, writePipe := inheritedPipe(read), inheritedPipe(write)
	if readPipe == 0 || readPipe != writePipe {
		return nil, nil
	}
	return duplicate(read), duplicate(write)
}

// inheritedPipe returns the inode of a pipe that came from the parent, or 0.
func inheritedPipe(fd int) uint64 {
	var stat unix.Stat_t
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	if err != nil || flags&unix.FD_CLOEXEC != 0 || unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO {
		return 0
	}
	return stat.Ino
}

func duplicate(fd int) *os.File {
	copied, _ := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	return os.NewFile(uintptr(copied), "jobserver")
}

// take reports whether it got a token without waiting.
func (j *jobserver) take() bool {
	moved, _ := unix.Splice(int(j.in.Fd()), nil, int(j.hold.Fd()), nil, 1, unix.SPLICE_F_NONBLOCK)
	return moved == 1
}

// giveBack returns one token.
func (j *jobserver) giveBack() { _, _ = io.CopyN(j.out, j.held, 1) }

func (j *jobserver) close() {
	// Written, not spliced: spliced tokens would each fill one of the pool's 16
	// buffers, and make would then block for ever on returning a token of its own.
	_, _ = io.CopyN(j.out, j.held, int64(unread(j.held)))
	for _, file := range []*os.File{j.in, j.out, j.held, j.hold} {
		_ = file.Close()
	}
}

// unread counts the tokens in a pipe.
func unread(pipe *os.File) int {
	count, _ := unix.IoctlGetInt(int(pipe.Fd()), unix.TIOCINQ)
	return count
}
