package glue

import (
	"cmp"
	"go/ast"
	"go/build/constraint"
	"go/parser"
	"go/token"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/gobuild/binding"
	"github.com/gogpu/gogpu/internal/lists"
)

// A Package is what a folder's own Go files say, whatever the build tags.
type Package struct {
	Name     string
	UsesCgo  bool
	HasTests bool

	// HostSource is a C or C++ file that every build of the package has, if there is one.
	HostSource string

	// CgoConstraint holds when some cgo file is built. It is empty if one always is.
	CgoConstraint string

	// SharedRuntime tells that a #cgo line asks for -lcudart.
	SharedRuntime bool
}

// ReadPackage reads the files in dir, other than gogpu's own.
func ReadPackage(dir string) Package {
	var pkg Package
	var conditions []string
	var tested string
	for name, file := range ownFiles(dir, parser.ImportsOnly) {
		if strings.HasSuffix(name, "_test.go") {
			tested = strings.TrimSuffix(file.Name.Name, "_test")
			continue
		}
		// A generator under a tag of its own may stand beside a library.
		if pkg.Name == "" || pkg.Name == "main" {
			pkg.Name = file.Name.Name
		}
		if slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool { return spec.Path.Value == `"C"` }) {
			conditions = append(conditions, ConditionOf(file))
			pkg.SharedRuntime = pkg.SharedRuntime || slices.ContainsFunc(file.Comments, func(group *ast.CommentGroup) bool {
				return slices.Contains(strings.Fields(group.Text()), "-lcudart")
			})
		}
	}
	pkg.Name, pkg.HasTests, pkg.HostSource = cmp.Or(pkg.Name, tested, packageNameFor(dir)), tested != "", hostSource(dir)
	pkg.UsesCgo = len(conditions) > 0
	if either := Either(conditions); either != nil {
		pkg.CgoConstraint = either.String()
	}
	return pkg
}

func hostSource(dir string) string {
	for _, name := range filesIn(dir, ".c", ".cc", ".cpp", ".cxx") {
		if content, err := os.ReadFile(filepath.Join(dir, name)); err == nil && !strings.Contains(string(content), "//go:build ") {
			return name
		}
	}
	return ""
}

// filesIn returns the names in dir that have one of the extensions, and that the go command does not ignore.
func filesIn(dir string, extensions ...string) []string {
	entries, _ := os.ReadDir(dir)
	return lists.Filter(lists.Map(entries, os.DirEntry.Name), func(name string) bool {
		return slices.Contains(extensions, filepath.Ext(name)) && name[0] != '.' && name[0] != '_'
	})
}

// ownFiles yields the name and syntax of each Go file in dir that some build has, other than gogpu's own.
func ownFiles(dir string, mode parser.Mode) iter.Seq2[string, *ast.File] {
	return func(yield func(string, *ast.File) bool) {
		for _, name := range slices.DeleteFunc(filesIn(dir, ".go"), IsGenerated) {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, name), nil, mode|parser.ParseComments)
			if err == nil && ConditionOf(file) != "ignore" && !yield(name, file) {
				return
			}
		}
	}
}

// readScope returns what a package's own files and tests declare at the top level.
func readScope(dir, packageName string) binding.Scope {
	scope := binding.Scope{Names: map[string]string{}, Receivers: map[string]bool{}}
	for fileName, file := range ownFiles(dir, parser.SkipObjectResolution) {
		if file.Name.Name != packageName {
			continue
		}
		names, receivers := topLevel(file)
		for _, name := range names {
			scope.Names[name] = fileName
		}
		for _, name := range receivers {
			scope.Receivers[name] = true
		}
	}
	return scope
}

// topLevel returns the names that a file declares, and the types that it gives methods.
func topLevel(file *ast.File) (names, receivers []string) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.File, *ast.GenDecl:
			return true
		case *ast.FuncDecl:
			if node.Recv.NumFields() == 0 {
				names = append(names, node.Name.Name)
			} else {
				receivers = append(receivers, identifier(node.Recv.List[0].Type))
			}
		case *ast.TypeSpec:
			names = append(names, node.Name.Name)
		case *ast.ValueSpec:
			for _, name := range node.Names {
				names = append(names, name.Name)
			}
		}
		return false
	})
	return slices.DeleteFunc(names, func(name string) bool { return name == "_" }), receivers
}

// identifier returns x for the expressions x and *x, and "" for any other.
func identifier(expression ast.Expr) string {
	switch expression := expression.(type) {
	case *ast.Ident:
		return expression.Name
	case *ast.StarExpr:
		return identifier(expression.X)
	default:
		return ""
	}
}

// Either returns the build constraint that holds when any of the conditions does.
// It is nil if there are none, or if one is empty and so always holds.
func Either(conditions []string) constraint.Expr {
	either, _ := constraint.Parse("//go:build (" + strings.Join(slices.Compact(slices.Sorted(slices.Values(conditions))), ") || (") + ")")
	return either
}

// ConditionOf returns the text of a file's //go:build line, or "".
func ConditionOf(file *ast.File) string {
	for _, group := range file.Comments {
		for _, comment := range group.List {
			if condition, ok := strings.CutPrefix(comment.Text, "//go:build "); ok && comment.Pos() < file.Package {
				return strings.TrimSpace(condition)
			}
		}
	}
	return ""
}
