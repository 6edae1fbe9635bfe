package breaker

import "time"

// Result is the facts of one run.
type Result struct {
	ExitCode    int // 0 to 255
	Duration    time.Duration
	TimedOut    bool
	Interrupted bool   // cb got SIGINT while it ran
	Output      string // the end of what it wrote, if that was held back
}

// Judge says what a result counts as, in an entry that still lacks its time
// and place.
func (p *Policy) Judge(r Result) Entry {
	e := Entry{Outcome: Failure, ExitCode: r.ExitCode, Duration: r.Duration}
	ok := p.OKExit[r.ExitCode] || r.ExitCode == 0 && !p.TripExit[0]
	slow := p.Slow > 0 && r.Duration > p.Slow
	switch {
	case r.TimedOut:
		e.Reason = TimedOut
	case p.IgnoreExit[r.ExitCode]:
		e.Outcome = Ignored
	case ok && !slow:
		e.Outcome = Success
	case r.Interrupted:
		e.Outcome, e.Reason = Ignored, Interrupted
	case ok:
		e.Reason = TooSlow
	}
	return e
}
