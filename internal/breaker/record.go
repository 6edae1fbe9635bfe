package breaker

import "time"

// The watchdog keeps what it has told of things that are no circuit of its store in records of its
// own. Each is a circuit whose name begins with "-", which no user can give. So it has an incident
// and queues of alerts like any other.

// Complain tells of cb's own trouble, which is the record's LastError. Each destination hears of
// it once, and again each Policy.Remind. Another text is news again.
type Complain struct {
	Caller
	Text     string // "" if the trouble is over, which nobody is told
	IsSilent bool   // it is only stored, for a watchdog to tell
}

func (op *Complain) apply(ev *Event, now time.Time) {
	c := &ev.Circuit
	if c.LastError != op.Text {
		ev.edit(now)
		c.LastError, c.Incident = op.Text, Incident{Kind: Own, Since: now}
	}
	if op.Text == "" || op.IsSilent {
		return
	}
	knows := func(d Destination) bool {
		n := c.Incident.notice(d)
		return n.Of != "" && (op.Policy.Remind == 0 || now.Sub(n.Time).Abs() < op.Policy.Remind)
	}
	to := without(op.Notify, knows)
	if ev.Reminder = !knows(Console); !ev.Reminder && to == nil {
		return
	}
	ev.edit(now)
	if ev.Time, ev.Host = now, op.Host; ev.Reminder {
		c.Incident.note(Console, Own, now)
	}
	ev.tell(EventTrouble, Own, &op.Caller, Facts{Reason: op.Text, Since: c.Incident.Since}, to)
}

// Relay tells root's destinations of a circuit in another user's store, which learns nothing of them.
type Relay struct {
	Caller
	Of      Trouble // what the circuit has now; "" if that is over
	Event   string  // if it is over: EventRecovered or EventReset
	Facts   Facts
	IsQuiet bool // the circuit is held or muted, so only an end is told
}

// Relay gives the op for a snapshot of another user's circuit, without its caller and its owner.
func (s *Snapshot) Relay() Relay {
	op := Relay{Facts: s.Facts(s.Now), Event: EventRecovered, IsQuiet: s.Mute.Active(s.Now) || s.Hold.Active(s.Now)}
	switch facts, isOverdue := s.OverdueFacts(); {
	case s.Outage.Active():
		op.Of = Failing
	case isOverdue:
		op.Of, op.Facts = Overdue, facts
	case s.Incident.Kind != "": // it has not ended, and yet there is nothing to say of it
		op.Of, op.IsQuiet = s.Incident.Kind, true
	case s.LastReset.After(s.LastSuccess), s.LastSuccess.IsZero(): // one that was forgotten has not recovered either
		op.Event, op.Facts.LineGone = EventReset, s.Latest.saysJobIsGone()
	}
	op.Facts.Relayed = s.Name
	return op
}

func (op *Relay) apply(ev *Event, now time.Time) {
	c, in := &ev.Circuit, &ev.Circuit.Incident
	ev.Time, ev.Host = now, op.Host
	if op.Of == "" {
		op.end(ev)
		return
	}
	var toTell, toRemind []Destination
	for _, d := range op.Notify {
		if n := in.notice(d); n.Of == "" || n.Of == Overdue && op.Of == Failing {
			toTell = append(toTell, d)
		} else if op.Policy.Remind > 0 && now.Sub(n.Time).Abs() >= op.Policy.Remind {
			toRemind = append(toRemind, d)
		}
	}
	isNews := in.Kind == "" || in.Kind == Overdue && op.Of == Failing
	if op.IsQuiet || !isNews && toTell == nil && toRemind == nil {
		return
	}
	ev.edit(now)
	in.begin(op.Of, op.Facts.Since)
	c.LastError, c.Job, c.Command, ev.Reminder = op.Facts.Reason, op.Facts.Job, op.Facts.Relayed, isNews
	ev.tell(map[Trouble]string{Failing: EventOpened, Overdue: EventOverdue}[op.Of], op.Of, &op.Caller, op.Facts, toTell)
	ev.tell(EventReminder, op.Of, &op.Caller, op.Facts, toRemind)
}

func (op *Relay) end(ev *Event) {
	if ev.Circuit.Incident.Kind == "" {
		return
	}
	c, facts := ev.edit(ev.Now), op.Facts
	if facts.Reason, facts.Since = c.LastError, c.Incident.Since; c.Incident.Kind == Overdue {
		facts.Due = facts.Since
	}
	var to []Destination
	for _, n := range c.Incident.Told {
		to = append(to, n.Destination)
	}
	ev.enqueue(op.Event, &op.Caller, facts, to)
	c.LastError, c.Incident, ev.Reminder = "", Incident{}, true
}
