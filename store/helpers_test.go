package store

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/testbed"
)

var must = testbed.Must

// Leases are between processes, so the test binary can act as another owner.
func TestMain(m *testing.M) {
	location := os.Getenv("LEASE_IN")
	if location == "" {
		os.Exit(m.Run())
	}
	s, _ := Open(location, Options{Warn: func(error) {}})
	fmt.Println(s.Acquire(context.Background(), os.Getenv("LEASE_KEY")))
	_, _ = io.Copy(io.Discard, os.Stdin)
	s.Release(context.Background())
}

// otherOwner is a process that has tried for a lease.
type otherOwner struct {
	*exec.Cmd
	got   bool
	stdin io.Closer
}

func tryLease(t *testing.T, location, key string) *otherOwner {
	t.Helper()
	o := &otherOwner{Cmd: exec.CommandContext(t.Context(), os.Args[0])}
	o.Env = append(os.Environ(), "LEASE_IN="+location, "LEASE_KEY="+key)
	var err error
	o.stdin, err = o.StdinPipe()
	must(t, err)
	stdout, err := o.StdoutPipe()
	must(t, err)
	must(t, o.Start())
	t.Cleanup(o.release)
	answer, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	o.got = answer == "<nil>\n"
	return o
}

func (o *otherOwner) release() {
	o.stdin.Close()
	_ = o.Wait()
}

// tested is a store with its warnings.
type tested struct {
	Store
	t        *testing.T
	mu       sync.Mutex
	warnings []string
}

func open(t *testing.T, location string) *tested { return openAs(t, location, false) }

func openAs(t *testing.T, location string, readOnly bool) *tested {
	t.Helper()
	s := &tested{t: t}
	var err error
	s.Store, err = Open(location, Options{ReadOnly: readOnly, Warn: func(err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.warnings = append(s.warnings, err.Error())
	}})
	must(t, err)
	t.Cleanup(func() {
		s.Release(t.Context())
		s.Close()
	})
	return s
}

func (s *tested) warned() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.warnings
}

// run records a run that opens nothing, and whose duration is its serial number.
func (s *tested) run(ctx context.Context, name string) error {
	return s.Update(ctx, name, func(c *breaker.Circuit, now time.Time) (bool, error) {
		p := &breaker.Policy{Successes: 1}
		c.Record(p, c.Admit(p, 1, now), breaker.Result{Duration: time.Duration(c.Entries)}, "host", 0, now)
		return true, nil
	})
}

func (s *tested) mustRun(names ...string) {
	s.t.Helper()
	for _, name := range names {
		must(s.t, s.run(s.t.Context(), name))
	}
}

func (s *tested) list(names ...string) []breaker.Circuit {
	s.t.Helper()
	l, err := s.List(s.t.Context(), names...)
	must(s.t, err)
	return l.Circuits
}

func (s *tested) names(names ...string) string {
	s.t.Helper()
	var found []string
	for _, c := range s.list(names...) {
		found = append(found, c.Name)
	}
	return strings.Join(found, " ")
}

func (s *tested) history(name string) []breaker.Entry {
	s.t.Helper()
	entries, err := s.History(s.t.Context(), name)
	must(s.t, err)
	return entries
}

func look(*breaker.Circuit, time.Time) (bool, error) { return false, nil }

func always(*breaker.Circuit, time.Time) bool { return true }

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "state.db") }

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func failsWith(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want one with %q", err, words)
	}
}
