// Generate writes the man pages and completion scripts that the packages install,
// into the folder that it is given. It is a program of its own so that the
// libraries it needs stay out of cb.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"cb/cmd"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate FOLDER")
	}
	if err := generate(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func generate(dir string) error {
	man, completions := filepath.Join(dir, "man"), filepath.Join(dir, "completions")
	if err := errors.Join(os.MkdirAll(man, 0o755), os.MkdirAll(completions, 0o755)); err != nil {
		return err
	}
	root := cmd.Root()
	return errors.Join(
		writeManPages(cmd.Root(), man),
		root.GenBashCompletionFileV2(filepath.Join(completions, "cb.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_cb")),
		root.GenFishCompletionFile(filepath.Join(completions, "cb.fish"), true),
	)
}
