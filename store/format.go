package store

import (
	"fmt"

	"cb/internal/breaker"
	"cb/internal/wire"
)

// formatVersion is in every stored value. The fields below, their order and the
// order of each OneOf are that format: a change needs a new version, a reader
// for the old one, and a state file in testdata.
const formatVersion = 1

func encodeCircuit(c *breaker.Circuit) []byte {
	return wire.EncodePositional([]byte(c.Name), func(w *wire.Positional) { circuitFields(w, c) })
}

// decodeCircuit gives a blank circuit for a nil value.
func decodeCircuit(name string, value []byte) (breaker.Circuit, error) {
	c := breaker.Circuit{Name: name}
	if value == nil {
		return c, nil
	}
	if err := wire.DecodePositional([]byte(name), value, func(w *wire.Positional) { circuitFields(w, &c) }); err != nil {
		return breaker.Circuit{}, fmt.Errorf("the record of %q is %w", name, err)
	}
	return c, nil
}

func circuitFields(w *wire.Positional, c *breaker.Circuit) {
	w.String(&c.Command)
	w.String(&c.Directory)
	w.Time(&c.Created)
	w.Count(&c.Generation)
	w.Count(&c.Failures)
	w.Below(&c.Window.Len, breaker.MaxWindow+1)
	for i := range c.Window.Failed {
		w.Uint64(&c.Window.Failed[i])
	}

	w.Time(&c.Outage.Since)
	w.String(&c.Outage.Reason)
	w.Count(&c.Outage.FailedTrials)
	wire.Sequence(w, &c.Outage.Passed, w.Uint64)
	w.Time(&c.Outage.WaitFrom)
	w.Duration(&c.Outage.Wait.Time)
	w.Count(&c.Outage.Wait.Runs)

	w.Time(&c.Hold.Since)
	w.Duration(&c.Hold.For)
	w.String(&c.Hold.Reason)

	wire.Sequence(w, &c.Trials, func(t *breaker.Trial) {
		w.Uint64(&t.ID)
		w.Time(&t.Since)
		w.Duration(&t.Limit)
		w.Bool(&t.Leased)
	})

	w.Count(&c.Skipped)
	w.Count(&c.Totals.Successes)
	w.Count(&c.Totals.Failures)
	w.Count(&c.Totals.Ignored)
	w.Count(&c.Totals.Skips)
	w.Count(&c.Totals.Opens)

	w.Time(&c.LastAttempt)
	w.Time(&c.LastSuccess)
	w.Below(&c.LastExit, 256)
	w.String(&c.LastError)
	w.Time(&c.LastCall)
	wire.Sequence(w, &c.Calls, w.Time)
	w.Time(&c.SilentSince)

	w.Count(&c.Entries)
	entryFields(w, &c.Latest)
	wire.Sequence(w, &c.Recent, func(o *breaker.Outcome) { outcomeField(w, o) })
}

func entryFields(w *wire.Positional, e *breaker.Entry) {
	w.Time(&e.Time)
	w.Time(&e.Since)
	outcomeField(w, &e.Outcome)
	w.String(&e.Reason)
	w.Count(&e.Count)
	w.String(&e.Host)
	w.Below(&e.ExitCode, 256)
	w.Duration(&e.Duration)
	w.Bool(&e.Late)
	wire.OneOf(w, &e.Change, breaker.Unchanged, breaker.Opened, breaker.TrialFailed, breaker.Recovered)
}

func outcomeField(w *wire.Positional, o *breaker.Outcome) {
	wire.OneOf(w, o, "", breaker.Success, breaker.Failure, breaker.Ignored, breaker.Skipped, breaker.WasHeld, breaker.WasReset)
}
