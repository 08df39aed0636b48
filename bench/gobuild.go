package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gogpu/gogpu/internal/testenv"
)

// histogramInC stands for the example's kernel in its plain cgo twin.
const histogramInC = `#include "histogram.h"
const char *histogram_count(const unsigned char *data, size_t size, unsigned long long *counts) {
	while (size--) counts[data[size]]++;
	return 0;
}
int histogram_gpus(void) { return 1; }
`

// raceBuilds times unchanged builds of the modules in the folders cuda and plain.
func (b bench) raceBuilds() {
	contenders := []contender{
		{name: "go build, unchanged", command: []string{"go", "build", "-C", "plain", "-o", "program"}},
		{name: "gogpu build, unchanged", command: []string{b.gogpu, "build", "-C", "cuda", "-o", "program"}},
	}
	b.time(contenders[0])
	b.race(1, contender{name: "gogpu build, first", command: contenders[1].command, watchMemory: true})
	times := b.race(7*b.rounds, contenders...)
	fmt.Printf("%.2f times go build\n", times[1].seconds/times[0].seconds)
}

func (b bench) goBuild() {
	for _, dir := range []string{"cuda", "plain"} {
		check(os.CopyFS(filepath.Join(b.dir, dir), os.DirFS(filepath.Join(testenv.Root(), "examples", "go"))))
	}
	b.write("plain/histogram/histogram.c", histogramInC)
	b.raceBuilds()
}

// manyKernels shows that time and memory grow in proportion to a module.
func (b bench) manyKernels() {
	top := b.dir
	for _, count := range []int{20, 200} {
		fmt.Println(count, "kernels")
		b.dir = filepath.Join(top, fmt.Sprint(count))
		for dir, source := range map[string][2]string{"cuda": {".cu", "__global__ void k%d() {}\n"}, "plain": {".c", "void k%d(void) {}\n"}} {
			check(os.MkdirAll(filepath.Join(b.dir, dir), 0o777))
			b.write(dir+"/go.mod", "module example.com/many\n\ngo 1.24\n")
			b.write(dir+"/gpu.toml", "target = [{gpu = 'T4'}]\nkernel = [{sources = ['*.cu']}]\n")
			b.write(dir+"/main.go", "package main\n\nimport \"C\"\n\nfunc main() {}\n")
			for i := range count {
				b.write(fmt.Sprint(dir, "/k", i, source[0]), fmt.Sprintf(source[1], i))
			}
		}
		b.raceBuilds()
	}
}
