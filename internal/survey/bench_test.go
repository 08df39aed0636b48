package survey_test

import (
	"path/filepath"
	"strconv"
	"testing"

	"github.com/gogpu/gogpu/internal/survey"
	"github.com/gogpu/gogpu/internal/testenv"
	"github.com/gogpu/gogpu/internal/walk"
)

func BenchmarkInspectSmallFile(b *testing.B) {
	for b.Loop() {
		if found := survey.Inspect(b.Context(), []string{testenv.Record("cuda12.9-sass80-ptx80.fatbin")}, false, walk.Options{}); found.Files[0].Err != nil {
			b.Fatal(found.Files[0].Err)
		}
	}
}

// A cache of compiled kernels has thousands of files of one name, and none has a package.
func BenchmarkKernelCache(b *testing.B) {
	for _, count := range []int{200, 2000} {
		dir := b.TempDir()
		for i := range count {
			copyFile(testenv.Record("cuda12.9-sass90.fatbin"), filepath.Join(dir, strconv.Itoa(i), "kernel.fatbin"))
		}
		b.Run("verify/"+strconv.Itoa(count), func(b *testing.B) {
			for b.Loop() {
				if report := verify(dir, target("T4", "580")); report.OK() || len(report.Files) != count {
					b.Fatalf("%s with %d files", report.Outcome(), len(report.Files))
				}
			}
		})
		b.Run("inspect/"+strconv.Itoa(count), func(b *testing.B) {
			for b.Loop() {
				if found := survey.Inspect(b.Context(), []string{dir}, false, walk.Options{}); len(found.Files) != count {
					b.Fatalf("%d files", len(found.Files))
				}
			}
		})
	}
}
