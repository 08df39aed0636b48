package fatbin

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/gogpu/gogpu/gencode"
)

const ptxHeader = ".version 8.4\n.target sm_90a\n.address_size 64\n"

func TestPTXAsSaved(t *testing.T) {
	clean := string(record("cuda12.4-bare-compute_90a.ptx"))
	for name, text := range map[string]string{
		"CRLF":          strings.ReplaceAll(clean, "\n", "\r\n"),
		"zero byte":     clean + "\x00",
		"long comments": strings.Repeat("// .version 1.0 {\n", 500) + "/* .target sm_50\n*/" + clean,
		"target list":   strings.Replace(clean, ".target sm_90a", ".target\ttexmode_unified , sm_90a, debug // sm_50", 1),
	} {
		t.Run(name, func(t *testing.T) {
			file := mustParse(t, []byte(text))
			wantModules(t, file, "compute_90a")
			wantList(t, "kernels", must(file.Modules[0].Kernels()), "which")
			if isa := file.Modules[0].Entries[0].ISA; isa != (gencode.Version{Major: 8, Minor: 4}) || file.Format != PTX {
				t.Errorf("got a %s file of ISA %s", file.Format, isa)
			}
		})
	}
	for _, marked := range []string{"\ufeff" + clean, must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean))} {
		_, err := parse([]byte(marked))
		wantDamage(t, err, "byte order mark")
	}
}

func TestPTXAfterAnyLengthOfComment(t *testing.T) {
	for size := sniffSize - 20; size < sniffSize+5; size++ {
		for _, rest := range []string{"", "// more\n", "/* more */"} {
			wantModules(t, mustParse(t, []byte("//"+strings.Repeat("x", size)+"\n"+rest+ptxHeader)), "compute_90a empty")
		}
	}
}

func TestPTXContent(t *testing.T) {
	for _, test := range []struct {
		body    string
		empty   bool
		kernels []string
	}{
		{body: "", empty: true},
		{body: "// .entry k() {\n.file 1 \"a{.cu\"\n.section .debug_str { .b8 0 }\n.pragma \"nounroll\";", empty: true},
		{body: ".extern .func (.param .b32 r) vprintf (.param .b64 a);\n.extern .shared .b8 s[];", empty: true},
		{body: ".global .u32 v;"},
		{body: ".const .u32 table[2] = {1, 2};"},
		{body: ".global .texref image;"},
		{body: ".weak .func f() { ret; }"},
		{body: ".entry b();\n.entry b() { { ret; } }\n.visible .entry\na$1(.param .u8 p)\n.maxntid 1, 1, 1\n{ ret; }", kernels: []string{"a$1", "b"}},
		{body: ".entry k() .pragma \"nounroll\"; { .pragma \"}\"; ret; }", kernels: []string{"k"}},
	} {
		module := mustParse(t, []byte(ptxHeader+test.body)).Modules[0]
		if empty := must(module.Empty()); empty != test.empty {
			t.Errorf("%q: Empty = %t", test.body, empty)
		}
		wantList(t, test.body, must(module.Kernels()), test.kernels...)
	}
}

func TestDamagedPTX(t *testing.T) {
	for text, cause := range map[string]string{
		".version 8":                          "PTX begins like",
		".version 8.4\n":                      "no .target",
		".version 8.4\n.target sm_9":          "names no architecture",
		ptxHeader + ".entry k() { ret; } }":   "closes a brace",
		ptxHeader + ".global .u8 a[1] = {1}":  "ends within the statement",
		ptxHeader + "/* cut":                  "within a comment",
		ptxHeader + "\x00.entry k() { ret; }": "zero byte",
	} {
		_, err := parse([]byte(text))
		wantDamage(t, err, cause)
	}
}

func TestCutPTXKeepsNoKernel(t *testing.T) {
	text := string(record("cuda13.2-bare-compute_75.ptx"))
	for size := strings.Index(text, ".visible") + 1; size <= strings.LastIndex(text, "}"); size++ {
		_, err := parse([]byte(text[:size]))
		wantDamage(t, err, "truncated")
	}
}

func TestOtherTextIsUnknown(t *testing.T) {
	for _, text := range []string{
		"", "hello", ".version\n*.o\n", "\t.version \"01.01\"\n", "MZ is a name\n" + strings.Repeat("x", 100),
		strings.Repeat("// licence\n", 100) + "const char *ptx = R\"(" + ptxHeader,
	} {
		if _, err := parse([]byte(text)); !errors.Is(err, ErrUnknownFormat) {
			t.Errorf("%.30q: got error %v", text, err)
		}
	}
}
