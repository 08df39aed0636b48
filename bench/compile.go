package main

import (
	_ "embed"
	"fmt"
	"log"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gogpu/gogpu/gencode"
	"github.com/gogpu/gogpu/internal/fatbin"
)

//go:embed sort.cu
var sortSource string

const (
	tinySource = "__global__ void fill(int *out) { *out = 1; }\n"
	fiveGPUs   = `target = [{gpu = "T4"}, {gpu = "A100"}, {gpu = "A10"}, {gpu = "L4"}, {gpu = "H100"}]` + "\n"

	// forgetLoads makes every turn pay for the load check.
	forgetLoads = "rm -rf .cache/load*"
)

// plannedFlags returns gogpu's architecture list, for the baseline to pass by hand.
func (b bench) plannedFlags() []string {
	flags := exec.Command(b.gogpu, "flags")
	flags.Dir, flags.Env = b.dir, append(flags.Environ(), "GOGPU_NVCC="+b.nvcc)
	return strings.Fields(string(must(flags.Output())))
}

// overhead isolates gogpu's own time with an nvcc that only copies a real object.
func (b bench) overhead() {
	b.write("k.cu", tinySource)
	b.write("gpu.toml", fiveGPUs)
	b.time(contender{command: []string{b.gogpu, "-c", "k.cu", "-o", "real.o"}})
	b.write("nvcc", fmt.Sprintf("#!/bin/sh\ncase $1 in -c) exec cp real.o k.o ;; *) exec %q \"$@\" ;; esac\n", b.nvcc))
	instant := filepath.Join(b.dir, "nvcc")
	smallest := b.race(b.rounds, contender{name: "smallest real compile", command: []string{b.nvcc, "-c", "k.cu"}})[0]
	times := b.race(201,
		contender{name: "instant nvcc", command: []string{instant, "-c", "k.cu"}},
		contender{name: "gogpu over it", command: []string{b.gogpu, "-c", "k.cu"}, env: []string{"GOGPU_NVCC=" + instant}})
	own := times[1].seconds - times[0].seconds
	fmt.Printf("gogpu's own time: %.1f ms, %.2f%% of the smallest compile\n", own*1000, own/smallest.seconds*100)
}

func (b bench) fiveArchitectures() {
	b.write("sort.cu", sortSource)
	b.write("gpu.toml", fiveGPUs)
	times := b.race(b.rounds,
		contender{name: "nvcc, five by hand", command: append([]string{b.nvcc, "-c", "sort.cu", "-o", "hand.o"}, b.plannedFlags()...)},
		contender{name: "gogpu, five", command: []string{b.gogpu, "-c", "sort.cu", "-o", "gogpu.o"}, prepare: forgetLoads},
		// No parallel build can beat its slowest architecture, which for this file is sm_75.
		contender{name: "nvcc, sm_75 alone", command: []string{b.nvcc, "-c", "sort.cu", "-arch=sm_75"}},
		contender{name: "nvcc, sm_90 alone", command: []string{b.nvcc, "-c", "sort.cu", "-arch=sm_90"}})
	if hand, ours := b.images("hand.o"), b.images("gogpu.o"); !slices.Equal(hand, ours) {
		log.Fatalf("the images differ: %v and %v", hand, ours)
	}
	fmt.Printf("%.2f times faster than by hand, with the same images; %.2f times sm_75 alone, %.2f times sm_90 alone\n",
		times[0].seconds/times[1].seconds, times[1].seconds/times[2].seconds, times[1].seconds/times[3].seconds)
}

func (b bench) images(object string) []gencode.Image {
	file := must(fatbin.Open(filepath.Join(b.dir, object)))
	defer file.Close()
	return file.Modules[0].Images()
}

func (b bench) writeSources(count int) (objects string) {
	for i := range count {
		b.write(fmt.Sprintf("k%d.cu", i), strings.Replace(tinySource, "fill", fmt.Sprint("fill", i), 1))
		objects += fmt.Sprintf(" k%d.o", i)
	}
	return objects
}

// project keeps all cores busy, so gogpu has nothing to gain and can only cost.
func (b bench) project() {
	b.write("gpu.toml", fiveGPUs)
	objects := b.writeSources(32)
	b.write("Makefile", "all:"+objects+"\n%.o: %.cu\n\t+$(COMPILER) -c $<\n")
	ninja := "rule cu\n  command = $$COMPILER -c $in\n"
	for object := range strings.FieldsSeq(objects) {
		ninja += fmt.Sprintf("build %s: cu %s.cu\n", object, strings.TrimSuffix(object, ".o"))
	}
	b.write("build.ninja", ninja)
	byHand := "COMPILER=" + strings.Join(append([]string{b.nvcc}, b.plannedFlags()...), " ")
	for _, tool := range [][]string{{"make", fmt.Sprint("-j", runtime.NumCPU())}, {"ninja"}} {
		const clean = "rm -f *.o; " + forgetLoads
		times := b.race(b.rounds,
			contender{name: tool[0] + ", nvcc", command: tool, env: []string{byHand}, prepare: clean, watchMemory: true},
			contender{name: tool[0] + ", gogpu", command: tool, env: []string{"COMPILER=" + b.gogpu}, prepare: clean, watchMemory: true})
		fmt.Printf("%s: %+.1f%% time, %.2f times the peak memory\n", tool[0], (times[1].seconds/times[0].seconds-1)*100, times[1].megabytes/times[0].megabytes)
	}
}

func (b bench) sccache() {
	b.write("sort.cu", sortSource)
	b.write("gpu.toml", fiveGPUs+"build.launcher = 'sccache'\n")
	env := []string{"SCCACHE_DIR=" + filepath.Join(b.dir, "store"), "SCCACHE_SERVER_UDS=" + filepath.Join(b.dir, "socket")}
	compile := []string{b.gogpu, "-c", "sort.cu", "-o", "sort.o"}
	times := b.race(b.rounds,
		contender{name: "cold", command: compile, env: env, prepare: "sccache --stop-server; rm -rf store; sccache --start-server"},
		contender{name: "warm", command: compile, env: env, prepare: "rm sort.o"})
	b.time(contender{command: []string{"sccache", "--stop-server"}, env: env})
	fmt.Printf("a warm cache is %.1f times faster\n", times[0].seconds/times[1].seconds)
}
