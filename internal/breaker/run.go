package breaker

import (
	"cmp"
	"slices"
	"time"
)

// Run is the registration that a run leaves in the store from its start until it is recorded.
//
// A call registers its run before its admission is final, or a hold could come between the
// two and not see it. So a fresh registration may be of a call that is about to be skipped;
// [Circuit.Began] tells.
type Run struct {
	ID      uint64
	Circuit string
	Host    string
	PID     int    // of cb
	Origin  string // lets the same machine find the run's processes
	Forced  bool
	Claims  bool     // it runs only if it wins the circuit's Claim
	Locks   []uint64 // the IDs of the locks that it has
	Timeout time.Duration

	// These say when the run hangs; see [Snapshot.Hung].
	Slow, Grace  time.Duration // Grace is 0 only if an earlier release registered the run, and so said nothing of these
	MayBeEndless bool          // it may be meant to go on for ever
	Limit        time.Duration // of an attempt; set only by Hung

	Started       time.Time // by the store's clock, like all the times here
	LastHeartbeat time.Time // when cb last gave a sign of life

	// These are set once the run has lasted for a second.
	Ticket  Ticket
	Attempt time.Duration // from Started to the start of the latest attempt

	State RunState // found out by the reader, and not stored
	Step  int      // likewise: the process ID of a living step of an orphaned run
}

// RunState says what has become of a run that is not recorded.
type RunState string

// The states of a run.
const (
	Running  RunState = "running"  // cb is alive
	Orphaned RunState = "orphaned" // cb was killed, and steps of the job live on
	Lost     RunState = "lost"     // cb is gone and left no result
)

// InProgress reports whether anything of the run is alive.
func (r *Run) InProgress() bool { return r.State != Lost }

// LivePID is the process to look at, or to end: cb, or a step of an orphaned run.
func (r *Run) LivePID() int { return cmp.Or(r.Step, r.PID) }

// hasTicket reports whether the run outlived its first second, after which it shows its ticket.
func (r *Run) hasTicket() bool { return !r.Ticket.Began.IsZero() }

// Began reports whether a registration is of a run, and not of a call on its way to a skip.
func (c *Circuit) Began(r *Run) bool {
	if r.hasTicket() || r.Forced || c.IsTrial(r) || c.Claim.ID == r.ID {
		return true
	}
	// A trial or a claim that is orphaned in its first second loses its place in the circuit
	// to the next call, and is recorded only when its steps have ended.
	if r.State == Orphaned || r.State == Lost && c.LastCall.After(r.Started) {
		return !c.TurnsAway(r)
	}
	inOutage := c.Outage.Active() && r.Started.After(c.Outage.Since)
	return !r.Claims && !inOutage && !c.TurnsAway(r)
}

// TurnsAway reports whether the hold is sure to refuse the call that left a registration.
func (c *Circuit) TurnsAway(r *Run) bool {
	return !r.hasTicket() && !r.Forced && c.Hold.Active(r.Started) && r.Started.After(c.Hold.Since)
}

// IsTrial reports whether a run was admitted as a trial.
func (c *Circuit) IsTrial(r *Run) bool {
	return r.Ticket.Trial != 0 || slices.ContainsFunc(c.Trials, func(t Trial) bool { return t.ID == r.ID })
}

// Watched gives the runs that keep other calls out for only as long as they are running.
func (c *Circuit) Watched(now time.Time) (ids []uint64) {
	for _, t := range c.Trials {
		if t.Registered && now.Before(t.End()) {
			ids = append(ids, t.ID)
		}
	}
	if c.Claim.ID != 0 {
		ids = append(ids, c.Claim.ID)
	}
	return ids
}

// EndedRuns gives those of the watched runs that are not running, going by their registrations.
func (c *Circuit) EndedRuns(registered []Run, now time.Time) []uint64 {
	return without(c.Watched(now), func(id uint64) bool {
		return slices.ContainsFunc(registered, func(r Run) bool { return r.ID == id && r.State == Running })
	})
}

// KeepsLock reports whether an orphaned run of this circuit still has its locks.
func (c *Circuit) KeepsLock(r *Run, now time.Time) bool {
	timedOut := r.Timeout > 0 && now.Sub(r.Started) >= r.Attempt+r.Timeout
	return r.State == Orphaned && !timedOut && !c.LastReset.After(r.Started)
}

// Loss records runs whose cb is gone. One crash is one failure, so one of them gets the
// result and the rest are ignored.
type Loss struct {
	Finish // its Result is what a death by KILL counts as; its Ticket is not used
	Runs   []Run
}

// keptLost is how many lost runs a circuit remembers.
const keptLost = 200

func (l *Loss) apply(ev *Event, now time.Time) {
	before := ev.Circuit
	runs := without(l.Runs, func(r Run) bool {
		r.State = Lost // it is not stored with the op
		return !before.Began(&r) || slices.Contains(before.Lost, r.ID)
	})
	slices.SortStableFunc(runs, func(a, b Run) int { return a.LastHeartbeat.Compare(b.LastHeartbeat) })

	// The result goes to a run that can still change the state, if there is one. A kill
	// within the first second says nothing about the job.
	if i := l.culprit(&before, runs); i >= 0 {
		counted := runs[i]
		l.recordAll(ev, slices.Delete(runs, i, i+1), now)
		l.recordOne(ev, &counted, l.Result, now)
	} else {
		l.recordAll(ev, runs, now)
	}
}

func (l *Loss) culprit(c *Circuit, runs []Run) int {
	found := -1
	for i, r := range slices.Backward(runs) {
		if r.hasTicket() && !c.isLate(r.ID, r.Ticket) {
			return i
		}
		if r.hasTicket() && found < 0 {
			found = i
		}
	}
	return found
}

func (l *Loss) recordAll(ev *Event, ignored []Run, now time.Time) {
	for i := range ignored {
		l.recordOne(ev, &ignored[i], Judged{Outcome: Ignored, ExitCode: l.Result.ExitCode}, now)
	}
}

func (l *Loss) recordOne(ev *Event, r *Run, result Judged, now time.Time) {
	f := l.Finish
	f.ID, f.Host, f.Ticket, f.Result = r.ID, r.Host, r.Ticket, result
	if !r.hasTicket() {
		f.Ticket = Ticket{Generation: ev.Circuit.Generation, Began: r.Started}
	}
	f.Result.Reason, f.Result.Duration = WasLost, max(r.LastHeartbeat.Sub(r.Started), 0)
	f.record(ev, Earlier(r.LastHeartbeat, now), now)
	ev.Circuit.Lost = appendCapped(ev.Circuit.Lost, r.ID, keptLost)
}
