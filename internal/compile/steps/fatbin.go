package steps

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gogpu/gogpu/internal/compile/action"
)

// The host compiler is nvcc's last step only because its source includes the
// fatbin, in a file that fatbinary writes:
//
//	asm(".section .nv_fatbin, \"a\"\n" "fatbinData:\n"
//	    ".quad 0x00100001ba55ed50,0x0000000000001e50, ...\n"
//	    ".text\n");
//	extern const unsigned long long fatbinData[972];
//
// The compiler does nothing with the data but hand it to the assembler. So an
// early host compile gets this file without the array's size, and with one line
// in place of the data: an .include of a named pipe. The compiler runs beside
// cicc and ptxas, and then the assembler blocks on the pipe until gogpu writes
// the real lines to it.
//
// The frame around the data comes from a run of fatbinary without images. The
// attempt counts only if the real file has that same frame, the assembler read
// the pipe, and the compiler succeeded. Otherwise the step is run again as nvcc
// would run it.
//
// Only a compile that writes a draft starts early (see host.go), so that an error
// in ptxas leaves the user's earlier object alone, as it does under nvcc.

// The early attempt finds the fatbin's file by the name that fatbinary will write. So it
// gets a folder of its own, with links to its two other generated files.
const (
	earlyFolder = prefix + "early"
	earlyDraft  = draft + ".early.o"
	fatbinPipe  = earlyFolder + "/pipe"
)

// A pendingFatbin is the input of a host compile that starts early.
type pendingFatbin struct {
	*run
	frame string

	// pipe is open for reading too, since the assembler may open it more than once.
	pipe *os.File

	// delivered tells whether the assembler read all the data.
	delivered chan bool
}

// earlyHost returns nil unless an early start gives the very same object. Debug
// information would lack the size of the array, and name the other folder.
func (r *run) earlyHost() earlyStart {
	if !r.isDrafted || wantsHostDebugInformation(r.listed.last().args) {
		return nil
	}
	return &pendingFatbin{run: r}
}

func (p *pendingFatbin) needs() []*step {
	return []*step{p.listed.first(action.Cudafe), p.listed.hostsCicc}
}

// pays only if device code is really being compiled. Otherwise the object is likely to be in the cache too.
func (p *pendingFatbin) pays() bool {
	return slices.ContainsFunc(p.tasks, func(t *task) bool { return t.isOfOneArch() && t.runsAt() == action.Here })
}

func (p *pendingFatbin) embedded() string {
	return p.listed.first(action.Fatbinary).value("--embedded-fatbin")
}

// splitEmbedded separates the lines of data in fatbinary's file from their
// frame, which gets a line that includes the pipe.
func (p *pendingFatbin) splitEmbedded(path string) (frame string, data []byte, ok bool) {
	text, err := os.ReadFile(p.workspace.Path(path))
	const opening, closing = `".quad `, `\n"` + "\n"
	start := bytes.Index(text, []byte("\n"+opening)) + 1
	if err != nil || start == 0 {
		return "", nil, false
	}
	rest := text[start:]
	for bytes.HasPrefix(rest, []byte(opening)) {
		line, after, closed := bytes.Cut(rest[1:], []byte(closing))
		if !closed {
			return "", nil, false
		}
		data, rest = append(append(data, line...), '\n'), after
	}
	unsized := regexp.MustCompile(`fatbinData\[\d+\]`).ReplaceAll(rest, []byte("fatbinData[]"))
	return fmt.Sprintf(`%s".include \"%s\"%s%s`, text[:start], fatbinPipe, closing, unsized), data, true
}

func (p *pendingFatbin) begin(job *action.Job) bool {
	const empty = earlyFolder + ".c"
	framer := p.jobOf(p.listed.first(action.Fatbinary))
	framer.Args = slices.DeleteFunc(slices.Clone(framer.Args), func(word string) bool { return strings.Contains(word, prefix) })
	framer.Args = append(framer.Args, "--embedded-fatbin="+empty)
	if p.listed.first(action.Fatbinary).args == nil || framer.RunAtOnce(p.Guard).Err != nil {
		return false
	}
	var ok bool
	if p.frame, _, ok = p.splitEmbedded(empty); !ok {
		return false
	}
	source, stub := p.hostSource(), p.listed.hostsCicc.value("--stub_file_name")
	inFolder := func(path string) string { return p.workspace.Path(filepath.Join(earlyFolder, filepath.Base(path))) }
	err := errors.Join(
		os.Mkdir(p.workspace.Path(earlyFolder), 0o700),
		os.Link(p.workspace.Path(source), inFolder(source)),
		os.Link(p.workspace.Path(stub), inFolder(p.listed.hostStub)),
		os.WriteFile(inFolder(p.embedded()), []byte(p.frame), 0o600))
	if err == nil {
		p.pipe, err = createPipe(p.workspace.Path(fatbinPipe))
	}
	if err == nil {
		// When this empty line is gone, the assembler has arrived.
		_, err = p.pipe.WriteString("\n")
	}
	job.Args = replaced(replaced(job.Args, source, filepath.Join(earlyFolder, filepath.Base(source))), draft, earlyDraft)
	return err == nil
}

// holdsCore is false once the assembler waits. When it goes on, no other step is left.
func (p *pendingFatbin) holdsCore() bool {
	count, err := unread(p.pipe)
	return err == nil && count > 0
}

func (p *pendingFatbin) supply() bool {
	frame, data, ok := p.splitEmbedded(p.embedded())
	if ok = ok && frame == p.frame; !ok {
		// The assembler must still be let go, so that the attempt ends.
		data = nil
	}
	p.delivered = make(chan bool, 1)
	go func() { p.delivered <- p.feed(data) && ok }()
	return true
}

// feed writes the data, and closes the pipe once it has been read. If the
// assembler never comes, it ends when the pipe is closed from outside.
func (p *pendingFatbin) feed(data []byte) bool {
	_, err := p.pipe.Write(data)
	for count := 1; err == nil && count > 0; count, err = unread(p.pipe) {
		time.Sleep(time.Millisecond)
	}
	// An assembler that is a script may run again, and must not wait for a second feeding.
	plain := p.workspace.Path(earlyFolder + "/data")
	return errors.Join(err, os.WriteFile(plain, data, 0o600), os.Rename(plain, p.workspace.Path(fatbinPipe)), p.pipe.Close()) == nil
}

func (p *pendingFatbin) accept(result action.Result) bool {
	p.close()
	// A message about a generated file would name the wrong folder.
	return <-p.delivered && result.Err == nil && !bytes.Contains(result.Stderr, []byte(earlyFolder)) &&
		os.Rename(p.workspace.Path(earlyDraft), p.workspace.Path(draft)) == nil
}

func (p *pendingFatbin) close() { _ = p.pipe.Close() }
