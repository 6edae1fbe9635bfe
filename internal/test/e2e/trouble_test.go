package e2e

import (
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

// watched is a home with a crontab "tab", a pager in its config file, and a monitor for the watchdog.
type watched struct {
	*rig.Rig
	pager   *rig.WebPager
	monitor *testbed.Receiver
	heard   int
	remind  string // in the config file
}

func watch(r *rig.Rig) *watched {
	w := &watched{Rig: r, pager: r.WebPager(), monitor: testbed.StartReceiver(r), remind: "1d"}
	w.configure("")
	w.Write("tab", w.table())
	w.pass(0).isWell()
	return w
}

func (w *watched) table() string { return "SHELL=" + rig.Binary + "\n@yearly CB_NAME=job true\n" }

func (w *watched) configure(more string) {
	w.ConfigureAlerts("[defaults]\nalert = %q\nremind = %q\n%s\n", w.pager.Webhook, w.remind, more)
}

// remindAlways makes a reminder due on every pass.
func (w *watched) remindAlways() {
	w.remind = "1ms"
	w.configure("")
}

// passed is what came of a pass.
type passed struct {
	testing.TB
	said   string
	alerts []rig.AlertBody
	ping   string
}

func (w *watched) pass(code int, flags ...string) passed {
	w.Helper()
	pinged := len(w.monitor.Seen())
	p := w.CB(append([]string{"watchdog", "--ping", w.monitor.URL + "/well", "tab"}, flags...)...).Exits(code)
	rig.Equal(w, "pings", len(w.monitor.Seen()), pinged+1)
	alerts := w.pager.Alerts()[w.heard:]
	w.heard += len(alerts)
	ping := path.Base(w.monitor.Seen()[pinged].URL.Path)
	if code != 0 { // a monitor takes an exit code for a failure too
		rig.Equal(w, "the ping", ping, fmt.Sprint(code))
		ping = "fail"
	}
	return passed{w.TB, p.Said.String(), alerts, ping}
}

func (p passed) is(events, ping string, isPrinted bool) {
	p.Helper()
	const form = "events: %q, ping: %s, printed: %v"
	if got := fmt.Sprintf(form, rig.AlertEvents(p.alerts), p.ping, p.said != ""); got != fmt.Sprintf(form, events, ping, isPrinted) {
		p.Fatalf("got %s\nwant "+form+"\n%s", got, events, ping, isPrinted, p.said)
	}
}

func (p passed) isWell() { p.Helper(); p.is("", "well", false) }

// hasTold insists that the trouble lasts, and is no news.
func (p passed) hasTold() { p.Helper(); p.is("", "fail", false) }

func (p passed) tells(phrases ...string) {
	p.Helper()
	p.is("trouble", "fail", true)
	rig.Equal(p, "the circuit", p.alerts[0].Circuit, "")
	rig.AlertHas(p, p.said, phrases...)
	rig.AlertHas(p, p.alerts[0].Text, phrases...)
}

func TestTroubleThatLastsIsToldOnceAndThenReminded(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		phrase string
		code   int
		spoil  func(*watched)
	}{
		{"the config file has a mistake", 0, func(w *watched) { w.configure("treshold = 3") }},
		{"a crontab cannot be read", 125, func(w *watched) { w.Write("tab", strings.Repeat("#\n", 1<<20)) }},
		{"ignores this file", 0, func(w *watched) { w.Write("tab", w.table()+"61 * * * * true\n") }},
	} {
		t.Run(c.phrase, func(t *testing.T) {
			rig.OnEachStore(t, func(r *rig.Rig) {
				w := watch(r)
				c.spoil(w)
				w.pass(c.code).tells(c.phrase)
				w.pass(c.code).hasTold()
				rig.AlertHas(r, r.CB("status", "job").Exits(0).Printed.String(), "@yearly")
				w.configure("")
				w.Write("tab", w.table())
				w.pass(0).isWell()

				c.spoil(w)
				w.pass(c.code).tells(c.phrase) // it is news again
				w.remindAlways()
				w.Write("tab", w.table())
				w.pass(0).isWell()

				c.spoil(w)
				for range 2 {
					w.pass(c.code).tells(c.phrase)
				}
				rig.Equal(r, "circuits", len(r.Circuits()), 1)
			})
		})
	}
}

func TestACrontabThatStopsIsToldOnce(t *testing.T) {
	t.Parallel()
	for text, phrase := range map[string]string{
		"":                           "is gone or empty",
		"@yearly CB_NAME=job true\n": "no longer has cb for its shell",
	} {
		t.Run(phrase, func(t *testing.T) {
			rig.OnEachStore(t, func(r *rig.Rig) {
				w := watch(r)
				w.remindAlways()
				for range 2 {
					w.Write("tab", text)
					w.pass(0).tells(phrase)
					w.pass(0).isWell()
					w.Write("tab", w.table())
					w.pass(0).isWell()
				}
			})
		})
	}
}

