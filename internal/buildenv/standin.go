package buildenv

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/gogpu/gogpu/internal/buildtree"
	"github.com/gogpu/gogpu/internal/cache"
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/problem"
	"github.com/gogpu/gogpu/internal/templates"
	"github.com/gogpu/gogpu/toolchain"
)

// A standIn is a folder that looks like a toolkit, and whose nvcc is gogpu.
type standIn struct {
	root  string
	files map[string]string // the content of each, by its name below root
	links map[string]string // the target of each
}

// cudaTools are what builds expect beside nvcc. The rest of its folder stays
// out, because that may be /usr/bin and would move to the front of PATH.
const cudaTools = `bin2c compute-sanitizer crt cu++filt cuda-gdb cudafe++ cuobjdump fatbinary ncu nsys
	nvcc.profile nvdisasm nvlink nvprune ptxas __nvcc_device_query`

// realNVCCLink leads from a stand-in to the nvcc that it stands for.
const realNVCCLink = "real-nvcc"

// standInTools are the programs that a stand-in's scripts run.
type standInTools struct {
	gogpu string
	cmake string   // empty means the one in path
	path  []string // where the others are

	// prelude is shell text that the script named nvcc runs before gogpu.
	prelude string
}

func (t standInTools) find(name string) string {
	for _, dir := range t.path {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(path) {
			return path
		}
	}
	return ""
}

func newStandIn(toolkit *toolchain.Toolkit, tools standInTools) standIn {
	cmake, sccache, ld := cmp.Or(tools.cmake, tools.find("cmake")), tools.find("sccache"), tools.find("ld")
	data, _ := cache.WritableData() // install reports it
	root := filepath.Join(data, "exec", cache.Key(tools.gogpu, toolkit.NVCC, tools.prelude, cmake, sccache, ld), buildtree.StandInFolder)
	s := standIn{root: root, files: map[string]string{}, links: map[string]string{realNVCCLink: toolkit.NVCC}}
	s.files["bin/nvcc"] = "#!/bin/sh\n" + tools.prelude + "exec " + shellquote.Join(tools.gogpu, "launch", toolkit.NVCC) + ` "$@"` + "\n"
	// Meson otherwise looks for the version in the headers, and does not follow a link to their folder.
	s.files["version.txt"] = "CUDA Version " + toolkit.Release + "\n"
	if cmake != "" {
		preload := filepath.Join(root, "preload.cmake")
		s.files["bin/cmake"] = fmt.Sprintf(templates.CMakeStandIn, shellquote.Join(cmake), shellquote.Join(preload))
		s.files["preload.cmake"] = fmt.Sprintf(templates.CMakePreload, tools.gogpu)
		s.files["gogpu.cmake"] = templates.CMakeModule
	}
	if sccache != "" {
		s.files["bin/sccache"] = fmt.Sprintf(templates.SccacheStandIn, shellquote.Join(sccache), shellquote.Join(s.program("nvcc")))
	}
	for _, name := range []string{"ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold"} {
		if linker := tools.find(name); linker != "" && filepath.Dir(linker) == filepath.Dir(ld) {
			s.files["bin/"+name] = fmt.Sprintf(templates.LinkerStandIn, shellquote.Join(linker), shellquote.Join(tools.gogpu, LinkerCommand))
		}
	}
	for tool := range strings.FieldsSeq(cudaTools) {
		s.links["bin/"+tool] = filepath.Join(toolkit.Root, "bin", tool)
	}
	for _, name := range []string{"include", "lib", "lib64", "nvvm", "targets", "extras", "version.json"} {
		s.links[name] = filepath.Join(toolkit.Root, name)
	}
	// conda keeps these under targets/ only.
	if len(toolkit.IncludeDirs) > 0 && len(toolkit.LibDirs) > 0 {
		s.links["include"], s.links["lib"], s.links["lib64"] = toolkit.IncludeDirs[0], toolkit.LibDirs[0], toolkit.LibDirs[0]
	}
	return s
}

func (s standIn) program(name string) string { return filepath.Join(s.root, "bin", name) }

// isNamedBy looks for the digest in the stand-in's path, since the rest may be quoted.
func (s standIn) isNamedBy(variable Variable) bool {
	return strings.Contains(variable.Value, filepath.Base(filepath.Dir(s.root)))
}

// install may run in several processes at once, since they all write the same.
func (s standIn) install() error {
	caches, err := cache.Root()
	if err != nil {
		return err
	}
	if strings.ContainsRune(caches, os.PathListSeparator) {
		return problem.New("cannot put gogpu in nvcc's place: the path of its cache, %s, has a %q", caches, string(os.PathListSeparator)).
			Because("PATH cannot hold such a folder, so the build would not find gogpu").
			Fix("set GOGPU_CACHE to another folder")
	}
	err = os.MkdirAll(filepath.Join(s.root, "bin"), 0o777)
	for name, content := range s.files {
		path := filepath.Join(s.root, name)
		_, writeErr := fsutil.UpdateFile(path, []byte(content))
		if info, statErr := os.Stat(path); statErr == nil && strings.HasPrefix(name, "bin/") && info.Mode()&0o100 == 0 {
			writeErr = os.Chmod(path, 0o755)
		}
		err = cmp.Or(err, writeErr)
	}
	for name, target := range s.links {
		if fsutil.Exists(target) {
			if linkErr := os.Symlink(target, filepath.Join(s.root, name)); !errors.Is(linkErr, fs.ErrExist) {
				err = cmp.Or(err, linkErr)
			}
		}
	}
	if err != nil {
		return problem.New("cannot put gogpu in nvcc's place: %w", err).Fix("set GOGPU_CACHE to a writable folder")
	}
	return nil
}
