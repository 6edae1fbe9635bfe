package breaker

import "time"

// Judge is the rules that say what a run counts as. They need no circuit, so the caller
// applies them, and an op carries only the answer.
type Judge struct {
	OKExit, IgnoreExit, TripExit Codes
	Slow                         time.Duration // 0 is off
}

// The exit codes that stand for something other than a command's own.
const (
	CodeTimedOut      = 124
	CodeError         = 125 // of cb's own: usage, config or store
	CodeNotExecutable = 126
	CodeNotFound      = 127
	CodeSignal        = 128 // plus the signal's number
	CodeKilled        = CodeSignal + 9
)

// Codes is a set of exit codes.
type Codes [256]bool

// Result is the facts of one attempt.
type Result struct {
	ExitCode    int // 0 to 255
	Duration    time.Duration
	TimedOut    bool
	Interrupted bool  // cb got SIGINT while it ran
	Terminated  bool  // cb got SIGTERM before it saw the command end
	BadOutput   bool  // it wrote what --fail-on or --fail-on-stderr forbids, or its data was not written
	Steps       Steps // zero unless it is a line whose steps cb has followed
}

// Steps is what the steps of a line tell beyond its exit code.
type Steps struct {
	Name    string // the program of the first step that failed or is to be ignored, or ""
	Code    int    // of that step
	Excused bool   // the line's own exit code is no failure
	Idle    bool   // no work ran
	Skip    string // why, if that makes the run a skip
	Guard   string // the question whose answer made it one, in a few words
}

// Judged is what a run counts as.
type Judged struct {
	Outcome   Outcome
	Reason    string
	ExitCode  int
	Step      string // the program whose failure the exit code hid
	Guard     string // the question whose answer kept all work from running
	Idle      bool   // it is a line's, and no work ran
	Trips     bool   // its exit code opens the circuit at once
	Duration  time.Duration
	Attempts  int
	LastError string  // the end of a failure's output, if that is kept
	Details   Details // of a failure
	Usage     Usage
}

// Judge says what a result counts as.
func (j *Judge) Judge(r Result) Judged {
	own := r.ExitCode
	if r.Steps.Excused && !r.TimedOut {
		own = 0
	}
	v := j.judgeCode(r, own)
	if r.Steps.Name != "" && !r.TimedOut && j.judgeCode(Result{}, own).Outcome != Failure {
		if step := j.judgeCode(r, r.Steps.Code); step.Outcome == Failure || v.Outcome == Success {
			v = step
			v.ExitCode = r.Steps.Code
			if v.Outcome == Failure {
				v.Reason, v.Step = FailedStep, r.Steps.Name
			}
		}
	}
	v.Trips = v.Trips || r.Steps.Name != "" && j.TripExit[r.Steps.Code]
	if v.Idle = r.Steps.Idle; v.Outcome == Success && r.Steps.Skip != "" {
		v.Outcome, v.Reason, v.Guard = Skipped, r.Steps.Skip, r.Steps.Guard
	}
	return v
}

// judgeCode judges a result as if it had a certain exit code.
func (j *Judge) judgeCode(r Result, code int) Judged {
	v := Judged{Outcome: Failure, ExitCode: r.ExitCode, Duration: r.Duration, Attempts: 1, Trips: j.TripExit[code]}
	ok := j.OKExit[code] || code == 0 && !v.Trips
	slow := j.Slow > 0 && r.Duration > j.Slow
	switch {
	case r.TimedOut:
		v.Reason = TimedOut
	case j.IgnoreExit[code]:
		v.Outcome = Ignored
	case ok && r.Terminated:
		v.Outcome, v.Reason = Ignored, Interrupted
	case ok && r.BadOutput:
		v.Reason = BadOutput
	case ok && !slow:
		v.Outcome = Success
	case r.Interrupted:
		v.Outcome, v.Reason = Ignored, Interrupted
	case ok:
		v.Reason = TooSlow
	}
	return v
}

// WorthRetrying reports whether another attempt might go better.
func (v *Judged) WorthRetrying() bool {
	return v.Outcome == Failure && v.Reason != TooSlow && !v.Trips && v.ExitCode != CodeNotExecutable && v.ExitCode != CodeNotFound
}

// Entry gives the run's line of history, which still lacks its time and place.
func (v *Judged) Entry() Entry {
	return Entry{Outcome: v.Outcome, Reason: v.Reason, ExitCode: v.ExitCode, Duration: v.Duration, Attempts: v.Attempts, Usage: v.Usage, Step: v.Step, Idle: v.Idle}
}
