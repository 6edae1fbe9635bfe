package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cb/internal/breaker"
	"cb/internal/human"
)

// Message is an alert in words. Each part is valid UTF-8, with no control characters but
// newlines and tabs. An alert may arrive late, so its times are not relative.
type Message struct {
	Title   string // one line: which job, where, and what happened
	Details string // why, when, and when it tries next
	Output  string // the end of the last failure's output; may be empty
	Further string // one line, with the command to look further
}

func (m Message) String() string { return m.Title + "\n" + m.Body() }

// Body is all but the title.
func (m Message) Body() string {
	if m.Output == "" {
		return m.Details + "\n" + m.Further
	}
	return m.Details + "\n\n" + m.Output + "\n\n" + m.Further
}

// Alert puts an alert into words: what broke, since when, and what to type next.
func Alert(name string, a *breaker.Alert) Message {
	what, details, output := alertWords(a)
	if place := Place(a.Job); place != "" {
		details = append(details, "Line: "+place)
	}
	details = append(slices.DeleteFunc(details, func(line string) bool { return line == "" }), "Time: "+human.Clock(a.Time))
	for i := range details {
		details[i] = human.Safe(details[i])
	}
	further := []string{"cb", "status", name}
	switch {
	case a.Event == breaker.EventTrouble:
		further[2] = "--check"
	case a.Event == breaker.EventTest && name == Itself:
		further[2], details[0] = "--check", "Nothing has happened. Alerts about this host's jobs arrive here."
	case a.Relayed != "":
		further = []string{"cb", "status", "--user", a.Job.Owner, a.Relayed}
	}
	return Message{
		Title:   human.Safe(fmt.Sprintf("%s on %s: %s", Subject(name, a), a.Host, what)),
		Details: strings.Join(details, "\n"),
		Output:  human.SafeLines(output),
		Further: human.Safe("More: " + human.ShellWords(further...)),
	}
}

// Itself is the subject of an alert that is about no job.
const Itself = "cb"

const stalledTimer = "the timer is stopped or has no next start, or its service waits for another unit"

// skipCause adds to the reason for a skip what is known of its cause. A guard is explained, since it
// is the one reason that a person has not asked cb for.
func skipCause(reason, cause string) string {
	switch {
	case reason == breaker.SkipGuard && cause != "":
		return "guard: " + cause + " kept its work from running"
	case reason == breaker.SkipGuard:
		return "guard: a test or a condition kept its work from running"
	case cause != "":
		return reason + ": " + cause
	}
	return reason
}

// Subject is what an alert is about, for people. The name is that of the record in which it waits.
func Subject(name string, a *breaker.Alert) string {
	switch {
	case a.Event == breaker.EventTrouble:
		return Itself
	case a.Relayed != "":
		return a.Relayed + " of " + a.Job.Owner
	}
	return name
}

// CircuitOf is the circuit that an alert is about, for programs. It is "" for cb's own trouble.
func CircuitOf(name string, a *breaker.Alert) string {
	if a.Event == breaker.EventTrouble {
		return ""
	}
	return cmp.Or(a.Relayed, name)
}

func alertWords(a *breaker.Alert) (what string, details []string, output string) {
	since := fmt.Sprintf("Since %s%s.", human.Clock(a.Since), skipsIfAny(", with ", a.Skipped))
	switch {
	case a.Event == breaker.EventTest:
		return "test alert", []string{"Nothing has happened. Alerts about this job arrive here."}, ""
	case a.Event == breaker.EventTrouble:
		const longestTitle = 250
		lines := strings.Split(a.Reason, "\n")
		if len(lines[0]) > longestTitle {
			return "trouble: " + human.Head(lines[0], longestTitle) + "…", lines, ""
		}
		return "trouble: " + lines[0], lines[1:], ""
	case a.Event == breaker.EventRecovered:
		return "recovered", []string{alertEnd(a)}, ""
	case a.LineGone && a.Job.Kind == breaker.Timer:
		return "reset, as its timer is gone", []string{"Why: its timer was disabled, removed or left out. The job had not recovered.", alertEnd(a)}, ""
	case a.LineGone && a.Relayed != "" && a.Job.Kind == breaker.Command:
		return "reset, as it is no longer watched", []string{"Why: its circuit was forgotten, or its crontab removed. The job had not recovered.", alertEnd(a)}, ""
	case a.LineGone:
		return "reset, as its line is gone", []string{"Why: its crontab line was edited or removed. The job had not recovered.", alertEnd(a)}, ""
	case a.Event == breaker.EventReset:
		return "reset by hand", []string{alertEnd(a)}, ""
	case a.Event == breaker.EventOpened:
		if what = "circuit opened"; a.Observed {
			what = failing
		}
		return what, []string{alertWhy(a, a.Reason), alertLastSuccess(a), alertNextTry(a)}, alertOutput(a)
	case a.Event == breaker.EventOverdue:
		return "overdue", alertMiss(a), alertOutput(a)
	case !a.Due.IsZero():
		return "still overdue", alertMiss(a), alertOutput(a)
	case a.State == breaker.Held:
		return "still held", []string{"Why: " + a.Reason + ".", since, alertNextTry(a)}, ""
	case a.State == breaker.Closed:
		return "no progress", []string{"Why: " + a.Reason + ".", "Since " + human.Clock(a.Since) + ".", alertLastSuccess(a)}, ""
	}
	return "still failing", []string{alertWhy(a, ""), since, alertLastSuccess(a), alertNextTry(a)}, alertOutput(a)
}

