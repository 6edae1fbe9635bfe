package client

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/view/past"
	"cb/store"
	"cb/store/storetest"
)

func (f fixture) entries(words string, since time.Duration, onlyFailures bool) (found []string) {
	_, err := f.choose(words).Entries(past.When{Ago: since}, onlyFailures, func(_, circuit string, e *breaker.Entry) error {
		found = append(found, fmt.Sprint(circuit, ":", e.Outcome))
		return nil
	})
	must(f.t, err)
	return found
}

func TestEntries(t *testing.T) {
	f := newFixture(t, "b a")
	f.record("a", breaker.Failure)
	f.hold("b", 0)
	f.equal("all", f.entries("", 0, false), "a:success a:failure b:success b:held")
	f.equal("of one", f.entries("b", 0, false), "b:success b:held")
	f.equal("failures", f.entries("", 0, true), "a:failure")
	f.equal("in the last hour", f.entries("a", time.Hour, false), "a:success a:failure")
	f.equal("in the last nanosecond", f.entries("", time.Nanosecond, false), "")
}

func TestEntriesKeepToTheirCircuitsAcrossBatches(t *testing.T) {
	f := newFixture(t, "")
	var want []string
	for i := range 60 {
		name, outcome := fmt.Sprintf("job%02d", i), []breaker.Outcome{breaker.Success, breaker.Failure, breaker.Failure}[i%3]
		f.record(name, outcome)
		want = append(want, fmt.Sprint(name, ":", outcome))
	}
	storetest.Equal(t, "entries", fmt.Sprint(f.entries("", 0, false)), fmt.Sprint(want))
}

func TestEntriesStopAtTheVisitorsError(t *testing.T) {
	f := newFixture(t, "a b")
	full, visits := errors.New("full"), 0
	_, err := f.choose("").Entries(past.When{}, false, func(string, string, *breaker.Entry) error {
		visits++
		return full
	})
	storetest.Equal(t, "error", err, full)
	storetest.Equal(t, "visits", visits, 1)
}

func TestOutputs(t *testing.T) {
	f := newFixture(t, "")
	for _, text := range []string{"first", "second"} {
		_, err := f.Store.Apply(t.Context(), store.Change{Name: "a", Op: storetest.Result(breaker.Failure, 0), Output: &store.KeptOutput{Text: text}})
		must(t, err)
	}
	outputs, _, err := f.Outputs("a")
	must(t, err)
	var texts []string
	for _, output := range outputs {
		texts = append(texts, output.Text)
	}
	f.equal("outputs", texts, "first second")
	_, _, err = f.Outputs("b")
	storetest.Equal(t, "another name is unknown", errors.Is(err, ErrUnknown), true)
}
