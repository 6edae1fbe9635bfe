package format

import (
	"cb/internal/breaker"
	"cb/store/internal/wire"
)

// Format 1 is only ever read. These fields, their order and the order of each OneOf are
// what the first release wrote.

func decodeCircuit1(c *breaker.Circuit, value []byte) error {
	err := wire.DecodePositional([]byte(c.Name), value, func(w *wire.Positional) { circuitFields1(w, c) })
	c.Inherited, c.Latest.Serial = c.Entries, max(c.Entries-1, 0)
	if c.Latest.Outcome == breaker.Success {
		c.SuccessBegan = c.Latest.Time.Add(-c.Latest.Duration)
	}
	return err
}

func decodeEntry1(key, value []byte) (e breaker.Entry, err error) {
	err = wire.DecodePositional(key, value, func(w *wire.Positional) { entryFields1(w, &e) })
	return e, err
}

func circuitFields1(w *wire.Positional, c *breaker.Circuit) {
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
		w.Bool(&t.Marked) // it had a lease and no mark, and so now counts as over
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
	entryFields1(w, &c.Latest)
	wire.Sequence(w, &c.Recent, func(o *breaker.Outcome) { outcomeField1(w, o) })
}

func entryFields1(w *wire.Positional, e *breaker.Entry) {
	w.Time(&e.Time)
	w.Time(&e.Since)
	outcomeField1(w, &e.Outcome)
	w.String(&e.Reason)
	w.Count(&e.Count)
	w.String(&e.Host)
	w.Below(&e.ExitCode, 256)
	w.Duration(&e.Duration)
	w.Bool(&e.Late)
	wire.OneOf(w, &e.Change, breaker.Unchanged, breaker.Opened, breaker.TrialFailed, breaker.Recovered)
}

func outcomeField1(w *wire.Positional, o *breaker.Outcome) {
	wire.OneOf(w, o, "", breaker.Success, breaker.Failure, breaker.Ignored, breaker.Skipped, breaker.WasHeld, breaker.WasReset)
}
