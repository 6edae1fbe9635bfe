package report

import (
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
)

func TestAnAlertSaysWhatBroke(t *testing.T) {
	now := time.Date(2027, 3, 1, 4, 0, 0, 0, time.UTC)
	coloured := strings.Repeat("\x1b[38;5;196mx\x1b[0m", 200)
	for name, tt := range map[string]struct {
		event string
		facts breaker.Facts
		want  string
	}{
		"an outage whose first trial has passed": {
			breaker.EventReminder, breaker.Facts{State: breaker.HalfOpen, Reason: "3 failures in a row"},
			"Why: 3 failures in a row; too few runs have succeeded since",
		},
		"a miss after a reset": {
			breaker.EventOverdue, breaker.Facts{Due: now, LastFailure: breaker.FailedRun{Time: now, ExitCode: 7}},
			"(before a reset); it had exit code 7.",
		},
		"a miss beside a run that hangs": {breaker.EventOverdue, breaker.Facts{Due: now, RunningSince: now}, "A run is still going, since 2027"},
		"the reset of an edited line":    {breaker.EventReset, breaker.Facts{LineGone: true}, "The job had not recovered."},
		"a match that CR redrew": {
			breaker.EventOpened,
			breaker.Facts{Failures: 1, LastFailure: breaker.FailedRun{Time: now, Reason: breaker.BadOutput, Details: breaker.Details{Match: "ERROR\r9%"}}},
			"because of its output: ERROR 9%",
		},
		"output that was cut in a colour code": {breaker.EventOpened, breaker.Facts{Failures: 1, LastError: coloured[8:1032]}, "\n\nxxx"},
		"output that begins like one":          {breaker.EventOpened, breaker.Facts{Failures: 1, LastError: "5m \x1b[1mlate"}, "\n\n5m late"},
	} {
		if got := Alert("j", &breaker.Alert{Event: tt.event, Facts: tt.facts}).String(); !strings.Contains(got, tt.want) {
			t.Errorf("%s: got %q, want %q in it", name, got, tt.want)
		}
	}
}
