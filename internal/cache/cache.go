// Package cache keeps results between runs. Every failure is a miss: an
// unwritable or damaged cache costs time and never changes an answer.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gogpu/gogpu/internal/fsutil"
	"github.com/gogpu/gogpu/internal/problem"
)

// Root returns gogpu's cache folder, which may not exist yet.
//
// Package builders and containers often run as a user without a home to write to. nvcc
// needs none, so that user gets a folder among the temporary files.
func Root() (string, error) {
	dir, err := preferredRoot()
	if os.Getenv(variable) != "" || err == nil && makeWritable(dir) {
		return dir, err
	}
	temporary, tempErr := filepath.Abs(filepath.Join(os.TempDir(), fmt.Sprint("gogpu-cache-", os.Getuid())))
	if tempErr == nil && makePrivate(temporary) {
		return temporary, nil
	}
	return dir, err
}

const variable = "GOGPU_CACHE"

func preferredRoot() (string, error) {
	if dir := os.Getenv(variable); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache folder: %w; set GOGPU_CACHE to a writable folder", err)
	}
	return filepath.Join(dir, "gogpu"), nil
}

// Toolkits returns the folder of the toolkits that gogpu installs.
func Toolkits() (string, error) {
	// An image may come with toolkits in a home that cannot be written.
	if root, err := preferredRoot(); err == nil && fsutil.Exists(filepath.Join(root, "toolkits")) {
		return filepath.Join(root, "toolkits"), nil
	}
	root, err := Root()
	return filepath.Join(root, "toolkits"), err
}

// CheckWritable reports a cache that cannot be written.
func CheckWritable() error {
	root, err := Root()
	if err != nil {
		return err
	}
	dir, ok := Scratch()
	if !ok {
		return problem.New("cannot write to the cache, %s", root).
			Because("every build then does all its work again, and gogpu exec and gogpu toolkit install fail").Fix(writableFix)
	}
	return os.Remove(dir)
}

const writableFix = "make that folder writable for this user, or set GOGPU_CACHE to a writable folder"

// Explain adds the fix to a system error about a file in the cache, and returns other errors as they are.
func Explain(err error) error {
	_, hasAdvice := errors.AsType[*problem.Problem](err)
	path := ""
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		path = failed.Path
	} else if failed, ok := errors.AsType[*os.LinkError](err); ok {
		path = failed.New
	}
	root, noRoot := Root()
	if hasAdvice || noRoot != nil || !filepath.IsAbs(path) || !fsutil.Within(root, path) {
		return err
	}
	explained := problem.New("cannot use the cache, %s: %w", root, err)
	if errors.Is(err, fs.ErrNotExist) {
		return explained.Because("it was deleted while gogpu was using it").Fix("run the command again")
	}
	return explained.Fix(writableFix)
}

// Scratch makes a folder in the cache, for the caller to use and remove.
func Scratch() (dir string, ok bool) {
	root, err := Root()
	if err != nil || os.MkdirAll(root, 0o777) != nil {
		return "", false
	}
	dir, err = os.MkdirTemp(root, "scratch-")
	return dir, err == nil
}

// A Store holds values of one type, in one subfolder of the cache.
type Store[T any] struct{ dir string }

// Open returns the store with the given name. Give it a new name when T changes shape.
func Open[T any](name string) Store[T] {
	root, err := Root()
	if err != nil {
		return Store[T]{}
	}
	return Store[T]{filepath.Join(root, name)}
}

// Load returns the value saved under key.
func (s Store[T]) Load(key string) (value T, found bool) {
	if s.dir == "" {
		return value, false
	}
	content, err := os.ReadFile(filepath.Join(s.dir, key))
	if err != nil {
		return value, false
	}
	sum, body, _ := bytes.Cut(content, []byte("\n"))
	return value, string(sum) == Key(key, string(body)) && json.Unmarshal(body, &value) == nil
}

// Save stores value under key, if it can.
func (s Store[T]) Save(key string, value T) {
	body, err := json.Marshal(value)
	if s.dir == "" || err != nil || makeStore(s.dir) != nil {
		return
	}
	_ = fsutil.WriteUnsynced(filepath.Join(s.dir, key), append([]byte(Key(key, string(body))+"\n"), body...))
}

// Key digests its parts into a file name.
func Key(parts ...string) string {
	digest := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(digest, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(digest.Sum(nil)[:16])
}

// Identity returns text that changes when the file at path is replaced or edited.
func Identity(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return path + " absent"
	}
	return fmt.Sprint(path, " ", info.Size(), " ", info.ModTime().UnixNano(), " ", inode(info))
}
