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
	c.Guard, c.Schedule.Owed, c.Incident.Hung = Guard{}, time.Time{}, nil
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
	hold := Hold{Since: now, For: p.For, Reason: p.Reason, User: p.User}
	if !p.finds(&ev.Circuit) || !ev.replaces(ev.Circuit.Hold, hold, p.KeepLonger) {
		return
	}
	c := ev.edit(now)
	c.Generation++
	c.waive(now)
	c.Hold, c.Stall = hold, Stall{}
	ev.Entry = ev.log(Entry{Time: now, Outcome: WasHeld, Reason: p.Reason, Host: p.Host, User: p.User})
}

// Mute lets the job run and be recorded, and keeps new trouble from being told for a time. It
// replaces an earlier mute.
type Mute struct {
	Manual
	For        time.Duration
	Reason     string
	KeepLonger bool // leave a mute that lasts at least as long
}

func (m *Mute) apply(ev *Event, now time.Time) {
	mute := Hold{Since: now, For: m.For, Reason: m.Reason, User: m.User}
	if m.finds(&ev.Circuit) && ev.replaces(ev.Circuit.Mute, mute, m.KeepLonger) {
		ev.edit(now).Mute = mute
		ev.Entry = ev.log(Entry{Time: now, Outcome: WasMuted, Reason: m.Reason, Host: m.Host, User: m.User})
	}
}

// replaces reports whether a hold or a mute is to take the place of an old one.
func (ev *Event) replaces(old, next Hold, keepLonger bool) bool {
	if !old.Active(ev.Now) {
		return true
	}
	ev.Replaced = old
	return !keepLonger || old.For > 0 && (next.For == 0 || old.End().Before(next.End()))
}

// Resume lifts a hold and a mute, and leaves any outage beneath them as it is.
type Resume struct{ Manual }

func (r *Resume) apply(ev *Event, now time.Time) {
	isHeld := ev.Circuit.Hold.Active(now)
	if !isHeld && !ev.Circuit.Mute.Active(now) {
		return
	}
	c := ev.edit(now)
	if isHeld {
		c.waive(now)
	}
	c.Hold, c.Mute = Hold{}, Hold{}
	c.Skipped = c.Status(now).Skipped
	ev.Entry = ev.log(Entry{Time: now, Outcome: WasResumed, Host: r.Host, User: r.User})
}
