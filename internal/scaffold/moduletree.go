package scaffold

import (
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gogpu/gogpu/internal/gobuild/binding"
	"github.com/gogpu/gogpu/internal/gobuild/glue"
	"github.com/gogpu/gogpu/internal/gobuild/objcache"
	"github.com/gogpu/gogpu/internal/gosource"
)

// A moduleTree is what a module's files say about its kernels. Its paths are
// relative to root, with slashes.
type moduleTree struct {
	root      string
	files     []string
	cuda      map[string][]string         // folder: its .cu files
	included  []string                    // .cu files that are part of another
	texts     map[string]gosource.Source  // .cu file: its text
	cgo       map[string]bool             // folders that have cgo files
	callers   map[string][]caller         // C function: the files that call it
	embedders map[string]string           // PTX or fatbin file name: the folder that names it
	launchers []string                    // folders that import package cuda
	imports   []string                    // what else their files import
	compiles  map[string]gosource.Compile // source: its //go:generate line
}

// A caller is a Go file, known by its folder and its build constraint.
type caller struct{ dir, condition string }

func (t *moduleTree) read() error {
	call := regexp.MustCompile(`\bC\.(\w+)\(`)
	image := regexp.MustCompile(`[\pL\pN_.*-]+\.(?:ptx|fatbin)\b`)
	return gosource.Walk(t.root, func(file string) {
		name := gosource.Relative(t.root, file)
		dir := path.Dir(name)
		t.files = append(t.files, name)
		switch path.Ext(name) {
		case ".cu":
			t.cuda[dir] = append(t.cuda[dir], name)
			t.texts[name] = gosource.ReadSource(file)
			for _, include := range objcache.Includes([]byte(t.texts[name])) {
				t.included = append(t.included, path.Join(dir, include))
			}
		case ".go":
			t.readGo(file, dir, call, image)
		}
	})
}

func (t *moduleTree) readGo(file, dir string, call, image *regexp.Regexp) {
	if glue.IsGenerated(filepath.Base(file)) {
		return
	}
	content, _ := os.ReadFile(file)
	header, _ := parser.ParseFile(token.NewFileSet(), file, content, parser.ImportsOnly|parser.ParseComments)
	condition := glue.ConditionOf(header)
	for _, match := range call.FindAllSubmatch(content, -1) {
		t.callers[string(match[1])] = append(t.callers[string(match[1])], caller{dir, condition})
	}
	for _, match := range image.FindAll(content, -1) {
		t.embedders[string(match)] = dir
	}
	if strings.Contains(string(content), `import "C"`) {
		t.cgo[dir] = true
	}
	if strings.Contains(string(content), `"`+binding.RuntimePackage+`"`) {
		t.launchers = append(t.launchers, dir)
		for _, imported := range header.Imports {
			if path := strings.Trim(imported.Path.Value, `"`); path != binding.RuntimePackage {
				t.imports = append(t.imports, path)
			}
		}
	}
	root, _ := filepath.Abs(t.root)
	for _, compile := range gosource.GenerateLines(file) {
		t.compiles[gosource.Relative(root, compile.Source)] = compile
	}
}
