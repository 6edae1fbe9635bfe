package breaker

import "time"

// Manual is what the ops by hand share. They leave alone a circuit that has been
// forgotten since it was chosen.
type Manual struct {
	Caller
	User    string // who takes the step
	Running bool   // the circuit has a run in flight, and so exists even if it has no record yet
}

func (s *Manual) finds(c *Circuit) bool { return s.Running || c.Exists() }

// Reset closes the circuit and lifts its hold. History and totals stay.
type Reset struct {
	Manual
	SpareHeld bool
}

func (r *Reset) apply(ev *Event, now time.Time) { r.reset(ev, "", now) }

// ReasonLineGone is the reason of a reset that the watchdog makes. One by hand has none.
const ReasonLineGone = "its crontab line is gone"

func (r *Reset) reset(ev *Event, reason string, now time.Time) {
	if !r.finds(&ev.Circuit) || r.SpareHeld && ev.Circuit.Hold.Active(now) {
		return
	}
	c := ev.edit(now)
	ev.close()
	c.Hold, c.Stall, c.LastReset, c.PingFailing = Hold{}, Stall{}, now, false
	ev.Entry = ev.log(Entry{Time: now, Outcome: WasReset, Reason: reason, Host: r.Host, User: r.User})
	ev.tellEnd(EventReset, &r.Caller)
}

// PutOnHold skips every call for a time, or until the hold is lifted if that is 0. It
// replaces an earlier hold, and an outage goes on beneath it.
type PutOnHold struct {
	Manual
	For        time.Duration
	Reason     string
	KeepLonger bool // leave a hold that lasts at least as long
}

func (p *PutOnHold) apply(ev *Event, now time.Time) {
	if !p.finds(&ev.Circuit) {
		return
	}
	hold := Hold{Since: now, For: p.For, Reason: p.Reason, User: p.User}
	if old := ev.Circuit.Hold; old.Active(now) {
		ev.Replaced = old
		if p.KeepLonger && (old.For == 0 || p.For > 0 && !old.End().Before(hold.End())) {
			return
		}
	}
	c := ev.edit(now)
	c.Generation++
	c.Hold, c.Stall = hold, Stall{}
	ev.Entry = ev.log(Entry{Time: now, Outcome: WasHeld, Reason: p.Reason, Host: p.Host, User: p.User})
}

// Resume lifts a hold, and leaves any outage beneath it as it is.
type Resume struct{ Manual }

func (r *Resume) apply(ev *Event, now time.Time) {
	if ev.Circuit.Hold.Active(now) {
		c := ev.edit(now)
		c.Hold = Hold{}
		c.Skipped = c.Status(now).Skipped
		ev.Entry = ev.log(Entry{Time: now, Outcome: WasResumed, Host: r.Host, User: r.User})
	}
}
