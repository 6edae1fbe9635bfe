// Package rig runs the cb binary for tests, each in a home of its own.
// Nothing in the product imports it.
package rig

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"cb/internal/test/testbed"
)

var (
	must  = testbed.Must
	until = testbed.Until

	// Binary is the path of cb, which Main builds.
	Binary string
)

// Skipped is the exit code of a call that did not run its command.
const Skipped = 75

// Main builds cb and runs the tests. A package that uses the rig calls it from TestMain.
func Main(m *testing.M) {
	// Children would inherit these as ignored, if the tests run under nohup or &.
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	dir, err := os.MkdirTemp("", "cb-bin")
	if err == nil {
		defer os.RemoveAll(dir)
		err = os.Chmod(dir, 0o755)
	}
	if err == nil && Racing() {
		Binary, err = testbed.Build(dir, "-race")
	} else if err == nil {
		Binary, err = testbed.Build(dir)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

// Racing reports whether the tests, and so cb, are built with the race detector.
func Racing() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

var dependOnSources = sync.OnceFunc(func() { testbed.DependOnSources(Top) })

// BaseEnv leads to the binary, so every test that runs it comes through here.
func BaseEnv(home string) []string {
	dependOnSources()
	return []string{
		"PATH=" + filepath.Dir(Binary) + ":" + os.Getenv("PATH"),
		"HOME=" + home, "TZ=UTC", "CB_STORE=" + filepath.Join(home, "state.db"), "GORACE=atexit_sleep_ms=0",
	}
}

// Rig is a home with a store, where processes run as under cron: with no terminal.
type Rig struct {
	testing.TB
	Dir  string
	Env  []string
	User *syscall.Credential
}

// New makes a rig that lasts as long as the test, which it lets run in parallel.
func New(t testing.TB) *Rig {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	dir, err := os.MkdirTemp("", "cb") // unlike t.TempDir, within another user's reach
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return &Rig{TB: t, Dir: dir, Env: BaseEnv(dir)}
}

// With is the rig with more variables in its environment.
func (r *Rig) With(env ...string) *Rig {
	other := *r
	other.Env = slices.Concat(r.Env, env)
	return &other
}

// Stranger is the rig for a user who owns nothing in it.
func (r *Rig) Stranger() *Rig {
	if os.Geteuid() != 0 {
		r.Skip("needs root")
	}
	must(r, os.Chmod(r.Dir, 0o755))
	other := *r
	other.User = &syscall.Credential{Uid: 65534, Gid: 65534}
	return &other
}

// Path is that of a file in the home.
func (r *Rig) Path(name string) string { return filepath.Join(r.Dir, name) }

// Read gives a file in the home, or nothing if it is missing.
func (r *Rig) Read(name string) string {
	data, _ := os.ReadFile(r.Path(name))
	return string(data)
}

// Write makes a file in the home, and its folders.
func (r *Rig) Write(name, content string) {
	must(r, os.MkdirAll(filepath.Dir(r.Path(name)), 0o755))
	must(r, os.WriteFile(r.Path(name), []byte(content), 0o644))
}

// PID waits for a script to write a process ID to a file.
func (r *Rig) PID(name string) int {
	r.Helper()
	until(r, name+" is written", func() bool { return strings.HasSuffix(r.Read(name), "\n") })
	pid, err := strconv.Atoi(strings.TrimSpace(r.Read(name)))
	must(r, err)
	return pid
}

// Equal insists on a value.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %.2000q, want %.2000q", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// Exists reports whether the home has a file.
func (r *Rig) Exists(name string) bool {
	_, err := os.Stat(r.Path(name))
	return err == nil
}

// Top leads from the folder of a package that uses the rig to the repository's root.
const Top = "../../../"

// Doc reads a file of the repository.
func Doc(t testing.TB, path string) string {
	text, err := os.ReadFile(Top + path)
	must(t, err)
	return string(text)
}
