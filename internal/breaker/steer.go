package breaker

import "time"

// Reset closes the circuit and lifts its hold. History and totals stay.
func (c *Circuit) Reset(host string, now time.Time) {
	c.catchUp(now)
	c.close()
	c.Hold = Hold{}
	c.log(Entry{Time: now, Outcome: WasReset, Host: host})
}

// PutOnHold skips every call for a time, or until a reset if that is 0. It
// replaces an earlier hold, and an outage goes on beneath it.
func (c *Circuit) PutOnHold(length time.Duration, reason, host string, now time.Time) {
	c.catchUp(now)
	c.Generation++
	c.Hold = Hold{Since: now, For: length, Reason: reason}
	c.log(Entry{Time: now, Outcome: WasHeld, Reason: reason, Host: host})
}

// Idle reports whether the circuit is not held and has had no call for so long.
func (c *Circuit) Idle(length time.Duration, now time.Time) bool {
	return !c.Hold.active(now) && now.Sub(c.LastCall) >= length
}
