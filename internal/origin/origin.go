// Package origin tells which input of a link a module of the output came from,
// and whether that is the project's own. A module that cannot be traced is the
// project's own, since third-party code is judged more mildly.
package origin

import (
	"errors"
	"io/fs"

	"github.com/gogpu/gogpu/internal/fatbin"
)

// An Origin is where a module came from.
type Origin struct {
	Path       string // of the input
	Member     string // if that is an archive
	ThirdParty bool
}

// Name is what messages call the origin, given what they call its input.
func (o Origin) Name(input string) string {
	if o.Member == "" {
		return input
	}
	return input + "(" + o.Member + ")"
}

// Inputs are the objects and archives of a link. They are read only when that matters.
type Inputs struct {
	command      Command
	isThirdParty func(*fatbin.File) bool

	loaded     bool
	opened     []*fatbin.File
	unreadable []Unreadable

	// A module moves from unread to origins, which is keyed by fingerprint,
	// when one of its size is looked for.
	unread  map[int64][]candidate
	origins map[string]Origin
}

type candidate struct {
	Origin
	module *fatbin.Module
}

// Unreadable is a damaged input.
type Unreadable struct {
	Path  string
	Cause error
}

// Open returns the inputs of a command. The caller closes them.
func Open(command Command, isThirdParty func(*fatbin.File) bool) *Inputs {
	return &Inputs{command: command, isThirdParty: isThirdParty, unread: map[int64][]candidate{}, origins: map[string]Origin{}}
}

// Files returns the inputs that hold device code, and those that may but are damaged.
func (l *Inputs) Files() ([]*fatbin.File, []Unreadable) {
	if !l.loaded {
		l.loaded = true
		for _, path := range l.command.paths() {
			l.read(path)
		}
	}
	return l.opened, l.unreadable
}

func (l *Inputs) read(path string) {
	file, err := fatbin.Open(path)
	if err != nil {
		if !errors.Is(err, fatbin.ErrUnknownFormat) && !errors.Is(err, fs.ErrNotExist) {
			l.unreadable = append(l.unreadable, Unreadable{path, err})
		}
		return
	}
	if len(file.Modules) == 0 {
		_ = file.Close()
		return
	}
	l.opened = append(l.opened, file)
	thirdParty := l.isThirdParty(file)
	for _, module := range file.Modules {
		l.unread[module.Size()] = append(l.unread[module.Size()], candidate{Origin{path, module.Member, thirdParty}, module})
	}
}

// Of finds a module among the inputs. If both the project and a third party hold it, it is the project's.
func (l *Inputs) Of(module *fatbin.Module) (Origin, bool) {
	if opened, _ := l.Files(); len(opened) == 0 {
		return Origin{}, false
	}
	for _, candidate := range l.unread[module.Size()] {
		fingerprint, err := candidate.module.Fingerprint()
		if known, found := l.origins[fingerprint]; err == nil && (!found || known.ThirdParty) {
			l.origins[fingerprint] = candidate.Origin
		}
	}
	delete(l.unread, module.Size())
	fingerprint, _ := module.Fingerprint()
	known, found := l.origins[fingerprint]
	return known, found
}

// IsThirdParty reports a module that only a third party's input holds.
func (l *Inputs) IsThirdParty(module *fatbin.Module) bool {
	origin, _ := l.Of(module)
	return origin.ThirdParty
}

// Close releases the files that were read.
func (l *Inputs) Close() {
	for _, input := range l.opened {
		_ = input.Close()
	}
}
