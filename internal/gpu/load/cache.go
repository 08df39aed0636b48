package load

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"slices"
	"time"

	"github.com/gogpu/gogpu/internal/cache"
)

// A resultCache holds what earlier checks learned about one GPU under one driver.
type resultCache struct {
	key    string
	loaded cache.Store[[]string]
	hangs  cache.Store[hang]
}

type hang struct {
	At     time.Time
	Reason string
}

const (
	// The digests of modules that loaded lie in 4096 files of a few each, so the store needs no trimming.
	bucketDigits = 3
	bucketSize   = 32

	hangLifetime = 2 * time.Minute
)

func openResultCache(key string) resultCache {
	return resultCache{key, cache.Open[[]string]("loaded-2"), cache.Open[hang]("load-hangs-1")}
}

// digest names a module's bytes on this GPU and driver.
func (c resultCache) digest(module io.Reader) (string, error) {
	sum := sha256.New()
	_, _ = io.WriteString(sum, c.key)
	_, err := io.Copy(sum, module)
	return hex.EncodeToString(sum.Sum(nil)), err
}

func (c resultCache) hasLoaded(digest string) bool {
	bucket, found := c.loaded.Load(digest[:bucketDigits])
	return found && slices.Contains(bucket, digest)
}

// recordLoaded takes no lock: a lost update costs one more load.
func (c resultCache) recordLoaded(digest string) {
	bucket, _ := c.loaded.Load(digest[:bucketDigits])
	c.loaded.Save(digest[:bucketDigits], append(bucket[max(0, len(bucket)-bucketSize+1):], digest))
}

// recentHang spares each later compile of a build the time limit.
func (c resultCache) recentHang() (reason string, hung bool) {
	last, found := c.hangs.Load(c.key)
	if !found || time.Since(last.At).Abs() > hangLifetime {
		return "", false
	}
	return last.Reason, true
}

func (c resultCache) recordHang(reason string) { c.hangs.Save(c.key, hang{time.Now(), reason}) }
