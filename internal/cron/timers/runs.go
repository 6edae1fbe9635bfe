package timers

import (
	"cmp"
	"syscall"
	"time"

	"cb/internal/breaker"
)

// Run is one run of a service that has ended.
type Run struct {
	Began, Ended time.Time
	Attempts     int
	Progress     breaker.Progress // to be stored with the run

	result           string // systemd's word, or one of those below
	exitCode, signal int
	invocation       string // of its last attempt; "" if none was made
}

// The results that have a meaning of their own. Any other is a failure.
const (
	resultSuccess = "success"
	resultTimeout = "timeout"
	resultSkipped = "exec-condition"

	// These are not systemd's.
	resultUnmet   = "unmet"
	resultStopped = "stopped" // somebody ended it, and it took that well
	resultCrashed = "crashed" // the host went down under it
	resultUnknown = "unknown" // its end is no longer in the journal
)

// Judge says what the run counts as.
func (r *Run) Judge(rules *breaker.Judge) breaker.Judged {
	facts := breaker.Result{Duration: max(r.Ended.Sub(r.Began), 0)}
	switch r.result {
	case resultSuccess:
	case resultStopped:
		facts.Terminated = true
	case resultUnmet, resultSkipped:
		return breaker.Judged{Outcome: breaker.Skipped, Reason: breaker.SkipGuard}
	case resultCrashed:
		return breaker.Judged{Outcome: breaker.Failure, Reason: breaker.WasLost, ExitCode: breaker.CodeKilled, Attempts: r.Attempts}
	case resultUnknown:
		return breaker.Judged{Outcome: breaker.Ignored, Reason: breaker.WasLost, Attempts: r.Attempts}
	case resultTimeout:
		facts.ExitCode, facts.TimedOut = breaker.CodeTimedOut, true
	default:
		if r.exitCode == 0 { // no process failed, so no rule about exit codes can excuse it
			return breaker.Judged{Outcome: breaker.Failure, ExitCode: 1, Duration: facts.Duration, Attempts: r.Attempts}
		}
		facts.ExitCode = r.exitCode
	}
	judged := rules.Judge(facts)
	judged.Attempts = r.Attempts
	return judged
}

// Signal is the one that the run died of, or 0.
func (r *Run) Signal() syscall.Signal { return syscall.Signal(r.signal) }

// Follow gives the runs of a service that have ended since some progress was stored, and the progress
// to store after them. Entries that were followed before are passed over, so the runs are the same
// however passes divide the journal. isWhole says that the journal lacks nothing before the entries.
func Follow(from breaker.Progress, entries []Entry, service *Service, isWhole bool) ([]Run, breaker.Progress) {
	f := follower{Progress: from, service: service, isWhole: isWhole}
	for i := range entries {
		if e := &entries[i]; e.event != noEvent && f.isNew(e.Moment) {
			f.take(e)
		}
	}
	f.addWhatIsHidden()
	return f.runs, f.Progress
}

// follower is the state machine that turns entries into runs.
type follower struct {
	breaker.Progress
	service *Service
	isWhole bool
	runs    []Run
}

// isNew reports whether a moment comes after the last entry. The wall clock can be set back,
// so it decides only between two boots that are both over.
func (f *follower) isNew(m breaker.Moment) bool {
	switch thisBoot := f.service.Seen.Boot; {
	case m.Boot == "":
		return false
	case m.Boot == f.Last.Boot:
		return m.Uptime > f.Last.Uptime
	case m.Boot == thisBoot, f.Last.Boot == thisBoot:
		return m.Boot == thisBoot
	}
	return m.Time.After(f.Last.Time)
}

func (f *follower) take(e *Entry) {
	if e.Boot != f.Last.Boot {
		f.conclude(f.isWhole)
	}
	if f.isEcho(e) {
		if f.Last = e.Moment; f.Result == resultSkipped {
			f.Result = resultUnmet // so that the next unmet condition is no echo
		}
		return
	}
	if f.beginsAttempt(e) {
		f.beginAttempt(e)
	}
	if f.Last = e.Moment; f.Phase == breaker.Idle {
		return
	}

	switch e.event {
	case finished, succeeded:
		f.succeed()
	case unmet:
		f.end(resultUnmet)
	case skipped:
		f.end(resultSkipped)
	case exited:
		if f.ExitCode == 0 { // a command that cleans up may fail too
			f.ExitCode, f.Signal = e.exitCode, e.signal
		}
	case failed, startFailed, refused:
		f.fail(e)
	case restarting:
		f.Phase = breaker.Restarting
	case stopping:
		f.Phase = breaker.Stopping
	default:
	}
}

