package report_test

import (
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/view/report"
)

func TestAnAlertSaysWhatIsSoOnce(t *testing.T) {
	then := time.Unix(1e9, 0)
	for want, a := range map[string]breaker.Alert{
		"the store was damaged":     {Event: breaker.EventTrouble, Facts: breaker.Facts{Reason: "the store was damaged"}},
		"its circuit was forgotten": {Event: breaker.EventReset, Facts: breaker.Facts{LineGone: true, Relayed: "job"}},
		"it has been due since":     {Event: breaker.EventReminder, Facts: breaker.Facts{Reason: breaker.ReasonOverdue, Due: then, LastSuccess: then.Add(time.Hour)}},
	} {
		if text := report.Alert("job", &a).String(); strings.Count(text, want) != 1 {
			t.Errorf("want %q once in:\n%s", want, text)
		}
	}
}

func TestARecoveryCountsSkipsOnlyIfThereWereAny(t *testing.T) {
	for skips, want := range map[int]string{0: "lasted 1h.", 2: "lasted 1h, with 2 skips."} {
		a := breaker.Alert{Event: breaker.EventRecovered}
		a.Since, a.Time, a.Skipped = time.Unix(1e9, 0), time.Unix(1e9, 0).Add(time.Hour), skips
		if text := report.Alert("job", &a).String(); !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
	ev := breaker.Event{}
	ev.Ended.Since, ev.Time = time.Unix(1e9, 0), time.Unix(1e9, 0).Add(time.Hour)
	if got, want := report.Recovered(&ev), "recovered after 1h"; got != want {
		t.Errorf("cb's line is %q, want %q", got, want)
	}
}
