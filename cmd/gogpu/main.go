// Command gogpu stands in for nvcc. It builds device code for every GPU that
// gpu.toml declares, and proves that the result loads there.
package main

import (
	"os"

	"github.com/gogpu/gogpu/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args))
}
