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
