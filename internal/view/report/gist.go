package report

import (
	"slices"
	"strings"

	"cb/internal/breaker"
	"cb/internal/human"
)

// Gist is as much of an alert's cause as a digest has room for, on one line. The end matters most.
func Gist(a *breaker.Alert) string {
	const mostLines = 3 // a program's last words are often only that it gives up
	_, _, output := alertWords(a)
	lines := slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.HasPrefix(line, "(from /")
	})
	lines = lines[max(len(lines)-mostLines, 0):]
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	last := &a.LastFailure
	outputTellsAll := len(lines) > 0 && last.Reason == "" && last.Signal == "" && last.ExitCode <= breaker.CodeSignal
	if why := briefWhy(a); why != "" && !outputTellsAll {
		lines = append(lines, why)
	}
	return human.Safe(strings.Join(lines, " / "))
}

func briefWhy(a *breaker.Alert) string {
	isMiss, skipped := a.Event != breaker.EventRecovered && !a.Due.IsZero(), a.SkipTime.After(a.LastSuccess)
	switch {
	case a.Event == breaker.EventRecovered, a.Event == breaker.EventReset, a.Event == breaker.EventTrouble:
		return ""
	case isMiss && a.Reason != breaker.ReasonOverdue:
		return a.Reason
	case !a.LastFailure.Time.IsZero():
		return "it " + strings.TrimSuffix(ending(&a.LastFailure), ".")
	case !isMiss:
		return a.Reason
	case !a.RunningSince.IsZero():
		return "a run is still going"
	case skipped:
		return "skipped: " + skipCause(a.SkipReason, a.SkipCause)
	case a.Job.Kind == breaker.Timer && a.ExitCode != 0:
		return "its last run was ignored"
	case a.Job.Kind == breaker.Timer:
		return stalledTimer
	}
	return "it was not started"
}
