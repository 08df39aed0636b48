package cache

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"time"
)

// Digest returns a digest of a file's content.
func Digest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	digest := sha256.New()
	_, err = io.Copy(digest, file)
	return hex.EncodeToString(digest.Sum(nil)), err
}

// LastingDigest is [Digest] for a file that rarely changes, such as a compiler.
// A large one is read again only when its [Identity] changes.
func LastingDigest(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil || info.Size() < 1<<20 {
		return Digest(path)
	}
	// File times are coarse, so a second edit soon after the first may leave the identity as it is.
	settled := time.Now().Add(-2 * time.Second)
	known, key := Open[string]("digests"), Key(Identity(path))
	if digest, found := known.Load(key); found {
		return digest, nil
	}
	digest, err := Digest(path)
	if err == nil && !ChangedSince(path, settled) {
		known.Save(key, digest)
	}
	return digest, err
}

// ChangedSince reports whether a file was written or replaced after a moment.
func ChangedSince(path string, moment time.Time) bool {
	info, err := os.Stat(path)
	return err == nil && ChangeTime(info).After(moment)
}
