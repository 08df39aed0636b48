package fatbin

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Walk visits the file at path, even one without modules. For a wheel or a
// folder it visits each member that has modules, goes on after a damaged one,
// and joins their errors. A file is valid during its visit only.
func Walk(path string, visit func(*File) error) error {
	w := &walker{visit: visit}
	err := w.walk(path)
	return errors.Join(append(w.damaged, err)...)
}

// A walker is what the walks of folders and wheels share.
type walker struct {
	visit   func(*File) error
	damaged []error
}

// survive notes a member's damage, and returns any other error.
func (w *walker) survive(err error) error {
	if _, isDamage := errors.AsType[*FormatError](err); isDamage {
		w.damaged = append(w.damaged, err)
		return nil
	}
	return err
}

func (w *walker) walk(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return w.walkFolder(path)
	}
	handle, content, err := openRegular(path)
	if err != nil {
		return err
	}
	defer handle.Close()
	head, err := content.head(sniffSize)
	if err != nil {
		return err
	}
	if sniff(head) == zipSignature {
		return w.walkWheel(content)
	}
	file, err := newFile(content, path)
	switch {
	case errors.Is(err, ErrUnknownFormat) && len(head) == 0:
		return content.errorf(0, "truncated: the file is empty")
	case errors.Is(err, ErrUnknownFormat):
		// Damage to its first bytes looks the same.
		return fmt.Errorf("%w\n  at offset 0 it has %q", err, head[:min(len(head), 16)])
	case err != nil:
		return err
	}
	if err := file.findEmbedded(); err != nil {
		return err
	}
	return w.visit(file)
}

// visitMember visits a member of a wheel or a folder if it has modules.
func (w *walker) visitMember(content region, diskPath string) error {
	file, err := newFile(content, diskPath)
	if err == nil {
		err = file.findEmbedded()
	}
	if err != nil || len(file.Modules) == 0 {
		return passOver(content, err)
	}
	return w.visit(file)
}

type folderWalker struct {
	*walker
	root, realRoot string

	folders map[string]bool             // by real path
	files   map[fileStamp][]fs.FileInfo // those that were read

	// links wait until the rest is done, so that a file goes by its real name if it can.
	links []string
}

// A fileStamp narrows down the files that may be the same one.
type fileStamp struct{ size, modified int64 }

func (w *walker) walkFolder(root string) error {
	realRoot, err := realPath(root)
	if err != nil {
		return err
	}
	f := &folderWalker{walker: w, root: root, realRoot: realRoot, folders: map[string]bool{}, files: map[fileStamp][]fs.FileInfo{}}
	err = f.folder("")
	for i := 0; err == nil && i < len(f.links); i++ {
		err = f.member(f.links[i])
	}
	return err
}

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

func (w *folderWalker) pathOf(member string) string { return filepath.Join(w.realRoot, member) }

func (w *folderWalker) folder(member string) error {
	folder, err := realPath(w.pathOf(member))
	if err != nil {
		return err
	}
	// A link to a folder above the root is a loop too, and would bring in the root's neighbours.
	separator := string(filepath.Separator)
	if w.folders[folder] || member != "" && strings.HasPrefix(w.realRoot, strings.TrimSuffix(folder, separator)+separator) {
		return nil
	}
	w.folders[folder] = true
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := joinMembers(member, entry.Name())
		if entry.Type()&fs.ModeSymlink != 0 {
			w.links = append(w.links, name)
		} else if err := w.member(name); err != nil {
			return err
		}
	}
	return nil
}

func (w *folderWalker) member(name string) error {
	info, err := os.Stat(w.pathOf(name))
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.ENOTDIR):
		return nil // a link that leads nowhere
	case err != nil:
		return err
	case info.IsDir():
		return w.folder(name)
	case info.Mode().IsRegular():
		return w.survive(w.file(name, info))
	default:
		return nil
	}
}

func (w *folderWalker) file(name string, info fs.FileInfo) error {
	stamp := fileStamp{info.Size(), info.ModTime().UnixNano()}
	if slices.ContainsFunc(w.files[stamp], func(seen fs.FileInfo) bool { return os.SameFile(seen, info) }) {
		return nil
	}
	handle, content, err := openRegular(w.pathOf(name))
	if err != nil {
		return err
	}
	defer handle.Close()
	content.path, content.member = w.root, name
	head, err := content.head(sniffSize)
	if err != nil {
		return err
	}
	kind := sniff(head)
	if kind == noSignature {
		return checkStranger(content, head)
	}
	w.files[stamp] = append(w.files[stamp], info)
	if kind == zipSignature {
		return w.walkWheel(content)
	}
	return w.visitMember(content, w.pathOf(name))
}
