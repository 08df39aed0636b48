package guards

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/gogpu/gogpu/gencode"
)

// refused marks the place of an #error.
const refused = "#error"

// A language holds the patterns of the preprocessor.
type language struct{ directive, word, defined, inlineTest, targetTest *regexp.Regexp }

func newLanguage() *language {
	return &language{
		directive:  regexp.MustCompile(`^\s*#\s*(\w+)\s*(.*?)\s*$`),
		word:       regexp.MustCompile(`\w+`),
		defined:    regexp.MustCompile(`\bdefined\s*(?:\(\s*(\w+)\s*\)|(\w+))`),
		inlineTest: regexp.MustCompile(`__CUDA_ARCH__\s*[<>=!]=?\s*\w+`),
		targetTest: regexp.MustCompile(`NV_(PROVIDES|IS_EXACTLY|HAS_FEATURE)_SM_(\d+)`),
	}
}

// A pass is the preprocessor's way through a source for one architecture. It expands no macro that has parameters.
type pass struct {
	*Source
	arch     gencode.Arch
	macros   map[string]string
	included map[*file]bool
	places   map[place]bool
}

func (s *Source) follow(arch gencode.Arch) *pass {
	number := strconv.Itoa(10 * int(arch.Capability))
	p := &pass{Source: s, arch: arch, macros: map[string]string{"__CUDA_ARCH__": number}, included: map[*file]bool{}, places: map[place]bool{}}
	maps.Copy(p.macros, s.defines)
	if arch.Variant != gencode.Plain {
		p.macros["__CUDA_ARCH_FAMILY_SPECIFIC__"] = number
	}
	if arch.Variant == gencode.Specific {
		p.macros["__CUDA_ARCH_SPECIFIC__"], p.macros[fmt.Sprintf("__CUDA_ARCH_FEAT_SM%d_ALL", int(arch.Capability))] = number, "1"
	}
	p.read(s.files[0])
	return p
}

// A branch is one level of #if. It is done once any of its arms has been taken, or if it lies in skipped text.
type branch struct{ isActive, isDone bool }

func (p *pass) read(f *file) {
	p.included[f] = true
	branches := []branch{{isActive: true}}
	for i, line := range f.lines {
		top, text := &branches[len(branches)-1], strings.TrimSpace(line)
		if !strings.HasPrefix(text, "#") {
			if top.isActive && text != "" {
				p.places[place{f, i, p.answers(text)}] = true
			}
			continue
		}
		match := p.language.directive.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		switch name, rest := match[1], match[2]; {
		case strings.HasPrefix(name, "if"):
			holds := top.isActive && p.holds(name, rest)
			branches = append(branches, branch{holds, holds || !top.isActive})
		case strings.HasPrefix(name, "el"):
			top.isActive = !top.isDone && p.holds(name, rest)
			top.isDone = top.isDone || top.isActive
		case name == "endif" && len(branches) > 1:
			branches = branches[:len(branches)-1]
		case top.isActive:
			p.obey(name, rest, place{file: f, line: i})
		}
	}
}

func (p *pass) obey(directive, rest string, at place) {
	switch name := p.language.word.FindString(rest); directive {
	case "define":
		// A macro may be the whole body of a kernel.
		p.macros[name], p.places[at] = strings.TrimPrefix(rest, name), true
	case "undef":
		delete(p.macros, name)
	case "error":
		at.answers = refused
		p.places[at] = true
	case "include":
		written := strings.TrimLeft(strings.Trim(rest, `"<>`), "./")
		for _, header := range p.byBase[path.Base(written)] {
			if !p.included[header] && strings.HasSuffix("/"+header.path, "/"+written) {
				p.read(header)
			}
		}
	}
}

// answers evaluates the tests within a line of code, as in "if constexpr" and NV_IF_TARGET.
func (p *pass) answers(line string) (answers string) {
	if !strings.Contains(line, "__CUDA_ARCH__") && !strings.Contains(line, "_SM_") {
		return ""
	}
	for _, test := range p.language.inlineTest.FindAllString(line, -1) {
		answers += strconv.FormatBool(p.holds("if", test))
	}
	for _, test := range p.language.targetTest.FindAllStringSubmatch(line, -1) {
		asked, _ := strconv.Atoi(test[2])
		isExact := int(p.arch.Capability) == asked
		answers += strconv.FormatBool(map[string]bool{"PROVIDES": int(p.arch.Capability) >= asked, "IS_EXACTLY": isExact,
			"HAS_FEATURE": isExact && p.arch.Variant == gencode.Specific}[test[1]])
	}
	return answers
}

func (p *pass) holds(directive, condition string) bool {
	_, isDefined := p.macros[condition]
	switch {
	case directive == "else":
		return true
	case strings.HasSuffix(directive, "ndef"):
		return !isDefined
	case strings.HasSuffix(directive, "def"):
		return isDefined
	}
	// Go spells these expressions as C does.
	expression, _ := parser.ParseExpr(p.expand(condition, 0))
	return valueOf(expression) != 0
}

func (p *pass) expand(text string, depth int) string {
	const deepest, longest = 8, 4096
	text = p.language.defined.ReplaceAllStringFunc(text, func(test string) string {
		names := p.language.defined.FindStringSubmatch(test)
		_, isDefined := p.macros[names[1]+names[2]]
		return strconv.FormatInt(number(isDefined), 10)
	})
	length := 0
	return p.language.word.ReplaceAllStringFunc(text, func(word string) string {
		if word[0] <= '9' {
			return strings.TrimRight(word, "uUlL")
		}
		body := p.macros[word]
		hasParameters := strings.HasPrefix(body, "(")
		if strings.TrimSpace(body) == "" || hasParameters || depth == deepest || length > longest {
			return "0"
		}
		body = p.expand(body, depth+1)
		length += len(body)
		return body
	})
}

func number(truth bool) int64 {
	if truth {
		return 1
	}
	return 0
}

// valueOf is zero for what it does not know.
func valueOf(expression ast.Expr) int64 {
	switch e := expression.(type) {
	case *ast.BasicLit:
		value, _ := strconv.ParseInt(e.Value, 0, 64)
		return value
	case *ast.ParenExpr:
		return valueOf(e.X)
	case *ast.UnaryExpr:
		x := valueOf(e.X)
		return map[token.Token]int64{token.NOT: number(x == 0), token.SUB: -x}[e.Op]
	case *ast.BinaryExpr:
		x, y := valueOf(e.X), valueOf(e.Y)
		return map[token.Token]int64{
			token.LAND: number(x != 0 && y != 0), token.LOR: number(x != 0 || y != 0), token.EQL: number(x == y), token.NEQ: number(x != y),
			token.LSS: number(x < y), token.LEQ: number(x <= y), token.GTR: number(x > y), token.GEQ: number(x >= y),
			token.ADD: x + y, token.SUB: x - y, token.MUL: x * y, token.QUO: x / max(y, 1), token.REM: x % max(y, 1),
		}[e.Op]
	default:
		return 0
	}
}
