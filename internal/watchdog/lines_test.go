package watchdog

import (
	"fmt"
	"testing"
	"time"

	"cb/internal/account"
	"cb/internal/breaker"
	"cb/internal/config"
	"cb/internal/cron/daemon"
	"cb/internal/cron/jobs"
)

// linesOf reads a table whose lines all call one circuit.
func linesOf(t *testing.T, cronName, text string) []*jobs.Job {
	t.Helper()
	t.Setenv("CB_STORE", "/state.db")
	t.Setenv("CB_CONFIG", "/dev/null")
	cron, err := daemon.Find(cronName)
	if err != nil {
		t.Fatal(err)
	}
	tab, err := jobs.NewReader(cron, nil, config.Location{Where: "/state.db"}, nil).Explain(jobs.Table{Text: "SHELL=cb\n" + text, Owner: account.Current()})
	if err != nil {
		t.Fatal(err)
	}
	return tab.Jobs
}

func TestTheScheduleOfLines(t *testing.T) {
	const job = " CB_NAME=a true\n"
	for _, test := range []struct{ cron, text, want string }{
		{"debian", "CRON_TZ=Asia/Tokyo\n30 2 * * *" + job, "{30 2 * * * Europe/Berlin 0s} 1h0m0s"},
		{"busybox", "30 2 */15 * *" + job, "{30 2 15,30 * * unless skipped Europe/Berlin 0s} 1h0m0s"},
		{"cronie", "RANDOM_DELAY=5\nCRON_TZ=Asia/Tokyo\n0~30 2 * * *" + job, "{0 2 * * * Asia/Tokyo 0s} 1h35m0s"},
		{"cronie", "0 4 * * *" + job + "CRON_TZ=Asia/Tokyo\n0 9 * * *" + job, "{0 4 * * *; 0 9 * * * in Asia/Tokyo Europe/Berlin 0s} 1h0m0s"},
		{"debian", "@reboot" + job + "@daily" + job, "{@daily; @reboot Europe/Berlin 0s} 1h0m0s"},
		{"bsd", "@300" + job, "{  5m0s} 1h0m0s"},
	} {
		op := scheduleOfLines(linesOf(t, test.cron, test.text), "Europe/Berlin", time.Now())
		if got := fmt.Sprintf("{%s %s %v} %v", op.Timetable.Cron, op.Timetable.Zone, op.Timetable.Every, op.Grace); got != test.want {
			t.Errorf("%s: %q: got %s, want %s", test.cron, test.text, got, test.want)
		}
	}
}

func TestAPassThatMayNotReadCronsZoneKeepsTheStoredOne(t *testing.T) {
	const line = "0 4 * * * CB_NAME=a true\n"
	for before, want := range map[string]string{
		line:                             "Asia/Tokyo",
		"0 5 * * * CB_NAME=a true\n":     "Asia/Tokyo",
		"CRON_TZ=Europe/Berlin\n" + line: "UTC",
	} {
		stored := scheduleOfLines(linesOf(t, "cronie", before), "Asia/Tokyo", time.Now())
		c := &breaker.Circuit{Name: "a", Schedule: breaker.Schedule{Timetable: stored.Timetable, Version: stored.Version}}
		lines := linesOf(t, "cronie", line)
		p := &plan{keepsZone: true, schedules: map[string][]wanted{"a": {{op: scheduleOfLines(lines, "UTC", time.Now()), line: lines[0].Line, lines: lines}}}}
		if got := p.scheduleOf(c).Timetable; got.Zone != want || got.Cron != "0 4 * * *" {
			t.Errorf("after %q: got %+v, want the zone %s", before, got, want)
		}
	}
}
