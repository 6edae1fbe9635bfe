package report

import (
	"fmt"
	"strings"

	"cb/internal/breaker"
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

// Alert puts an alert into words.
func Alert(name string, a *breaker.Alert) Message {
	var what, output string
	var details []string
	lasted := fmt.Sprintf("The outage (%s) lasted %s, with %s.", a.Reason, length(a.Time.Sub(a.Since)), Plural(a.Skipped, "skip"))
	switch a.Event {
	case breaker.EventOpened:
		what, output = "circuit opened", a.LastError
		details = []string{alertWhy(a), alertNextTry(a)}
	case breaker.EventRecovered:
		what, details = "recovered", []string{lasted}
	case breaker.EventReset:
		what, details = "reset by hand", []string{lasted}
	case breaker.EventTest:
		what, details = "test alert", []string{"Nothing has happened. Alerts about this job arrive here."}
	default:
		what = "still held"
		if a.State != breaker.Held {
			what, output = "still failing", a.LastError
		}
		details = []string{fmt.Sprintf("Why: %s. Since %s, with %s.", a.Reason, Clock(a.Since), Plural(a.Skipped, "skip")), alertNextTry(a)}
	}
	details = append(details, "Time: "+Clock(a.Time))
	for i := range details {
		details[i] = safe(details[i])
	}
	return Message{
		Title:   safe(fmt.Sprintf("%s on %s: %s", name, a.Host, what)),
		Details: strings.Join(details, "\n"),
		Output:  SafeLines(strings.Trim(strings.ReplaceAll(output, "\r\n", "\n"), "\n")),
		Further: safe("More: " + ShellWords("cb", "status", name)),
	}
}

// alertWhy explains the exit codes that cb itself gives to a failure.
func alertWhy(a *breaker.Alert) string {
	const tooSlow, timedOut, killed = 0, 124, 137
	code := fmt.Sprintf("exit code %d", a.ExitCode)
	last := "; the last run had " + code
	switch {
	case a.Reason == code: // of --trip-exit
		last = ""
	case a.ExitCode == tooSlow:
		last = "; the last run was too slow"
	case a.ExitCode == timedOut:
		last += ", which stands for a timeout"
	case a.ExitCode == killed:
		last += ", which stands for a run that was killed or lost"
	}
	return "Why: " + a.Reason + last + "."
}

func alertNextTry(a *breaker.Alert) string {
	switch {
	case !a.RetryAt.IsZero():
		return "Next try: " + Clock(a.RetryAt)
	case a.State == breaker.Held:
		return "Next try: after cb resume or cb reset"
	case a.SkipsLeft > 0:
		return "Next try: after skipping " + Plural(a.SkipsLeft, "more call")
	}
	return "Next try: on the next call"
}
