package fatbin

import (
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/text/charset"
)

// maxPreambleSize is how far into a file its .version directive is looked for.
const maxPreambleSize = 1 << 20

// mayBePTX reports whether the first bytes of a file are PTX, or comments that PTX may follow.
func mayBePTX(head []byte) bool {
	s := ptxScanner{text: charset.Decode(head)}
	first := s.next()
	// A token at the very end may have been cut short.
	undecided := len(head) == sniffSize && s.offset == len(s.text) && len(first) < len(".version")
	return first == ".version" || undecided
}

func (p *parser) readPTX(content region, at place) error {
	head, err := content.head(maxPreambleSize)
	if err != nil {
		return err
	}
	// Assemblers have a .version directive too, with a quoted string.
	s := ptxScanner{text: charset.Decode(head)}
	if s.next() != ".version" || strings.IndexAny(s.next(), "0123456789") != 0 {
		return unknownFormat(content.path)
	}
	if head[0] >= 0x80 {
		return content.errorf(0, "the PTX begins with a byte order mark, which NVIDIA's PTX compiler refuses; save it as plain ASCII")
	}
	return p.readBare(content, at, parsePTX)
}

// parsePTX reads the statements at the top level of PTX text. That finds its
// kernels, and any cut but one between two statements.
func parsePTX(content region) (deviceCode, error) {
	raw, err := content.bytes("the PTX")
	if err != nil {
		return deviceCode{}, err
	}
	source, padding, _ := strings.Cut(string(raw), "\x00")
	if strings.Trim(padding, "\x00") != "" {
		return deviceCode{}, content.errorf(int64(len(source)), "damaged: there is a zero byte within the PTX")
	}
	p := newPTXParser(source, content)
	if err := p.header(); err != nil {
		return deviceCode{}, err
	}
	for token := p.next(); token != ""; token = p.next() {
		if err := p.statement(token); err != nil {
			return deviceCode{}, err
		}
	}
	if p.openComment {
		return deviceCode{}, p.errorf(p.offset, "truncated: the PTX ends within a comment")
	}
	p.resolveBodies()
	return p.code, nil
}

type ptxParser struct {
	ptxScanner
	content   region
	code      deviceCode
	functions map[string]*ptxFunction
}

func newPTXParser(source string, content region) *ptxParser {
	return &ptxParser{ptxScanner: ptxScanner{text: source}, content: content, code: deviceCode{empty: true}, functions: map[string]*ptxFunction{}}
}

func (p *ptxParser) errorf(offset int, format string, args ...any) error {
	return p.content.errorf(min(int64(offset), p.content.size), format, args...)
}

func (p *ptxParser) header() error {
	directive, version := p.next(), p.next()
	isa, err := gencode.ParseVersion(version)
	if directive != ".version" || err != nil || !strings.Contains(version, ".") {
		return p.errorf(p.offset, "truncated or damaged: PTX begins like \".version 8.4\", not \"%.20s %.20s\"", directive, version)
	}
	p.code.image = gencode.Image{Kind: gencode.PTX, ISA: isa, Toolkit: gencode.ReleaseOfISA(isa)}
	if p.next() != ".target" {
		return p.errorf(p.offset, "truncated or damaged: the PTX has no .target directive after its .version")
	}
	if p.code.image.Arch, _ = p.targetList(); p.code.image.Arch.Capability == 0 {
		return p.errorf(p.offset, "truncated or damaged: the .target directive of the PTX names no architecture")
	}
	return nil
}

// targetList reads what follows a .target directive, as in "sm_90a, debug".
func (s *ptxScanner) targetList() (arch gencode.Arch, debug bool) {
	for {
		word := s.next()
		if named, ok := parseTarget(word); ok {
			arch = named
		}
		debug = debug || word == "debug"
		if ahead := *s; ahead.next() != "," {
			return arch, debug
		}
		s.next()
	}
}

func parseTarget(word string) (gencode.Arch, bool) {
	prefix, number, _ := strings.Cut(word, "_")
	if prefix != "sm" && prefix != "compute" {
		return gencode.Arch{}, false
	}
	// Drivers still compile PTX for sm_10 to sm_13, which no toolkit of ours builds.
	if old, err := strconv.Atoi(number); err == nil && old >= 10 && old <= 13 {
		return gencode.Arch{Capability: gencode.Capability(old)}, true
	}
	arch, err := gencode.ParseArch(word)
	return arch, err == nil
}

