package objcache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gogpu/gogpu/internal/cache"
)

// Includes returns the headers that source names in #include and __has_include,
// whatever conditions surround them.
func Includes(source []byte) []string {
	var names []string
	for line := range bytes.Lines(bytes.TrimPrefix(source, []byte("\uFEFF"))) {
		if !bytes.Contains(line, []byte("include")) || !bytes.ContainsRune(line, '#') && !bytes.Contains(line, []byte("__has_")) {
			continue
		}
		for rest, found := string(line), true; found; {
			_, rest, found = strings.Cut(rest, "include")
			operand := strings.TrimLeft(strings.TrimPrefix(rest, "_next"), " \t(")
			if operand == "" || operand[0] != '"' && operand[0] != '<' {
				continue
			}
			if end := strings.IndexAny(operand[1:], `">`); end > 0 {
				names = append(names, operand[1:1+end])
			}
		}
	}
	return names
}

// A Scanner digests files, reading each only once. Its zero value is ready, and
// it is safe for concurrent use.
type Scanner struct {
	sources memo[sourceFile]
	sums    memo[string]
	folders memo[map[string]bool]
}

type sourceFile struct {
	sum      string // empty if there is no such file
	stamp    string
	includes []string
}

// A Unit is one source file with the places where its headers are looked up.
// Its paths are absolute or relative to Dir.
type Unit struct {
	Dir         string
	Sources     []string // the file, and those that -include puts before it
	IncludeDirs []string
}

func (u Unit) abs(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	// Join would clean away a ".." that follows a symbolic link.
	return u.Dir + string(filepath.Separator) + path
}

// Files maps paths, as the compiler would write them, to digests of their content.
type Files map[string]string

// Digest sums up the files' names and contents.
func (f Files) Digest() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		parts = append(parts, filepath.ToSlash(name), f[name])
	}
	return cache.Key(parts...)
}

// Scan returns the unit's sources and every header that they could include from
// beside them or from IncludeDirs. It needs no compiler, and unlike the
// compiler's dependency file it sees a new header that shadows an old one.
func (s *Scanner) Scan(unit Unit) Files {
	files := Files{}
	var visit func(path string)
	visit = func(path string) {
		name := filepath.Clean(path)
		if _, seen := files[name]; seen {
			return
		}
		file := s.source(unit.abs(path))
		if file.sum == "" {
			return
		}
		files[name] = file.sum
		for _, include := range file.includes {
			if filepath.IsAbs(include) {
				visit(include)
				continue
			}
			visit(filepath.Join(filepath.Dir(path), include))
			for _, dir := range unit.IncludeDirs {
				visit(filepath.Join(dir, include))
			}
		}
	}
	for _, source := range unit.Sources {
		visit(source)
	}
	return files
}

func (s *Scanner) source(path string) sourceFile {
	return s.sources.get(path, func() sourceFile {
		stamp := cache.Stamp(path)
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return sourceFile{}
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return sourceFile{}
		}
		return sourceFile{sum: TextSum(content), stamp: stamp, includes: Includes(content)}
	})
}

// edited reports whether any of the files has changed since it was scanned.
func (s *Scanner) edited(unit Unit, files Files) bool {
	for name := range files {
		if path := unit.abs(name); s.source(path).stamp != cache.Stamp(path) {
			return true
		}
	}
	return false
}

// headerState digests headers that the compiler reported, along with any file in
// IncludeDirs that could come to shadow one. It fails if a header is gone.
func (s *Scanner) headerState(unit Unit, headers []string) (string, bool) {
	var parts []string
	for _, header := range headers {
		path := unit.abs(header)
		sum := s.sums.get(path, func() string { return fileSum(path) })
		if sum == "" {
			return "", false
		}
		parts = append(parts, sum)
		for _, dir := range unit.IncludeDirs {
			parts = append(parts, s.shadows(unit.abs(dir), header)...)
		}
	}
	return cache.Key(parts...), true
}

// shadows returns the tails of a header's path that exist below dir.
func (s *Scanner) shadows(dir, header string) []string {
	names := s.folders.get(dir, func() map[string]bool {
		names := map[string]bool{}
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			names[entry.Name()] = true
		}
		return names
	})
	var tails []string
	for tail := filepath.ToSlash(header); tail != ""; {
		first, rest, _ := strings.Cut(tail, "/")
		if names[first] && s.source(filepath.Join(dir, tail)).sum != "" {
			tails = append(tails, tail)
		}
		tail = rest
	}
	return tails
}

// Sum digests content.
func Sum(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:16])
}

// TextSum is Sum for text, whose line ends git may have changed.
func TextSum(content []byte) string {
	return Sum(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")))
}

// A memo computes one value for each key.
type memo[T any] struct{ values sync.Map }

func (m *memo[T]) get(key string, compute func() T) T {
	value, found := m.values.Load(key)
	if !found {
		value, _ = m.values.LoadOrStore(key, sync.OnceValue(compute))
	}
	return value.(func() T)()
}
