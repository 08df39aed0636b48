package gobuild

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/gogpu/gogpu/internal/testenv"
)

// timeBuild runs a build, and returns how long it took.
func timeBuild(b *testing.B, program, dir string) time.Duration {
	b.Helper()
	cmd := exec.Command(program, "build", "-o", "program")
	cmd.Dir = dir
	started := time.Now()
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return time.Since(started)
}

// compareBuilds runs unchanged builds of a module with kernels and of its twin in C, in turns.
func compareBuilds(b *testing.B, cuda, plain string) {
	gogpu := testenv.Gogpu(b)
	b.Setenv("GOGPU_NVCC", testenv.NVCC(b, "12.9"))
	b.Setenv("GOGPU_CACHE", b.TempDir())
	cold := timeBuild(b, gogpu, cuda)
	timeBuild(b, "go", plain)
	var ours, theirs time.Duration
	for b.Loop() {
		ours += timeBuild(b, gogpu, cuda)
		theirs += timeBuild(b, "go", plain)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(cold.Seconds(), "first-build-s")
	b.ReportMetric(ours.Seconds()*1000/float64(b.N), "gogpu-ms")
	b.ReportMetric(theirs.Seconds()*1000/float64(b.N), "go-ms")
	b.ReportMetric(ours.Seconds()/theirs.Seconds(), "ratio")
}

func BenchmarkUnchangedExample(b *testing.B) {
	cuda := b.TempDir()
	plain := writeTree(b, map[string]string{"histogram/histogram.c": `#include "histogram.h"
const char *histogram_count(const unsigned char *data, size_t size, unsigned long long *counts) {
	while (size--) counts[data[size]]++;
	return 0;
}
int histogram_gpus(void) { return 1; }
`})
	for _, dir := range []string{cuda, plain} {
		if err := os.CopyFS(dir, os.DirFS(filepath.Join(testenv.Root(), "examples", "go"))); err != nil {
			b.Fatal(err)
		}
	}
	compareBuilds(b, cuda, plain)
}

// BenchmarkManyKernels shows that time grows in proportion to the number of kernels.
func BenchmarkManyKernels(b *testing.B) {
	for _, count := range []int{20, 200} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			module := func(extension, source string) string {
				files := map[string]string{
					"go.mod":   "module example.com/many\n\ngo 1.24\n",
					"gpu.toml": "[[target]]\ngpu = \"T4\"\n[[kernel]]\nsources = [\"*.cu\"]\n",
					"main.go":  "package main\n\nimport \"C\"\n\nfunc main() {}\n",
				}
				for i := range count {
					files[fmt.Sprint("k", i, extension)] = fmt.Sprintf(source, i)
				}
				return writeTree(b, files)
			}
			compareBuilds(b, module(".cu", "__global__ void k%d() {}\n"), module(".c", "void k%d(void) {}\n"))
		})
	}
}
