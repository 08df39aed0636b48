package main

import (
	"fmt"
	"path/filepath"

	"github.com/gogpu/gogpu/internal/testenv"
)

func (b bench) verify() {
	library := filepath.Join(must(testenv.Install(testenv.Libraries)), "lib", "libcublasLt.so")
	cuobjdump := filepath.Join(must(testenv.Install("cuda-12.9")), "bin", "cuobjdump")
	contenders := []contender{
		{name: "cuobjdump -lelf -lptx", command: []string{cuobjdump, "-lelf", "-lptx", library}},
		{name: "gogpu verify", command: []string{b.gogpu, "verify", "--no-load", "--allow-partial", "--target", "H100", "--driver", "580", library}},
	}
	times := b.race(3*b.rounds, contenders...)
	// Sampling would slow so short a run, so memory has its own turns.
	for i := range contenders {
		contenders[i].watchMemory = true
	}
	memory := b.race(b.rounds, contenders...)
	fmt.Printf("%.0f times faster, in %.0f MB\n", times[0].seconds/times[1].seconds, memory[1].megabytes)
}
