package cache

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"
)

func newBlobs(t *testing.T, limit int64) Blobs {
	t.Setenv("GOGPU_CACHE", t.TempDir())
	blobs, err := OpenBlobs("steps", limit)
	if err != nil {
		t.Fatal(err)
	}
	return blobs
}

func (b Blobs) put(name string, content []byte) {
	b.Save(Key(name), func(w io.Writer) error { _, err := w.Write(content); return err })
}

func (b Blobs) get(name string) []byte {
	entry, err := b.Open(Key(name))
	if err != nil {
		return nil
	}
	defer entry.Close()
	content, _ := io.ReadAll(entry)
	return content
}

func TestBlobsStayBoundedAndKeepWhatIsUsed(t *testing.T) {
	const limit = 1 << 20
	blobs := newBlobs(t, limit)
	blobs.put("used", []byte("often"))
	for i := range 100 {
		name := fmt.Sprint(i)
		blobs.put(name, make([]byte, 30_000))
		// File times are too coarse to order entries that are made so quickly.
		_ = os.Chtimes(filepath.Join(blobs.dir, Key(name)), time.Time{}, time.Now().Add(time.Duration(i-1000)*time.Second))
		if size := usageOf(blobs.dir).Bytes; size > limit || blobs.get("used") == nil {
			t.Fatalf("after %d entries the store has %d bytes, and the used one: %q", i, size, blobs.get("used"))
		}
	}
	blobs.put("huge", make([]byte, limit))
	if blobs.get("0") != nil || blobs.get("huge") != nil || blobs.get("99") == nil {
		t.Error("want the newest entry, and neither the oldest nor one that would displace all others")
	}
}

func TestFailedWriteLeavesNothing(t *testing.T) {
	blobs := newBlobs(t, 1<<20)
	blobs.Save(Key("k"), func(w io.Writer) error { _, _ = w.Write([]byte("half")); return syscall.ENOSPC })
	if left := entriesOf(blobs.dir); len(left) > 0 {
		t.Errorf("%s was left", left[0].Name())
	}
}

func TestBlobsGiveWayAtAQuota(t *testing.T) {
	blobs := newBlobs(t, 1<<30)
	for i := range 10 {
		blobs.put(fmt.Sprint(i), make([]byte, 1000))
	}
	blobs.Save(Key("k"), func(io.Writer) error { return syscall.EIO })
	if left := len(usageOf(blobs.dir).Entries); left != 10 {
		t.Errorf("an error that is not about space left %d entries of 10", left)
	}
	blobs.Save(Key("k"), func(io.Writer) error { return syscall.EDQUOT })
	if left := len(usageOf(blobs.dir).Entries); left == 0 || left > 5 {
		t.Errorf("%d entries of 10 are left, want about half", left)
	}
}

func TestReadersSeeOnlyWholeEntries(t *testing.T) {
	blobs := newBlobs(t, 300_000)
	var builds sync.WaitGroup
	for build := range 8 {
		builds.Go(func() {
			for i := range 50 {
				name := fmt.Sprint((build + i) % 10)
				want := bytes.Repeat([]byte(name), 50_000)
				if got := blobs.get(name); got != nil && !bytes.Equal(got, want) {
					t.Errorf("entry %s has %d bytes", name, len(got))
				}
				if blobs.put(name, want); i == 25 && Clean(filepath.Dir(blobs.dir)) != nil {
					t.Error("the store cannot be cleaned while it is in use")
				}
			}
		})
	}
	builds.Wait()
}
