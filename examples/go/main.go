// Command entropy prints how many bits of information each byte of a file
// holds. The bytes are counted on the GPU.
//
//	gogpu run . FILE...
package main

import (
	"fmt"
	"log"
	"math"
	"os"

	"example.com/entropy/histogram"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		// Sixteen values, equally often: four bits.
		sample := make([]byte, 1<<20)
		for i := range sample {
			sample[i] = byte(i % 16)
		}
		describe("sample", sample)
	}
	for _, name := range os.Args[1:] {
		data, err := os.ReadFile(name)
		if err != nil {
			log.Fatal(err)
		}
		describe(name, data)
	}
}

func describe(name string, data []byte) {
	counts, err := histogram.Count(data)
	if err != nil {
		log.Fatal(err)
	}
	var bits float64
	for _, count := range counts {
		if count > 0 {
			share := float64(count) / float64(len(data))
			bits -= share * math.Log2(share)
		}
	}
	fmt.Printf("%s: %.3f bits per byte\n", name, bits)
}
