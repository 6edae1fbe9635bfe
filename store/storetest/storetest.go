// Package storetest holds a back end to the contract of [store.Store], and has what else
// the tests of the back ends share. Nothing in the product imports it.
package storetest

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/test/testbed"
	"cb/store"
)

var must = testbed.Must

// Opener opens a back end's store at a path or a URL.
type Opener func(location string, options store.Options) (store.Store, error)

var open Opener

// Main is a back end's TestMain. Leases and registrations are between processes, so it also lets
// the test binary act as another owner.
func Main(m *testing.M, opener Opener) {
	open = opener
	location := os.Getenv("OWNER_IN")
	if location == "" {
		os.Exit(m.Run())
	}
	ctx := context.Background()
	s, _ := open(location, store.Options{Warn: func(error) {}})
	keys := strings.Fields(os.Getenv("OWNER_OF"))
	lease, err := s.Lock(ctx, keys...)
	if err != nil {
		fmt.Println(err)
		return
	}
	run := breaker.Run{ID: uint64(os.Getpid()), Circuit: keys[0], Host: "other", PID: os.Getpid(), Locks: []uint64{store.LockID(keys[0])}}
	view, _ := s.Query(ctx, store.Query{Name: run.Circuit, Run: &run})
	fmt.Println("got it")
	go func() {
		for run.Ticket.Began = view.Now; view.Registration != nil; time.Sleep(store.HeartbeatInterval) {
			_ = view.Registration.Heartbeat(ctx, run)
		}
	}()
	_, _ = io.Copy(io.Discard, os.Stdin)
	if view.Registration != nil {
		view.Registration.Release(ctx)
	}
	lease.Release(ctx)
}

// Owner is another process that has tried for leases. If it got them, it has also registered
// a run of the circuit with the first key's name. The run's ID is its process ID.
type Owner struct {
	*exec.Cmd
	Got   bool
	stdin io.Closer
}

// TryLease starts an Owner.
func TryLease(t *testing.T, location string, keys ...string) *Owner {
	t.Helper()
	o := &Owner{Cmd: exec.CommandContext(t.Context(), os.Args[0])}
	o.Env = append(os.Environ(), "OWNER_IN="+location, "OWNER_OF="+strings.Join(keys, " "))
	var err error
	o.stdin, err = o.StdinPipe()
	must(t, err)
	stdout, err := o.StdoutPipe()
	must(t, err)
	must(t, o.Start())
	t.Cleanup(o.Release)
	answer, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	o.Got = answer == "got it\n"
	return o
}

// Release lets the owner give up what it has, and waits for its end.
func (o *Owner) Release() {
	o.stdin.Close()
	_ = o.Wait()
}

// Tested is a store with its warnings, and with methods that fail the test on an error.
type Tested struct {
	store.Store
	t        *testing.T
	mu       sync.Mutex
	warnings []string
}

// Open opens a store for writing.
func Open(t *testing.T, location string) *Tested { return OpenAs(t, location, false) }

// OpenAs opens a store, and closes it when the test is over.
func OpenAs(t *testing.T, location string, readOnly bool) *Tested {
	t.Helper()
	s := &Tested{t: t}
	var err error
	s.Store, err = open(location, store.Options{ReadOnly: readOnly, Warn: func(err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.warnings = append(s.warnings, err.Error())
	}})
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// Warned gives the warnings so far.
func (s *Tested) Warned() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.warnings
}

// Result is the op of a run that opens nothing.
func Result(outcome breaker.Outcome, took time.Duration) *breaker.Finish {
	return &breaker.Finish{Caller: breaker.Caller{ID: rand.Uint64(), Host: "host"}, Result: breaker.Judged{Outcome: outcome, Duration: took}}
}

// Run records a success.
func (s *Tested) Run(ctx context.Context, name string) error {
	_, err := s.Apply(ctx, store.Change{Name: name, Op: Result(breaker.Success, 0)})
	return err
}

// MustRun records a success on each circuit.
func (s *Tested) MustRun(names ...string) {
	s.t.Helper()
	for _, name := range names {
		must(s.t, s.Run(s.t.Context(), name))
	}
}

// Do applies a change.
func (s *Tested) Do(change store.Change) breaker.Event {
	s.t.Helper()
	ev, err := s.Apply(s.t.Context(), change)
	must(s.t, err)
	return ev
}

// ReadAll reads every circuit.
func (s *Tested) ReadAll(ctx context.Context) ([]breaker.Circuit, error) {
	names, err := s.Names(ctx)
	if err != nil {
		return nil, err
	}
	l, err := s.Read(ctx, names)
	return l.Circuits, err
}

// All gives every circuit.
func (s *Tested) All() []breaker.Circuit {
	s.t.Helper()
	circuits, err := s.ReadAll(s.t.Context())
	must(s.t, err)
	return circuits
}

// Circuit gives one circuit.
func (s *Tested) Circuit(name string) *breaker.Circuit {
	s.t.Helper()
	l, err := s.Read(s.t.Context(), []string{name})
	must(s.t, err)
	return &l.Circuits[0]
}

// Listed gives the names, with spaces between them.
func (s *Tested) Listed() string {
	s.t.Helper()
	names, err := s.Names(s.t.Context())
	must(s.t, err)
	return strings.Join(names, " ")
}

// History gives a circuit's history.
func (s *Tested) History(name string) store.History {
	s.t.Helper()
	histories, err := s.Histories(s.t.Context(), []string{name})
	must(s.t, err)
	return histories[0]
}

// Kept gives a circuit's kept output.
func (s *Tested) Kept(name string) []store.KeptOutput {
	s.t.Helper()
	outputs, err := s.Outputs(s.t.Context(), name)
	must(s.t, err)
	return outputs
}

// Registered gives the registrations of a circuit, or of all.
func (s *Tested) Registered(name string, ids ...uint64) []breaker.Run {
	s.t.Helper()
	runs, err := s.Runs(s.t.Context(), name, ids...)
	must(s.t, err)
	return runs
}

// Forget deletes circuits.
func (s *Tested) Forget(names ...string) {
	s.t.Helper()
	_, err := s.Delete(s.t.Context(), slices.Compact(slices.Sorted(slices.Values(names))), Always)
	must(s.t, err)
}

// Always is a test for Delete.
func Always(*breaker.Circuit, time.Time) bool { return true }

// Briefly is a context for a request that is expected to time out.
func Briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

// Equal compares.
func Equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

// FailsWith insists on an error with the words.
func FailsWith(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want one with %q", err, words)
	}
}