// isEcho reports whether an entry repeats the end of an attempt. systemd logs some ends twice, once
// for the unit and once for the job that started it.
func (f *follower) isEcho(e *Entry) bool {
	switch isSame := e.invocation == f.Invocation; e.event {
	case unmet:
		return f.Result == resultSkipped
	case finished:
		return isSame && f.Result == resultSkipped
	case startFailed:
		return isSame && (f.Phase == breaker.Failed || f.Phase == breaker.Idle && f.ExitCode != 0)
	default:
		return false
	}
}

func (f *follower) beginsAttempt(e *Entry) bool {
	switch e.event {
	case unmet, refused:
		return true
	case restarting, stopping:
		return false
	case failed: // a start beyond the start limit has the ID of the last one
		return e.invocation != f.Invocation || f.Phase == breaker.Idle || f.Phase == breaker.Failed
	case startFailed:
		return e.invocation != f.Invocation || f.Phase == breaker.Idle
	default:
		return e.invocation != f.Invocation
	}
}

func (f *follower) beginAttempt(e *Entry) {
	if f.Phase != breaker.Restarting || e.event == unmet {
		f.conclude(false)
		f.Began, f.Attempts = e.Time, 0
		lacksStart := e.event != starting && e.event != started && e.invocation != f.Invocation
		if s := f.service; lacksStart && e.invocation == s.invocation && f.isNew(s.began) {
			f.Began = s.began.Time
		}
	}
	f.Phase, f.Attempts = breaker.Started, f.Attempts+1
	f.Invocation, f.Result, f.ExitCode, f.Signal = cmp.Or(e.invocation, f.Invocation), "", 0, 0
}

func (f *follower) succeed() {
	f.ExitCode, f.Signal = 0, 0
	if f.Phase == breaker.Stopping {
		f.end(resultStopped)
	} else {
		f.end(resultSuccess)
	}
}

// fail ends the attempt. Whether that ends the run depends on what follows.
func (f *follower) fail(e *Entry) {
	f.Phase, f.Result = breaker.Failed, e.result
	if s := f.service; e.event == startFailed && e.invocation == s.invocation && s.result != resultSuccess {
		f.Result, f.ExitCode, f.Signal = cmp.Or(s.result, e.result), s.exitCode, s.signal
	}
	if e.event == refused {
		f.end(e.result)
		f.runs[len(f.runs)-1].invocation = ""
	}
}

// conclude ends the run, if one is going, because no more will be heard of it.
func (f *follower) conclude(hasCrashed bool) {
	switch {
	case f.Phase == breaker.Idle:
	case f.Phase == breaker.Failed, f.Phase == breaker.Restarting:
		f.end(f.Result)
	case hasCrashed:
		f.end(resultCrashed)
	default:
		f.end(resultUnknown)
	}
}

func (f *follower) end(result string) {
	r := Run{Began: f.Began, Ended: f.Last.Time, Attempts: f.Attempts, result: result, exitCode: f.ExitCode, signal: f.Signal, invocation: f.Invocation}
	if f.Phase == breaker.Failed {
		f.ExitCode = cmp.Or(f.ExitCode, 1) // isEcho goes by that
	}
	f.Phase, f.Began, f.Attempts, f.Result = breaker.Idle, time.Time{}, 0, result
	r.Progress = f.Progress
	f.runs = append(f.runs, r)
}

// addWhatIsHidden follows the entries. It adds what only systemctl knows, and ends a run that is over.
func (f *follower) addWhatIsHidden() {
	s := f.service
	if f.Last.Boot != s.Seen.Boot {
		f.conclude(f.isWhole)
	}
	if s.invocation != "" && s.invocation != f.Invocation && f.isNew(s.began) {
		f.take(&Entry{Moment: s.began, event: starting, invocation: s.invocation})
	}
	if mayGoOn := s.IsRunning || !f.isNew(s.Seen); mayGoOn && (f.Phase != breaker.Failed || s.Restarts) {
		return
	}

	if lacksEnd := f.Phase == breaker.Started || f.Phase == breaker.Stopping; lacksEnd && s.invocation == f.Invocation && s.result != "" {
		if f.isNew(s.ended) {
			f.Last = s.ended
		}
		switch s.result {
		case resultSuccess:
			f.succeed()
		case resultSkipped:
			f.end(resultUnmet)
		default:
			f.Phase, f.Result, f.ExitCode, f.Signal = breaker.Failed, s.result, s.exitCode, s.signal
		}
	}
	f.conclude(false)
	if f.isNew(s.unmet) {
		f.take(&Entry{Moment: s.unmet, event: unmet})
	}
}
