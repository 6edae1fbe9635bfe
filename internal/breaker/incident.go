package breaker

import (
	"cmp"
	"slices"
	"time"
)

// Trouble is a kind of bad news whose end is news too.
type Trouble string

// The kinds of trouble.
const (
	Failing Trouble = "failing" // the circuit is in an outage
	Overdue Trouble = "overdue" // the job did not succeed in time, or a run hangs
	Own     Trouble = "own"     // cb cannot do its work; see [Complain]
)

// Incident is a circuit's present trouble, and who has been told what of it. It ends with a
// reset, or with a success that leaves no outage. Every alert and every reminder is decided by it.
type Incident struct {
	Kind   Trouble   // Failing once there has been an outage; "" if there is only a hold, a stall or a few failures
	Since  time.Time // the opening or the missed time, whichever came first
	First  time.Time // what Since was at first; it never changes, and so tells this incident from others
	Missed time.Time // the last due time that a watchdog found missed, until a success
	Hung   []uint64  // the runs that it found hanging, until they end
	Told   []Notice

	IsWithheld bool // the outage began under a mute, so whoever has not heard of it is yet to
}

// Notice is when a destination last heard of an incident.
type Notice struct {
	Destination
	Time time.Time
	Of   Trouble // what it is to hear the end of; "" if it has only been reminded of a hold or a stall
}

// Console is the destination of what cb prints, which cron turns into mail.
var Console = Destination{}

// begin starts the incident, or adds another kind of trouble to it.
func (in *Incident) begin(kind Trouble, since time.Time) {
	in.First = cmp.Or(in.First, in.Since, since)
	if in.Kind == "" || since.Before(in.Since) {
		in.Since = since
	}
	if in.Kind != Failing {
		in.Kind = kind
	}
}

// notice is zero for a destination that has heard nothing.
func (in *Incident) notice(to Destination) Notice {
	if i := slices.IndexFunc(in.Told, func(n Notice) bool { return n.ID == to.ID }); i >= 0 {
		return in.Told[i]
	}
	return Notice{}
}

// note remembers that a destination has been told. One that knows of the outage waits for the
// end of that, whatever it hears later.
func (in *Incident) note(to Destination, of Trouble, now time.Time) {
	if before := in.notice(to).Of; of == "" || before == Failing {
		of = before
	}
	others := without(in.Told, func(n Notice) bool { return n.ID == to.ID })
	in.Told = appendCapped(others, Notice{to, now, of}, keptDestinations)
}

// tell stores an alert for each destination, and notes that it knows. Under a mute it tells nobody.
func (ev *Event) tell(event string, of Trouble, by *Caller, facts Facts, to []Destination) {
	c := &ev.Circuit
	if c.Mute.Active(ev.Now) {
		c.Incident.IsWithheld = c.Incident.IsWithheld || event == EventOpened
		return
	}
	ev.enqueue(event, by, facts, to)
	for _, d := range to {
		c.Incident.note(d, of, ev.Now)
	}
}

// tellWithheld tells of an outage that began under a mute, and has outlasted it.
func (ev *Event) tellWithheld(by *Caller) {
	c := &ev.Circuit
	if !c.Incident.IsWithheld || !c.Outage.Active() || c.Mute.Active(ev.Now) {
		return
	}
	if to := without(by.Notify, func(d Destination) bool { return c.Incident.notice(d).Of == Failing }); to != nil {
		ev.edit(ev.Now)
		ev.tell(EventOpened, Failing, by, ev.Facts(), to)
	}
}

// tellEnd follows a success or a reset, which ends a miss and may have ended the outage. Each
// destination hears of the end of what it knows, and the caller's own of the end of any outage.
// A miss goes on for as long as a run that was told as hanging does, and a success does not end
// that of a timer which will not start its service again.
func (ev *Event) tellEnd(event string, by *Caller) {
	c, in := &ev.Circuit, &ev.Circuit.Incident
	missGoesOn := len(in.Hung) > 0 || c.Timer.IsStalled && event == EventRecovered && !in.Missed.IsZero()
	if !missGoesOn {
		ev.Overdue, in.Missed = in.Missed, time.Time{}
	}
	facts, to := ev.Facts(), []Destination(nil)
	if !ev.Ended.Active() {
		facts.Reason, facts.Since, facts.Due = ReasonOverdue, ev.Overdue, ev.Overdue
	} else if !in.IsWithheld && !c.Mute.Active(ev.Now) {
		to = slices.Clone(by.Notify)
	}
	isOver := func(n Notice) bool { return n.Of == Overdue && !missGoesOn || n.Of == Failing && !c.Outage.Active() }
	for _, n := range in.Told {
		if isOver(n) && n.Destination != Console && !slices.ContainsFunc(to, n.Is) {
			to = append(to, n.Destination)
		}
	}
	ev.enqueue(event, by, facts, to)

	isAllWell := c.troubleSince().IsZero() && !missGoesOn
	in.Told = without(in.Told, func(n Notice) bool { return isOver(n) || isAllWell || n.Destination == Console && !missGoesOn })
	if !c.Outage.Active() && !missGoesOn {
		*in = Incident{Told: in.Told}
	}
}

// silence is how long the circuit has gone with no success, no reset and nothing printed.
func (c *Circuit) silence(now time.Time) time.Duration {
	return now.Sub(lastUpTo(now, c.Created, c.LastSuccess, c.LastReset, c.Incident.notice(Console).Time))
}
