package scaffold

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/lists"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/templates"
	"github.com/gogpu/gogpu/internal/text/charset"
)

// A helper is a generated file that a build file includes.
type helper struct {
	path, content string
	buildFile     string
	advice        string // how to include it
}

func (p project) helpers() []helper {
	var helpers []helper
	if p.CMake || p.has("CMakeLists.txt") || p.has("cmake/gogpu.cmake") {
		helpers = append(helpers, helper{"cmake/gogpu.cmake", templates.CMakeModule, "CMakeLists.txt",
			"above project():\n  include(cmake/gogpu.cmake)"})
	}
	makefiles := lists.Filter([]string{"GNUmakefile", "Makefile", "makefile"}, p.has)
	// Beside a CMake cache, the Makefile is CMake's own.
	usesMake := len(makefiles) > 0 && !p.has("CMakeCache.txt")
	if p.Make || usesMake || p.has("gogpu.mk") {
		buildFile := cmp.Or(cmp.Or(makefiles...), "Makefile")
		helpers = append(helpers, helper{"gogpu.mk", templates.MakeSnippet, buildFile,
			"as its last line, and compile with $(NVCC):\n  include gogpu.mk"})
	}
	return helpers
}

func (p project) writeHelper(h helper) error {
	path, verb := filepath.Join(p.dir, h.path), "wrote"
	if present, _ := os.ReadFile(path); len(present) > 0 {
		if !strings.Contains(charset.Decode(present), templates.Mark) {
			return problem.New("%s was not written by gogpu init, which needs that name", path).Fix("rename or remove it, and run gogpu init again")
		}
		verb = "refreshed"
	}
	changed, err := fsutil.Project(p.dir).UpdateFile(path, []byte(h.content))
	if err != nil {
		return err
	}
	if changed {
		p.say("%s %s", verb, path)
	}
	if build, _ := os.ReadFile(filepath.Join(p.dir, h.buildFile)); !strings.Contains(string(build), filepath.Base(h.path)) {
		p.say("add this to %s, %s", h.buildFile, h.advice)
		p.say(`or leave %s as it is, and put "gogpu exec --" before your build commands`, h.buildFile)
	}
	return nil
}
