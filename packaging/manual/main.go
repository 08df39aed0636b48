// Command manual writes gogpu's man pages and shell completions under a share folder.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"github.com/gogpu/gogpu/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manual FOLDER")
	}
	root := cli.NewRoot()
	root.DisableAutoGenTag = true
	place := func(dir, name string) string {
		dir = filepath.Join(os.Args[1], dir)
		if err := os.MkdirAll(dir, 0o777); err != nil {
			log.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	if err := errors.Join(
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "gogpu", Manual: "gogpu manual"}, place("man/man1", "")),
		root.GenBashCompletionFileV2(place("bash-completion/completions", "gogpu"), true),
		root.GenZshCompletionFile(place("zsh/vendor-completions", "_gogpu")),
		root.GenFishCompletionFile(place("fish/vendor_completions.d", "gogpu.fish"), true),
	); err != nil {
		log.Fatal(err)
	}
}