func TestASecondShellThatTakesJobsFromCbIsToldOnce(t *testing.T) {
	w := watch(rig.New(t))
	const outside = "SHELL=/bin/sh\n@yearly outside\n"
	w.Write("tab", w.table()+"@yearly CB_NAME=other true\n")
	w.pass(0).isWell()
	w.Write("tab", w.table()+"@yearly CB_NAME=other true\n"+outside)
	w.pass(0).isWell()
	w.Write("tab", w.table()+outside+"@yearly CB_NAME=other true\n")
	w.pass(0).tells("no longer has cb for the shell of 2 jobs")
	w.pass(0).isWell()
}

func TestAMissEndsWithItsLine(t *testing.T) {
	r := rig.New(t)
	pager := r.WebPager()
	for _, table := range []string{"@yearly cb run -n job --schedule 1ms --grace 0 true\n", "@yearly other\n"} {
		r.Write("tab", table)
		for range 2 {
			r.CB("watchdog", "--alert", pager.Webhook, "tab").Exits(0)
		}
	}
	pager.Got("overdue reset")
	rig.Equal(t, "an outage goes on", strings.Contains(r.CB("report", "job").Exits(0).Printed.String(), "ongoing"), false)
}

func TestADeletedCrontabIsToldOnce(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		w := watch(r)
		w.Write("other", strings.Replace(w.table(), "job", "other", 1))
		w.pass(0, "other").isWell()
		must(r, os.Remove(r.Path("other")))
		w.pass(0).tells("other is gone or empty")
		w.pass(0).isWell()
	})
}

func TestTheWatchdogsFlagsWorkWithNoConfig(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		w := &watched{Rig: r, pager: r.WebPager(), monitor: testbed.StartReceiver(r), remind: "1d"}
		w.Write("tab", "")
		w.ConfigureAlerts("[defaults\n")
		w.pass(125, "--alert", w.pager.Webhook).tells("the config file has a mistake")
		w.pass(125, "--alert", w.pager.Webhook).hasTold()
		w.ConfigureAlerts("")
		w.pass(0, "--alert", w.pager.Webhook).isWell()
	})
}

func TestDamageIsToldOnce(t *testing.T) {
	w := watch(rig.New(t))
	w.remindAlways()
	w.Write("state.db", strings.ReplaceAll(w.Read("state.db"), "@yearly", "@damage"))
	w.CB("run", "-n", "job", "true").Exits(0)
	w.pass(0).tells("damaged")
	w.pass(0).isWell()
}

func TestAServerThatIsDownIsRememberedAside(t *testing.T) {
	r := rig.New(t)
	server := r.Redis()
	w := watch(r)
	down := func() passed { return w.pass(125, "--store-timeout", "100ms") }
	for range 2 {
		server.Stop()
		down().tells("store unix://")
		down().hasTold()
		server.Start()
		w.pass(0).isWell()
	}
	server.Stop()
	down().tells("store unix://")
	w.remindAlways()
	down().tells("store unix://")

	w.remind = "1d"
	w.configure("")
	must(t, os.RemoveAll(r.Path(".local")))
	r.Write(".local", "no folder")
	for range 2 { // with nowhere to remember it
		down().tells("store unix://")
	}
}

func TestAStoreThatCannotBeWrittenNamesTheJobs(t *testing.T) {
	check := func(w *watched, spoil, mend func()) {
		w.CB("run", "-n", "late", "--schedule", "1ms", "--grace", "0", "true").Exits(0)
		w.CB("run", "-n", "broken", "--threshold", "1", "--alert", "off", "false").Exits(1)
		spoil()
		w.pass(125).tells("late is overdue", "broken is failing")
		w.pass(125).hasTold()
		mend()
		w.pass(0).is("overdue", "well", true)
	}
	t.Run("file", func(t *testing.T) {
		r := rig.New(t).Stranger()
		must(t, os.Chown(r.Dir, int(r.User.Uid), int(r.User.Gid)))
		mode := func(mode os.FileMode) func() { return func() { must(t, os.Chmod(r.Path("state.db"), mode)) } }
		check(watch(r), mode(0o400), mode(0o600))
	})
	t.Run("redis", func(t *testing.T) {
		r := rig.New(t)
		server := r.Redis()
		replicas := func(n int) func() { return func() { server.Do("config", "set", "min-replicas-to-write", n) } }
		check(watch(r), replicas(1), replicas(0))
	})
}

func TestAnAlertThatWaitsFailsThePing(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		w := watch(r)
		w.pager.Answers(503)
		w.Write("tab", "")
		w.pass(0).is("", "fail", true)
		rig.Equal(r, "the next ping", w.pass(0).ping, "fail")
		r.AlertsWait("trouble")
		w.pager.Answers(200)
		r.CB("alerts", "--send").Exits(0)
		w.pass(0).is("trouble", "well", false)
	})
}

func TestALineThatIsLeftOutIsPrintedOnce(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		w := watch(r)
		w.Write("tab", w.table()+"@reboot true\n@yearly cb run -n away --store /elsewhere.db true\n")
		first := w.pass(0)
		first.is("", "well", true)
		rig.AlertHas(r, first.said, "line 4: not watched", "store")
		rig.Equal(r, "lines", strings.Count(first.said, "\n"), 1)
		w.pass(0).isWell()
	})
}