func alertEnd(a *breaker.Alert) string {
	if !a.Due.IsZero() {
		return fmt.Sprintf("It had been due since %s, which is %s earlier.", human.Clock(a.Due), human.Length(a.Time.Sub(a.Due)))
	}
	return fmt.Sprintf("The outage (%s) lasted %s%s.", a.Reason, human.Length(a.Time.Sub(a.Since)), skipsIfAny(", with ", a.Skipped))
}

// alertWhy gives the failures in a row, and the rule that opened the circuit if that says more.
func alertWhy(a *breaker.Alert, rule string) string {
	if a.Failures == 0 {
		return "Why: " + a.Reason + "; too few runs have succeeded since to end the outage."
	}
	why := human.Plural(a.Failures, "failure")
	if a.Failures != 1 {
		why += " in a row"
	}
	if rule != "" && !strings.HasSuffix(rule, " in a row") && rule != why {
		why = rule + " (" + why + ")"
	}
	return "Why: " + why + "; the last run " + fate(&a.LastFailure)
}

// fate ends a sentence about a run that failed. It never guesses from the exit code, since a job can exit with any.
func fate(r *breaker.FailedRun) string {
	if r.Scripts != "" {
		return ending(r) + " Failed under run-parts: " + r.Scripts
	}
	return ending(r)
}

// shellsMeaning explains the code of a step that may never have started. The shell's own message
// can have gone down a pipe.
func shellsMeaning(exitCode int) string {
	switch exitCode {
	case breaker.CodeNotExecutable:
		return ", which a shell gives for a program that it may not execute"
	case breaker.CodeNotFound:
		return ", which a shell gives for a program that it cannot find"
	}
	return ""
}

func ending(r *breaker.FailedRun) string {
	switch {
	case r.Reason == breaker.TimedOut:
		return "was ended by cb's timeout."
	case r.Reason == breaker.TooSlow:
		return "was too slow."
	case r.Reason == breaker.WasLost:
		return "was lost: its cb was killed, or its host went down."
	case r.Reason == breaker.FailedStep:
		return fmt.Sprintf("failed in a step: %s had exit code %d%s.", r.Step, r.ExitCode, shellsMeaning(r.ExitCode))
	case r.Reason == breaker.BadOutput:
		return "failed because of its output" + cmp.Or(quoted(r.Match), ".")
	case r.Signal != "":
		return fmt.Sprintf("was killed by %s (exit code %d).", r.Signal, r.ExitCode)
	}
	return fmt.Sprintf("had exit code %d.", r.ExitCode)
}

func alertMiss(a *breaker.Alert) []string {
	failed, skipped := !a.LastFailure.Time.IsZero(), a.SkipTime.After(a.LastSuccess)
	details := []string{"Why: it was due at " + human.Clock(a.Due) + ", and has not succeeded.", cmp.Or(alertLastSuccess(a), "Last success: never")}
	if a.Reason != breaker.ReasonOverdue {
		details[0] = "Why: " + a.Reason + ", which is too long."
	} else if a.LastSuccess.After(a.Due) { // a stopped timer's service was started by hand
		details[0] = "Why: it has been due since " + human.Clock(a.Due) + "."
	}
	if failed {
		row := fmt.Sprintf("%d in a row", a.Failures)
		if a.Failures == 0 {
			row = "before a reset"
		}
		details = append(details, fmt.Sprintf("Last failure: %s (%s); it %s", human.Clock(a.LastFailure.Time), row, fate(&a.LastFailure)))
	}
	if skipped {
		details = append(details, fmt.Sprintf("Last skip: %s (%s)", human.Clock(a.SkipTime), skipCause(a.SkipReason, a.SkipCause)))
	}
	switch isTimer := a.Job.Kind == breaker.Timer; {
	case !a.RunningSince.IsZero() && isTimer:
		details = append(details, "Its service is still running or restarting, since "+human.Clock(a.RunningSince)+".")
	case !a.RunningSince.IsZero():
		details = append(details, "A run is still going, since "+human.Clock(a.RunningSince)+"; see cb ps.")
	case !failed && !skipped && isTimer && a.ExitCode != 0:
		details = append(details, fmt.Sprintf("Its last run had exit code %d, which ignore-exit counts as no result.", a.ExitCode))
	case !failed && !skipped && isTimer:
		details = append(details, "No run has failed since, but systemd will not start another: "+stalledTimer+".")
	case !failed && !skipped:
		details = append(details, "No run has failed since: the job was not started, or its runs were ignored.")
	}
	return details
}

func alertLastSuccess(a *breaker.Alert) string {
	if a.LastSuccess.IsZero() {
		return ""
	}
	return "Last success: " + human.Clock(a.LastSuccess)
}

func alertNextTry(a *breaker.Alert) string {
	if skipsNoCall(&a.Facts) {
		return "No call is skipped: the job runs whenever it is started."
	}
	return "Next try: " + whenTried(&a.Facts, human.Clock(a.RetryAt))
}

// alertOutput gives the end of the failed run's stdout, and then of its stderr.
func alertOutput(a *breaker.Alert) string {
	if !a.Due.IsZero() && a.LastFailure.Time.IsZero() {
		return "" // the last error is from before the last success
	}
	shown := func(text string) string { return strings.Trim(asDisplayed(withoutHalfACode(text)), "\n") }
	return strings.Trim(shown(a.LastFailure.Output)+"\n"+shown(a.LastError), "\n")
}
