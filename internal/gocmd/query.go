package gocmd

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/internal/problem"
)

// A Failure is the go command's own complaint, to be passed on as it is.
type Failure struct {
	Message string
	Status  int
}

func (f *Failure) Error() string { return strings.TrimSpace(f.Message) }

// Env holds the go command's settings, including those made with `go env -w`.
type Env struct {
	Flags     string `json:"GOFLAGS"`
	OS        string `json:"GOOS"`
	Arch      string `json:"GOARCH"`
	HostArch  string `json:"GOHOSTARCH"`
	CPPFlags  string `json:"CGO_CPPFLAGS"`
	LDFlags   string `json:"CGO_LDFLAGS"`
	AR        string `json:"AR"`
	PkgConfig string `json:"PKG_CONFIG"`
	CC        string `json:"CC"`
	Cgo       string `json:"CGO_ENABLED"`
}

// ReadEnv asks the go command for its settings.
func ReadEnv(ctx context.Context) (Env, error) {
	var env Env
	output, err := query{}.run(ctx, "env", "-json", "GOFLAGS", "GOOS", "GOARCH", "GOHOSTARCH", "CGO_CPPFLAGS", "CGO_LDFLAGS", "AR", "PKG_CONFIG", "CC", "CGO_ENABLED")
	if err != nil {
		return env, err
	}
	return env, json.Unmarshal(output, &env)
}

// A Package is one that the build uses, under the build's tags.
type Package struct {
	ImportPath   string
	Dir          string
	Standard     bool
	DepOnly      bool
	Module       *Module
	GoFiles      []string
	CgoFiles     []string
	Imports      []string
	CFiles       []string
	CXXFiles     []string
	SwigFiles    []string
	SwigCXXFiles []string
	SysoFiles    []string
	EmbedFiles   []string
	CgoCPPFLAGS  []string
	CgoCFLAGS    []string
	CgoLDFLAGS   []string
	CgoPkgConfig []string
}

// A Module is where a package comes from.
type Module struct {
	Path    string
	Version string
	Dir     string // empty if vendored
	Main    bool
	Replace *Module
}

// UsesCgo reports whether the package can call C.
func (p *Package) UsesCgo() bool { return len(p.CgoFiles)+len(p.SwigFiles)+len(p.SwigCXXFiles) > 0 }

// Vendored reports whether the package is a copy made by `go mod vendor`.
func (p *Package) Vendored() bool { return p.Dependency() && p.Module.Dir == "" }

// Dependency reports whether the package belongs to no module of the workspace.
func (p *Package) Dependency() bool { return p.Module != nil && !p.Module.Main }

// Downloaded reports whether the package is in the module cache or vendored:
// places where the folders around its module have nothing to do with it.
func (p *Package) Downloaded() bool {
	if !p.Dependency() {
		return false
	}
	isReplacedByFolder := p.Module.Replace != nil && p.Module.Replace.Version == ""
	return p.Vendored() || !isReplacedByFolder
}

// Root returns the top folder of the package's module, or its own folder if it has no module.
func (p *Package) Root() string {
	switch {
	case p.Module == nil:
		return p.Dir
	case p.Vendored():
		return strings.TrimSuffix(p.Dir, filepath.FromSlash(strings.TrimPrefix(p.ImportPath, p.Module.Path)))
	default:
		return p.Module.Dir
	}
}

// List returns the packages that the line builds and all that they import, but
// for the standard library. Downloads are reported to notices. A package that
// cannot be loaded is left for the build to report.
func (l *Line) List(ctx context.Context, notices io.Writer) ([]*Package, error) {
	args := listArgs(fmt.Sprint("-deps=", l.Verb != Generate), fmt.Sprint("-test=", l.Verb == Test))
	args = append(args, l.given("tags", "race", "msan", "asan", "compiler", "mod", "modfile", "modcacherw", "overlay")...)
	if l.Versioned() {
		return l.listVersioned(ctx, args, notices)
	}
	return query{notices: notices}.list(ctx, slices.Concat(args, []string{"--"}, l.Packages))
}

