package client

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/hint"
	"cb/internal/test/testbed"
	"cb/store"
	"cb/store/file"
	"cb/store/storetest"
)

var must = testbed.Must

// fixture is a state file of a test's own.
type fixture struct {
	*Client
	t *testing.T
}

// newFixture has one success on each of the circuits.
func newFixture(t *testing.T, names string) fixture {
	t.Parallel()
	state := file.Open(filepath.Join(t.TempDir(), "state.db"), store.Options{Warn: func(err error) { t.Error(err) }})
	f := fixture{&Client{Store: state, Timeout: time.Minute, Host: "here", Local: true}, t}
	for name := range strings.FieldsSeq(names) {
		f.record(name, breaker.Success)
	}
	return f
}

func (f fixture) record(name string, outcome breaker.Outcome) {
	_, err := f.Apply(f.t.Context(), name, storetest.Result(outcome, 0))
	must(f.t, err)
}

// start registers a run, as a call does before it reads its circuit.
func (f fixture) start(name string) store.Registration {
	v, err := f.Store.Query(f.t.Context(), store.Query{Name: name, Run: &breaker.Run{ID: f.Caller().ID, Circuit: name, Host: f.Host, PID: 42}})
	must(f.t, err)
	f.t.Cleanup(func() { v.Registration.Release(f.t.Context()) })
	return v.Registration
}

// lose leaves the registration of a run without its lock, as a kill does.
func (f fixture) lose(name string) {
	registration := f.start(name)
	registered, err := os.ReadFile(f.String() + ".runs")
	must(f.t, err)
	registration.Release(f.t.Context())
	must(f.t, os.WriteFile(f.String()+".runs", registered, 0o600))
}

func (f fixture) choose(words string) *Selection {
	f.t.Helper()
	s, err := f.Select(strings.Fields(words))
	must(f.t, err)
	return s
}

// describe gives what word says of each circuit, with spaces between.
func (f fixture) describe(s *Selection, word func(*breaker.Snapshot) any) string {
	var words []string
	must(f.t, s.Each(func(c *breaker.Snapshot) error {
		words = append(words, fmt.Sprint(c.Name, ":", word(c)))
		return nil
	}))
	return strings.Join(words, " ")
}

func (f fixture) equal(what string, names []string, want string) {
	f.t.Helper()
	storetest.Equal(f.t, what, strings.Join(names, " "), want)
}

func runCount(c *breaker.Snapshot) any { return len(c.Runs) }

func TestSelect(t *testing.T) {
	f := newFixture(t, "web db/b db/a db")
	f.start("db/first-run")
	for words, want := range map[string]string{
		"":             "db db/a db/b db/first-run web",
		"db":           "db",
		"web db web":   "db web",
		"db/*":         "db/a db/b db/first-run",
		"*b db/b":      "db db/b web",
		"db/first-run": "db/first-run",
	} {
		f.equal(words, f.choose(words).Names, want)
	}
}

func TestAWordThatFitsNothingIsAnErrorBesideThoseThatDo(t *testing.T) {
	f := newFixture(t, "backup web")
	for _, word := range []string{"bakcup", "db/*"} {
		s, err := f.Select([]string{"web", word})
		storetest.Equal(t, "it is ErrUnknown", errors.Is(err, ErrUnknown), true)
		storetest.FailsWith(t, err, word)
		storetest.Equal(t, "backup is suggested", strings.Contains(hint.Of(err), "backup"), word == "bakcup")
		f.equal("found", s.Names, "web")
	}
}

func TestAMissingStoreIsEmptyAndAForeignOneIsNamed(t *testing.T) {
	f := newFixture(t, "")
	f.equal("circuits", f.choose("").Names, "")
	must(t, os.WriteFile(f.String(), []byte("notes"), 0o600))
	_, err := f.Select(nil)
	storetest.FailsWith(t, err, "store "+f.String()+": the file is not cb's")
}

