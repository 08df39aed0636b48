package fatbin

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Walk visits the file at path, even one without modules. For a wheel or a
// folder it visits each member that has modules. A file is valid during its visit only.
func Walk(path string, visit func(*File) error) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return walkFolder(path, visit)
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
		return walkWheel(content, visit)
	}
	file, err := newFile(content, path)
	if err != nil {
		return err
	}
	return visit(file)
}

// visitMember visits a member of a wheel or a folder if it has modules.
func visitMember(content region, diskPath string, visit func(*File) error) error {
	file, err := newFile(content, diskPath)
	if err != nil || len(file.Modules) == 0 {
		return passOver(content, err)
	}
	return visit(file)
}

type folderWalker struct {
	root, realRoot string
	visit          func(*File) error

	folders map[string]bool             // by real path
	files   map[fileStamp][]fs.FileInfo // those with modules

	// links wait until the rest is done, so that a file goes by its real name if it can.
	links []string
}

// A fileStamp narrows down the files that may be the same one.
type fileStamp struct{ size, modified int64 }

func walkFolder(root string, visit func(*File) error) error {
	realRoot, err := realPath(root)
	if err != nil {
		return err
	}
	w := &folderWalker{root: root, realRoot: realRoot, visit: visit, folders: map[string]bool{}, files: map[fileStamp][]fs.FileInfo{}}
	err = w.folder("")
	for i := 0; err == nil && i < len(w.links); i++ {
		err = w.member(w.links[i])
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
		return w.file(name, info)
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
	visit := func(file *File) error {
		w.files[stamp] = append(w.files[stamp], info)
		return w.visit(file)
	}
	if sniff(head) == zipSignature {
		return walkWheel(content, visit)
	}
	return visitMember(content, w.pathOf(name), visit)
}
