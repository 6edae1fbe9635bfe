package store

import (
	"fmt"
	"time"

	"cb/internal/breaker"
)

// Try applies an op in memory. It turns a panic into an error, so that a bug in a rule
// stops no job and is not taken for a damaged file.
func Try(c *breaker.Circuit, op breaker.Op, now time.Time) (ev breaker.Event, err error) {
	defer func() {
		if bug := recover(); bug != nil {
			err = fmt.Errorf("internal error: %v", bug)
		}
	}()
	return c.Apply(op, now), nil
}

// Deregisters reports whether the caller's registration is to go, given what came of the op.
func (c *Change) Deregisters(ev *breaker.Event) bool {
	return c.Registration != nil && (!c.StaysIfAdmitted || ev.Verdict != breaker.Admit)
}
