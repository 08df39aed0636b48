package fatbin

import (
	"errors"
	"io"
	"testing"
)

// A failingDisk fails one read, and serves all the others.
type failingDisk struct {
	io.ReaderAt
	readsBefore int
}

var errDisk = errors.New("input/output error")

func (d *failingDisk) ReadAt(buffer []byte, offset int64) (int, error) {
	if len(buffer) == 0 {
		return 0, nil
	}
	if d.readsBefore--; d.readsBefore == -1 {
		return 0, errDisk
	}
	return d.ReaderAt.ReadAt(buffer, offset)
}

// A decoder gives empty tables after an error, which must never be taken for an answer.
func TestNoFailedReadIsLost(t *testing.T) {
	questions := map[string]func(*File) (any, error){
		"ImportedSymbols": func(f *File) (any, error) { return f.ImportedSymbols() },
		"LinkedRuntime":   func(f *File) (any, error) { return f.LinkedRuntime() },
		"MayAskForGPU":    func(f *File) (any, error) { return f.MayAskForGPU() },
		"Read":            func(f *File) (any, error) { return f.Modules[0].Host.Read([]string{"k"}) },
		"Launchers":       func(f *File) (any, error) { return f.Modules[0].Host.Launchers([]string{"k"}) },
		"Resources":       func(f *File) (any, error) { return f.Modules[0].Resources(0) },
	}
	failures := 0
	for _, content := range [][]byte{record(rdcProgram), withoutSections(record(rdcProgram)), fixture("windows.dll"), fixture("windows.obj")} {
		source := inMemory(content)
		disk := &failingDisk{ReaderAt: source.source, readsBefore: -1}
		source.source = disk
		file := must(newFile(source, ""))
		for name, ask := range questions {
			for n := 0; ; n++ {
				disk.readsBefore = n
				_, err := ask(file)
				if disk.readsBefore >= 0 {
					break
				}
				if failures++; !errors.Is(err, errDisk) {
					t.Errorf("%s of a %s: read %d failed, and the error is %v", name, file.Format, n, err)
				}
			}
		}
	}
	if failures == 0 {
		t.Error("no read failed")
	}
}