// statement reads from the first token of a statement to its end.
func (p *ptxParser) statement(first string) error {
	start := p.offset - len(first)
	switch first {
	case ".address_size":
		p.next()
		return nil
	case ".target", ".file", ".loc", "#", "@":
		p.skipLine()
		return nil
	case ".section", ".pragma", ".extern", ";":
	default:
		p.code.empty = false
	}
	var d ptxDeclaration
	var previous string
	var depth int
	for token := first; token != ""; previous, token = token, p.next() {
		switch {
		case token == "{":
			depth++
		case token == "}":
			if depth--; depth < 0 {
				return p.errorf(p.offset-1, "damaged: the PTX closes a brace that it did not open")
			}
			if depth == 0 && !d.initialised {
				p.define(&d)
				return nil
			}
		case depth > 0:
			if d.kind == ".entry" || d.kind == ".func" {
				d.function.note(token, previous, p.ptxScanner)
			}
		case token == ";" && !d.endsPragma(previous):
			isVariable := d.kind == ".global" || d.kind == ".const"
			if isVariable && first != ".extern" && d.name != "" {
				p.code.addVariable(d.name)
			}
			return nil
		default:
			d.note(token)
		}
	}
	return p.errorf(start, "truncated: the PTX ends within the statement that begins here")
}

// A ptxDeclaration is a statement at the top level, as far as it has been read.
type ptxDeclaration struct {
	kind        string // the directive that says what is declared
	name        string
	parentheses int
	initialised bool // "x[2] = {1, 2};" does not end at its brace
	function    ptxFunction
	parameters  ptxParameters
}

func (d *ptxDeclaration) note(token string) {
	switch {
	case token == "(":
		d.parentheses++
	case token == ")":
		d.parentheses--
	case token == "=":
		d.initialised = true
	case d.parentheses > 0:
		d.parameters.note(token)
	case d.name != "":
	case token == ".entry" || token == ".func" || token == ".global" || token == ".const":
		d.kind = token
	case d.kind != "" && token[0] != '.' && !isDigit(token[0]):
		d.name = token
	}
}

// endsPragma reports whether a semicolon ends a pragma between a kernel's parameters and its body.
func (d *ptxDeclaration) endsPragma(previous string) bool {
	return d.kind == ".entry" && strings.HasPrefix(previous, `"`)
}

// define records a declaration that had a body.
func (p *ptxParser) define(d *ptxDeclaration) {
	if d.name == "" {
		return
	}
	p.functions[d.name] = &d.function
	if d.kind == ".entry" {
		p.code.Kernels, p.code.empty = append(p.code.Kernels, Kernel{Name: strings.Clone(d.name), Parameters: d.parameters.sizes}), false
	}
}

// A ptxScanner splits PTX into words, strings and single other characters.
type ptxScanner struct {
	text        string
	offset      int
	openComment bool
}

// next returns the next token, or "" at the end.
func (s *ptxScanner) next() string {
	for s.offset < len(s.text) {
		start := s.offset
		rest := s.text[start:]
		s.offset++
		switch c := rest[0]; {
		case c == ' ' || c >= '\t' && c <= '\r':
			continue
		case strings.HasPrefix(rest, "//"):
			s.skipLine()
			continue
		case strings.HasPrefix(rest, "/*"):
			_, after, closed := strings.Cut(rest[2:], "*/")
			s.offset, s.openComment = len(s.text)-len(after), !closed
			continue
		case c == '"':
			if end := strings.IndexAny(rest[1:], "\"\n"); end >= 0 {
				s.offset += end + 1
			} else {
				s.offset = len(s.text)
			}
		case isWordByte(c):
			for s.offset < len(s.text) && isWordByte(s.text[s.offset]) {
				s.offset++
			}
		}
		return s.text[start:s.offset]
	}
	return ""
}

func (s *ptxScanner) skipLine() {
	_, after, _ := strings.Cut(s.text[s.offset:], "\n")
	s.offset = len(s.text) - len(after)
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isWordByte(c byte) bool {
	isLetter := c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z'
	return isLetter || isDigit(c) || c == '_' || c == '.' || c == '$' || c == '%'
}
