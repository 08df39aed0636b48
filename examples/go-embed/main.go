// Command collatz finds the number up to a million with the longest Collatz
// sequence. Its kernel is an embedded fatbin, so plain `go build` builds it,
// with no CUDA toolkit. After editing collatz.cu or gpu.toml, run `gogpu generate`.
package main

import (
	"fmt"
	"log"
	"slices"
)

func main() {
	log.SetFlags(0)
	steps, err := launch(CollatzFatbin, "collatz", 1_000_000)
	if err != nil {
		log.Fatal(err)
	}
	most := slices.Max(steps)
	fmt.Printf("%d takes %d steps\n", slices.Index(steps, most)+1, most)
}