// Requires reports whether the module in dir has another among its dependencies, or is that module.
func Requires(ctx context.Context, dir, module string) bool {
	_, err := query{dir: dir}.run(ctx, "list", "-m", module)
	return err == nil
}

// PackageDir returns the folder of a package of a module that the one in dir requires, or "" if it is not at hand.
func PackageDir(ctx context.Context, dir, module, importPath string) string {
	if !Requires(ctx, dir, module) {
		return ""
	}
	output, _ := query{dir: dir, env: []string{"GOPROXY=off"}}.run(ctx, "list", "-e", "-find", "-f", "{{.Dir}}", importPath)
	return strings.TrimSpace(string(output))
}

// ListModule is [Line.List] for all packages in and below a folder. It reports
// downloads to notices. If that is nil, it makes do with the modules at hand.
func ListModule(ctx context.Context, dir string, notices io.Writer) ([]*Package, error) {
	q := query{dir: dir, notices: notices}
	if notices == nil {
		q.env = []string{"GOPROXY=off"}
	}
	return q.list(ctx, listArgs("-deps", "./..."))
}

func listArgs(more ...string) []string {
	var fields []string
	for field := range reflect.TypeFor[Package]().Fields() {
		fields = append(fields, field.Name)
	}
	return append([]string{"list", "-e", "-pgo=off", "-buildvcs=false", "-json=" + strings.Join(fields, ",")}, more...)
}

// listVersioned lists path@version from an empty module that requires it, since
// `go list` has no such form.
func (l *Line) listVersioned(ctx context.Context, args []string, notices io.Writer) ([]*Package, error) {
	dir, err := os.MkdirTemp("", "gogpu-module-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	q := query{dir: dir, env: []string{"GOWORK=off", "GO111MODULE=on"}, notices: notices}
	if _, err := q.run(ctx, "mod", "init", "gogpu.invalid/empty"); err != nil {
		return nil, err
	}
	if _, err := q.run(ctx, slices.Concat([]string{"get"}, l.given("modcacherw"), []string{"--"}, l.Packages)...); err != nil {
		return nil, err
	}
	args = append(args, "-mod=mod", "--")
	for _, versioned := range l.Packages {
		pattern, _, _ := strings.Cut(versioned, "@")
		args = append(args, pattern)
	}
	return q.list(ctx, args)
}

// A query is a go command whose output gogpu reads.
type query struct {
	dir     string
	env     []string
	notices io.Writer
}

func (q query) list(ctx context.Context, args []string) ([]*Package, error) {
	output, err := q.run(ctx, args...)
	if err != nil {
		return nil, err
	}
	var packages []*Package
	seen := map[string]bool{}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		pkg := new(Package)
		if err := decoder.Decode(pkg); err != nil {
			return nil, fmt.Errorf("reading the output of go list: %w", err)
		}
		// The linker knows "p [p.test]" as p.
		pkg.ImportPath, _, _ = strings.Cut(pkg.ImportPath, " [")
		if !pkg.Standard && pkg.Dir != "" && !seen[pkg.ImportPath] {
			seen[pkg.ImportPath] = true
			packages = append(packages, pkg)
		}
	}
	return packages, nil
}

func (q query) run(ctx context.Context, args ...string) ([]byte, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = q.dir, &stderr
	cmd.Env = append(cmd.Environ(), q.env...)
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 {
		return nil, &Failure{Message: stderr.String(), Status: exit.ExitCode()}
	}
	if errors.Is(err, exec.ErrNotFound) {
		return nil, problem.New("the go command is not on PATH").Fix("install Go, or add its bin folder to PATH")
	}
	// The build repeats every warning, but has nothing left to download.
	for line := range strings.Lines(stderr.String()) {
		if q.notices != nil && strings.HasPrefix(line, "go: downloading ") {
			_, _ = io.WriteString(q.notices, line)
		}
	}
	return output, err
}