func TestEachLeavesOutWhatIsForgottenMeanwhile(t *testing.T) {
	f := newFixture(t, "a b")
	f.start("new")
	s := f.choose("")
	f.forget("a", 0)
	storetest.Equal(t, "runs", f.describe(s, runCount), "b:0 new:1")
}

func TestRunningChoosesOnlyCircuitsWithRuns(t *testing.T) {
	f := newFixture(t, "a b c")
	f.start("a")
	f.start("a")
	f.start("c")
	for words, want := range map[string]string{"": "a:2 c:1", "*": "a:2 c:1", "b c": "c:1", "b": ""} {
		s, err := f.Running(strings.Fields(words))
		must(t, err)
		storetest.Equal(t, words, f.describe(s, runCount), want)
	}
}

func TestCircuitsAreStillListedIfTheirRunsCannotBeRead(t *testing.T) {
	f := newFixture(t, "a")
	must(t, os.Mkdir(f.String()+".runs", 0o700))
	s := f.choose("")
	storetest.Equal(t, "runs", f.describe(s, runCount), "a:0")
	storetest.FailsWith(t, s.NoRuns, "state.db.runs")

	// What depends on there being no run must not take that for granted.
	storetest.FailsWith(t, s.Drain(0), "state.db.runs")
	storetest.FailsWith(t, s.Forget(time.Nanosecond, nil, nil), "state.db.runs")
}

func TestOwnRecordsAreFoundOnlyByAskingForThem(t *testing.T) {
	f := newFixture(t, "-host/a -host/b -user/a a-")
	f.start("-host/a")
	names, err := f.Names()
	must(t, err)
	f.equal("names", names, "a-")
	f.equal("all", f.choose("").Names, "a-")
	f.equal("a pattern", f.choose("*").Names, "a-")
	_, err = f.Select([]string{"-host/a"})
	storetest.Equal(t, "the exact name is unknown", errors.Is(err, ErrUnknown), true)
	running, err := f.Running(nil)
	must(t, err)
	f.equal("running", running.Names, "")
	for prefix, want := range map[string]string{"": "-host/a:0 -host/b:0 -user/a:0", "-host/": "-host/a:0 -host/b:0", "a": ""} {
		own, err := f.SelectOwn(prefix)
		must(t, err)
		storetest.Equal(t, "own with "+prefix, f.describe(own, runCount), want)
	}
}

func TestManyBatchesAreVisitedInOrderAndForgotten(t *testing.T) {
	for kind, where := range map[string]func(*testing.T) string{
		"file":   func(t *testing.T) string { return filepath.Join(t.TempDir(), "state.db") },
		"server": func(t *testing.T) string { return testbed.StartRedis(t).URL() },
	} {
		t.Run(kind, func(t *testing.T) {
			cl, err := Open(Options{Where: where(t), IsServer: kind == "server", Timeout: time.Minute})
			must(t, err)
			defer cl.Store.Close()
			var changes []store.Change
			var names, want, forgotten []string
			for i := range 2*store.Batch + 1 {
				name := fmt.Sprintf("job%04d", i)
				names, want = append(names, name), append(want, name+":1")
				changes = append(changes, store.Change{Name: name, Op: storetest.Result(breaker.Success, 0)})
			}
			events, err := cl.ApplyAll(t.Context(), changes)
			must(t, err)
			for i := range events {
				storetest.Equal(t, "the event's circuit", events[i].Circuit.Name, names[i])
			}
			f := fixture{cl, t}
			f.equal("entries", want, f.describe(f.choose(""), func(c *breaker.Snapshot) any { return c.Entries }))
			must(t, f.choose("*").Forget(0, func(name string) { forgotten = append(forgotten, name) }, nil))
			f.equal("forgotten", forgotten, strings.Join(names, " "))
			f.equal("left", f.choose("").Names, "")
		})
	}
}
