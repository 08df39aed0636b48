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
	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/lists"
)

// Includes returns the headers that source names in #include and __has_include,
// whatever conditions surround them.
func Includes(source []byte) []string {
	var names []string
	for line := range bytes.Lines(bytes.TrimPrefix(source, []byte("\uFEFF"))) {
		isForPreprocessor := bytes.ContainsRune(line, '#') || bytes.Contains(line, []byte("__has_"))
		if !isForPreprocessor || !bytes.Contains(line, []byte("include")) {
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
	sources    memo[sourceFile]
	sums       memo[string]
	identities memo[string]
	folders    memo[map[string]bool]
}

type sourceFile struct {
	sum      string // empty if there is no such file
	identity string
	includes []string
}

// A Unit is one source file with the places where its headers are looked up.
// Its paths are absolute or relative to Dir.
type Unit struct {
	Dir         string
	Sources     []string // the file, and those that -include puts before it
	IncludeDirs []string
}

func (u Unit) abs(path string) string { return fsutil.JoinUncleaned(u.Dir, path) }

// name returns the short form of a path, which leads to the same file.
func (u Unit) name(path string) string {
	clean := filepath.Clean(path)
	if !strings.Contains(path, "..") || fsutil.Same(u.abs(path), u.abs(clean)) {
		return clean
	}
	file, err := filepath.EvalSymlinks(u.abs(path))
	if err != nil {
		return path
	}
	dir, _ := filepath.EvalSymlinks(u.Dir)
	if short, err := filepath.Rel(dir, file); err == nil && !filepath.IsAbs(path) {
		return short
	}
	return file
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
	found := Files{}
	var visit func(path string)
	visit = func(path string) {
		name := unit.name(path)
		if _, seen := found[name]; seen {
			return
		}
		file := s.sources.get(unit.abs(name), readSource)
		if file.sum == "" {
			return
		}
		found[name] = file.sum
		for _, include := range file.includes {
			visit(fsutil.JoinUncleaned(filepath.Dir(name), include))
			for _, dir := range unit.IncludeDirs {
				visit(fsutil.JoinUncleaned(dir, include))
			}
		}
	}
	for _, source := range unit.Sources {
		visit(source)
	}
	return found
}

func readSource(path string) sourceFile {
	identity := cache.Identity(path)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return sourceFile{}
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return sourceFile{}
	}
	return sourceFile{sum: TextSum(content), identity: identity, includes: Includes(content)}
}

// edited reports whether any of the files has changed since it was scanned.
func (s *Scanner) edited(unit Unit, scanned Files) bool {
	for name := range scanned {
		if path := unit.abs(name); s.sources.get(path, readSource).identity != cache.Identity(path) {
			return true
		}
	}
	return false
}

// headerSums digests the headers that the compiler reported.
func (s *Scanner) headerSums(unit Unit, headers []string) string {
	return digestEach(&s.sums, fileSum, unit, headers)
}

// headerIdentities is quicker than headerSums, and also changes when a header is only touched.
func (s *Scanner) headerIdentities(unit Unit, headers []string) string {
	return digestEach(&s.identities, cache.Identity, unit, headers)
}

func digestEach(known *memo[string], digest func(path string) string, unit Unit, headers []string) string {
	return cache.Key(lists.Map(headers, func(header string) string { return known.get(unit.abs(header), digest) })...)
}

// headerShadows digests the files, in IncludeDirs or beside a scanned file, that could shadow a reported header.
func (s *Scanner) headerShadows(unit Unit, scanned Files, headers []string) string {
	dirs := slices.Clone(unit.IncludeDirs)
	for name := range scanned {
		dirs = append(dirs, filepath.Dir(name))
	}
	slices.Sort(dirs)
	var parts []string
	for _, dir := range slices.Compact(dirs) {
		for _, header := range headers {
			for _, tail := range s.shadows(unit.abs(dir), header) {
				parts = append(parts, dir, tail)
			}
		}
	}
	return cache.Key(parts...)
}

// shadows returns the tails of a header's path that exist below dir. For /usr/include/sys/types.h,
// those may be sys/types.h and types.h, either of which an #include could have named.
func (s *Scanner) shadows(dir, header string) []string {
	names := s.folders.get(dir, func(dir string) map[string]bool {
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
		if names[first] && s.sources.get(fsutil.JoinUncleaned(dir, tail), readSource).sum != "" {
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

func (m *memo[T]) get(key string, compute func(key string) T) T {
	value, found := m.values.Load(key)
	if !found {
		value, _ = m.values.LoadOrStore(key, sync.OnceValue(func() T { return compute(key) }))
	}
	return value.(func() T)()
}
