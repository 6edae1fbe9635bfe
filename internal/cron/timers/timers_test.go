package timers

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/test/testbed"
)

var must = testbed.Must

// captured is what systemd 252 logged and showed after each of a row of small services had been started.
// Each is named for what it does.
type captured struct {
	entries map[string][]Entry
	units   map[string]properties
	seen    breaker.Moment
}

func capture(t *testing.T) captured {
	journal, err := os.Open("testdata/journal.jsonl")
	must(t, err)
	defer journal.Close()
	shown, err := os.ReadFile("testdata/show.txt")
	must(t, err)
	c := captured{entries: map[string][]Entry{}, units: parseProperties(string(shown))}
	must(t, parseEntries(journal, func(e *Entry) bool {
		if c.seen = later(e.Moment, time.Millisecond); e.event != noEvent {
			c.entries[e.unit] = append(c.entries[e.unit], *e)
		}
		return true
	}))
	return c
}

func later(m breaker.Moment, d time.Duration) breaker.Moment {
	return breaker.Moment{Boot: m.Boot, Uptime: m.Uptime + d, Time: m.Time.Add(d)}
}

func (c captured) service(name string) *Service {
	return new(newService(c.units[name+".service"], c.seen))
}

func describe(runs []Run) string {
	var texts []string
	for _, r := range runs {
		v := r.Judge(&breaker.Judge{})
		text := strings.TrimSpace(fmt.Sprint(v.Outcome, " ", v.Reason))
		if v.ExitCode != 0 {
			text += fmt.Sprint(" ", v.ExitCode)
		}
		if v.Attempts > 1 {
			text += fmt.Sprintf(" after %d attempts", v.Attempts)
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, ", ")
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

var capturedRuns = map[string]string{
	"ok":            "success", // another process has logged a failure in its name
	"bad":           "failure 2, failure 2",
	"simple":        "success, success, skipped guard", // the skip has the ID of the run before
	"simplebad":     "failure 3",
	"maybe":         "skipped guard",
	"execcond":      "skipped guard, skipped guard",
	"assert":        "failure 1",
	"needy":         "failure 1",
	"noenv":         "failure 1",
	"noexec":        "failure 203",
	"pre":           "failure 4",
	"timeout":       "failure timeout 124",
	"killed":        "failure 137",
	"retry":         "success after 3 attempts",
	"giveup":        "failure 1 after 2 attempts, failure 1", // the second start is beyond the start limit
	"waiting":       "",                                      // for its restart
	"remain":        "success",
	"dash":          "success", // ExecStart=-false
	"okcode":        "success", // SuccessExitStatus=75
	"quiet":         "success", // LogLevelMax=notice
	"quietbad":      "failure 1",
	"stopped":       "failure 143",
	"simplestopped": "ignored interrupted",
}

func TestTheJournalGivesEachRunOnce(t *testing.T) {
	c := capture(t)
	for name, want := range capturedRuns {
		entries := c.entries[name+".service"]
		runs, progress := Follow(breaker.Progress{}, entries, c.service(name), true)
		equal(t, name, describe(runs), want)

		again, same := Follow(progress, entries, c.service(name), true)
		equal(t, name+", read again", describe(again), "")
		equal(t, name+"'s progress, read again", same, progress)

		for i, r := range runs { // a pass that is killed has stored the progress of some run
			rest, _ := Follow(r.Progress, entries, c.service(name), true)
			equal(t, fmt.Sprintf("%s after run %d", name, i), describe(rest), describe(runs[i+1:]))
		}
	}
}

func TestAPassMayComeBetweenAnyTwoEntries(t *testing.T) {
	c := capture(t)
	for name, want := range capturedRuns {
		entries := c.entries[name+".service"]
		for cut := 1; cut < len(entries); cut++ {
			// The first pass asked systemctl just before the last entry that it read.
			early := &Service{Seen: later(entries[cut-1].Moment, -1), Restarts: slices.Contains([]string{"retry", "giveup", "waiting"}, name)}
			first, progress := Follow(breaker.Progress{}, entries[:cut], early, true)
			second, _ := Follow(progress, entries[cut:], c.service(name), true)
			equal(t, fmt.Sprintf("%s, cut at %d", name, cut), describe(append(first, second...)), want)
		}
	}
}

func TestARunLastsFromItsFirstAttemptToItsLast(t *testing.T) {
	c := capture(t)
	entries := c.entries["retry.service"]
	runs, _ := Follow(breaker.Progress{}, entries, c.service("retry"), true)
	equal(t, "the start", runs[0].Began, entries[0].Time)
	equal(t, "the end", runs[0].Ended, entries[len(entries)-2].Time)
}

func TestSystemctlStandsInForAJournalThatIsGone(t *testing.T) {
	c := capture(t)
	for name, want := range map[string]string{"ok": "success", "bad": "failure 2", "remain": "success", "maybe": "skipped guard", "waiting": ""} {
		runs, progress := Follow(breaker.Progress{}, nil, c.service(name), false)
		equal(t, name, describe(runs), want)
		runs, _ = Follow(progress, nil, c.service(name), false)
		equal(t, name+", asked again", describe(runs), "")
	}

	c.units["bad.service"]["Result"] = []string{"success"}
	runs, _ := Follow(breaker.Progress{}, nil, c.service("bad"), false)
	equal(t, "after reset-failed", describe(runs), "ignored lost")
}

func TestARunThatARebootCutShort(t *testing.T) {
	c := capture(t)
	entries := c.entries["ok.service"]
	_, going := Follow(breaker.Progress{}, entries[:1], &Service{Seen: c.seen, IsRunning: true}, true)

	// The clock has been set back too.
	rebooted := &Service{Seen: breaker.Moment{Boot: "next", Uptime: 2 * time.Hour, Time: c.seen.Time.Add(-time.Hour)}}
	next := slices.Clone(c.entries["bad.service"][:4])
	for i := range next {
		next[i].Boot, next[i].Uptime, next[i].Time = "next", time.Duration(i+1), rebooted.Seen.Time
	}
	runs, progress := Follow(going, next, rebooted, true)
	equal(t, "with the whole journal", describe(runs), "failure lost 137, failure 2")
	runs, _ = Follow(progress, slices.Concat(entries, next), rebooted, true)
	equal(t, "with both boots read again", describe(runs), "")
	runs, _ = Follow(going, nil, rebooted, false)
	equal(t, "with the journal lost", describe(runs), "ignored lost")
}

func TestWhatATimerWillDo(t *testing.T) {
	c := capture(t)
	table, err := os.ReadFile("testdata/list-timers.json")
	must(t, err)
	next, err := parseNextStarts(table)
	must(t, err)
	timer := func(name, service string, next time.Time) Timer {
		return newTimer(c.units[name+".timer"], c.units[service+".service"], next, c.seen)
	}

	daily := timer("quiet", "quiet", next["quiet.timer"])
	equal(t, "a daily timer's next start", daily.Next, c.seen.Time.Truncate(24*time.Hour).AddDate(0, 0, 1))
	equal(t, "it is active, enabled and not stalled", daily.IsActive && daily.IsEnabled && daily.Stalled.IsZero(), true)
	equal(t, "one of systemd-run is transient", timer("trans", "ok", next["trans.timer"]).IsTransient, true)
	stopped := timer("bad", "bad", next["bad.timer"])
	equal(t, "a stopped one is stalled", !stopped.IsActive && stopped.IsEnabled && !stopped.Stalled.IsZero(), true)

	c.units["simple.timer"]["SubState"] = []string{"elapsed"}
	for _, test := range []struct {
		what, timer, service string
		isStalled            bool
	}{
		{"OnActiveSec= has fired", "dash", "ok", false},
		{"a date has passed", "pre", "ok", false},
		{"a service has only just ended", "quiet", "ok", false},
		{"a service remains active", "quiet", "remain", true},
		{"OnUnitActiveSec= has no run to count from", "simple", "ok", true},
		{"the same, while the service runs", "simple", "waiting", false},
	} {
		equal(t, "stalled when "+test.what, !timer(test.timer, test.service, time.Time{}).Stalled.IsZero(), test.isStalled)
	}
}

func TestWhichServicesRunCB(t *testing.T) {
	for command, want := range map[string]bool{
		"/usr/bin/cb watchdog": true, "cb --config /etc/x run -- job": true, "nice /usr/bin/cb run -- job": true,
		"sh -c cd /srv && cb -c job": true, "tar -cf /backup/etc.tar /etc/cb": false, "/opt/mcb run all": false,
	} {
		program, _, _ := strings.Cut(command, " ")
		shown := properties{"ExecStart": {"{ path=" + program + " ; argv[]=" + command + " ; ignore_errors=no ; pid=0 }"}}
		equal(t, command, newService(shown, breaker.Moment{}).RunsCB, want)
	}
}

func TestAFieldMayBeBytesOrComeTwice(t *testing.T) {
	var got []string
	must(t, parseEntries(strings.NewReader(`{"MESSAGE":[27,255,97]}`+"\n"+`{"MESSAGE":["a",[98]]}`+"\n"+`{"MESSAGE":null}`+"\n"), func(e *Entry) bool {
		got = append(got, e.message)
		return true
	}))
	equal(t, "the messages", got, []string{"\x1b\xffa", "a", ""})
}

func TestALineWithNoInvocationGoesByItsTime(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	lines := transcript{run: &Run{Began: at(10), Ended: at(20), invocation: "this"}, next: at(22), room: 100}
	for _, e := range []Entry{
		{Moment: breaker.Moment{Time: at(24)}, message: "late", invocation: "this"},
		{Moment: breaker.Moment{Time: at(23)}, message: "the next run's"},
		{Moment: breaker.Moment{Time: at(21)}, message: "quick"},
		{Moment: breaker.Moment{Time: at(15)}, message: "systemd's", invocation: "this", isSystemds: true},
		{Moment: breaker.Moment{Time: at(11)}, message: "an earlier attempt's", invocation: "other"},
		{Moment: breaker.Moment{Time: at(9)}, message: "the last run's"},
	} {
		lines.take(&e)
	}
	equal(t, "the output", inOrder(lines.own), "quick\nlate\n")
}

func TestTheSecretsOfAService(t *testing.T) {
	file := t.TempDir() + "/env"
	must(t, os.WriteFile(file, []byte("# it's=\"a comment\nDB_PASSWORD = two words\nAPI_KEY='first-line\nsecond-line'\nHOST=database\n"), 0o600))
	service := newService(properties{
		"Environment":      {`LANG=C.UTF-8 "TOKEN=with a space"`},
		"EnvironmentFiles": {file + " (ignore_errors=no)", "/missing (ignore_errors=yes)"},
		"ExecStart":        {"{ path=dump ; argv[]=dump it's --password=hunter22 ; ignore_errors=no ; pid=0 }"},
	}, breaker.Moment{})
	equal(t, "the masked text", service.Secrets().Text("two words, second-line, database, C.UTF-8, with a space, hunter22"), "***, ***, database, C.UTF-8, ***, ***")
}
