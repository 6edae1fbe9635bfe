// Package testbed gives tests real parts: the cb binary and a Redis server.
// Nothing in the product imports it.
package testbed

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Build compiles cb into dir as a release does, and returns its path. The flags
// go to go build.
func Build(dir string, flags ...string) (string, error) {
	binary := filepath.Join(dir, "cb")
	args := append([]string{"build", "-trimpath", "-ldflags=-s -w", "-o", binary}, flags...)
	build := exec.Command("go", append(args, "cb")...)
	if len(flags) == 0 {
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return binary, nil
}

// DependOnSources keeps go test from answering out of its cache after cb has changed.
// The cache knows only what the test process itself has read, and Build compiles in
// another process. So this lists every folder of sources below root, which makes each
// file's size and time an input. Call it inside a test: before that, nothing is noted.
func DependOnSources(root string) {
	for _, top := range []string{"main.go", "go.mod", "go.sum", "cmd", "internal", "store"} {
		_ = filepath.WalkDir(filepath.Join(root, top), func(string, fs.DirEntry, error) error { return nil })
	}
}

// Until waits for a condition. The limit is far beyond any that cb promises, so
// that a busy machine fails no test.
func Until(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
