package call

import (
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/config"
)

func TestHintsComeOnceAndOnlyForARuleThatDoesNothing(t *testing.T) {
	const day = 24 * time.Hour
	for name, tt := range map[string]struct {
		flags config.Flags
		apart time.Duration
		want  string
	}{
		"nightly":                        {nil, day, "hint: calls come about 1d apart, so --cooldown 1m skips none at first; --cooldown 1run would pause the job for about 2d"},
		"exactly twice the cooldown":     {config.Flags{"cooldown": "5m"}, 10 * time.Minute, ""},
		"exactly two minutes":            {config.Flags{"cooldown": "1s"}, 2 * time.Minute, "--cooldown 1s skips none"},
		"under two minutes":              {config.Flags{"cooldown": "1s"}, time.Minute, ""},
		"a cooldown in runs":             {config.Flags{"cooldown": "1run"}, day, ""},
		"a job that is only observed":    {config.Flags{"observe": "true"}, day, ""},
		"a window shorter than the gap":  {config.Flags{"window": "1h"}, day, "too few failures fit into --window 1h"},
		"a window that has room for two": {config.Flags{"window": "90s"}, time.Minute, "too few failures fit"},
		"a window that has room for all": {config.Flags{"window": "2m"}, time.Minute, ""},
	} {
		c := newWorld(t, "unused", config.Flags{"threshold": "3"}.WithTicket(tt.flags)).call
		var ev breaker.Event
		var hints []string
		for i := range 6 {
			now := time.Unix(1.8e9, 0).Add(time.Duration(i) * tt.apart)
			op := c.finishOp(1, breaker.Ticket{Generation: ev.Circuit.Generation, Began: now}, breaker.Judged{Outcome: breaker.Failure})
			if i == 3 && ev.Circuit.Outage.Active() { // so that a second outage begins
				ev = ev.Circuit.Apply(&breaker.Reset{}, now)
				op.Ticket.Generation = ev.Circuit.Generation
			}
			ev = ev.Circuit.Apply(&op, now)
			if hint := c.hint(&ev); hint != "" {
				hints = append(hints, hint)
			}
		}
		if len(hints) != min(len(tt.want), 1) || !strings.Contains(strings.Join(hints, ""), tt.want) {
			t.Errorf("%s gives %q, want %q", name, hints, tt.want)
		}
	}
}
