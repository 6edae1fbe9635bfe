package config

import (
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
)

func TestSchedules(t *testing.T) {
	t.Setenv("TZ", "UTC")
	parse := func(text string) (*Settings, error) {
		flags := given(t, "", "grace=10min splay=2min wait=3min")
		flags[scheduleKey] = text
		return loadHere(flags, Run, Circuit{Name: "j"})
	}
	for text, want := range map[string]breaker.Timetable{
		" 0  4 * * *\t":      {Cron: "0 4 * * *", Zone: "UTC"},
		"CRON_TZ=UTC @daily": {Cron: "@daily", Zone: "UTC"},
		"1d 2h":              {Every: 26 * time.Hour},
		"off":                {},
	} {
		if s, err := parse(text); err != nil || *s.Schedule != want || s.WholeGrace() != 15*time.Minute {
			t.Errorf("%q: got %+v, %v", text, s, err)
		}
	}
	for text, want := range map[string]string{
		"0 0 30 2 *": "never comes", "@reboot": "@reboot", "CRON_TZ=Mars/Base @daily": "time zone", "0 4 * *": "needs 5 fields", "": "--schedule",
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", text, err, want)
		}
	}
}
