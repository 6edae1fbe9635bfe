package breaker

import "time"

// HookRan notes how a hook ended, for the circuit's full view.
type HookRan struct {
	Error string // empty if it succeeded
}

func (h *HookRan) apply(ev *Event, now time.Time) {
	if ev.Circuit.Exists() && (h.Error != "" || ev.Circuit.HookError != "") {
		c := ev.edit(now)
		c.HookError, c.HookTime = h.Error, now
	}
}

// Pinged notes whether a ping arrived, so that a monitor that is down costs one warning.
type Pinged struct {
	Failed bool
}

func (p *Pinged) apply(ev *Event, now time.Time) {
	ev.FirstFailure = p.Failed && !ev.Circuit.PingFailing
	if ev.Circuit.Exists() && p.Failed != ev.Circuit.PingFailing {
		ev.edit(now).PingFailing = p.Failed
	}
}
