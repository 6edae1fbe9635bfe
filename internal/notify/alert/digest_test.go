package alert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"cb/internal/breaker"
	"cb/internal/notify/destination"
	"cb/internal/test/testbed"
)

func entry(circuit, host, event, output string) Entry {
	return Entry{circuit, &breaker.Alert{Event: event, Host: host, Facts: breaker.Facts{LastError: output, Since: time.Unix(1e9, 0)}}}
}

func TestWhatADigestSays(t *testing.T) {
	to, err := destination.Parse("smtp://h/?to=a@b")
	testbed.Must(t, err)
	entries := []Entry{
		entry("backup", "db1", breaker.EventOverdue, "first\n  last\n"), entry("a\nb", "db1", breaker.EventOverdue, ""), entry("backup", "db1", breaker.EventRecovered, "old"),
	}
	m := Digests(&to, entries)[0].message
	if want := "3 alerts on db1: 2 overdue, 1 recovered\nbackup: overdue | first / last\na\\nb: overdue\nbackup: recovered\nMore: cb status --failing"; m.String() != want || !m.urgent {
		t.Errorf("the digest is %+v, want %q", m, want)
	}
	if later := newMessage("backup", entries[2].Alert); !slices.Contains(m.threads, later.threads[0]) {
		t.Errorf("the digest is not in the thread %s", later.threads)
	}
	m = Digests(&to, append(entries, entry("feed", "web1", breaker.EventOpened, "")))[0].message
	if m.Title != "4 alerts on 2 hosts: 2 overdue, 1 failing, 1 recovered" || !strings.Contains(m.Details, "\nfeed on web1: ") {
		t.Errorf("the digest for two hosts is %q", m)
	}
}

func TestDigestsAreFullAndNameEveryJobInOrder(t *testing.T) {
	for url, service := range map[string]testbed.Service{
		"ntfy+https://example.com/ops": testbed.NtfyTopic, "discord+https://example.com/api/webhooks/1/t": testbed.Discord,
		"slack+https://example.com/services/T/B/t": testbed.Slack, "slack+https://example.com/hooks/key": testbed.Mattermost,
	} {
		to, err := destination.Parse(url)
		testbed.Must(t, err)
		var entries []Entry
		for i := range 500 {
			entries = append(entries, entry(fmt.Sprintf("job%03d <!here> @all ``` é&", i), "db1", breaker.EventOverdue, strings.Repeat("<é", 200)))
		}
		limit, render := layout(&to)
		next := 0
		for _, digest := range Digests(&to, entries) {
			r, err := digest.message.request(&to)
			testbed.Must(t, err)
			testbed.Must(t, service(received(t, r)))
			text := string(r.body)
			for range digest.Entries {
				var named bool
				if _, text, named = strings.Cut(text, fmt.Sprintf("job%03d", next)); !named {
					t.Fatalf("%s lacks job %d", url, next)
				}
				next++
			}
			const longestLine = 70
			if size := len(render(digest.message.Message)); size > limit || next < len(entries) && size < limit-longestLine {
				t.Errorf("%s gets a message of %d bytes", url, size)
			}
		}
		if next != len(entries) {
			t.Errorf("%s hears of %d jobs", url, next)
		}
	}
}

func TestADigestGivesTheCauseOfEachKindOfTrouble(t *testing.T) {
	to, err := destination.Parse("smtp://h/?to=a@b")
	testbed.Must(t, err)
	then := time.Unix(1e9, 0)
	failure := breaker.FailedRun{Time: then, ExitCode: 2}
	for want, facts := range map[string]breaker.Facts{
		"Access denied":                  {LastFailure: failure, LastError: "Access denied\n(from /var/log/job.log)\n"},
		"No space left / tar: giving up": {LastFailure: failure, LastError: "No space left\n\ntar: giving up\n"},
		"it had exit code 2":             {LastFailure: failure},
		"a run has gone on for 3h":       {Reason: "a run has gone on for 3h"},
		"skipped: guard: a test or a condition kept its work from running":                 {SkipTime: then, SkipReason: breaker.SkipGuard},
		"the timer is stopped or has no next start, or its service waits for another unit": {Job: breaker.Job{Kind: breaker.Timer}},
		"it failed in a step: job had exit code 127, which a shell gives for a program that it cannot find": {
			LastFailure: breaker.FailedRun{Time: then, ExitCode: 127, Reason: breaker.FailedStep, Step: "job"},
		},
		"it was not started":                                         {},
		"Killed / it had exit code 137":                              {LastFailure: breaker.FailedRun{Time: then, ExitCode: breaker.CodeKilled}, LastError: "Killed\n"},
		"skipped: guard: mountpoint /mnt kept its work from running": {SkipTime: then, SkipReason: breaker.SkipGuard, SkipCause: "mountpoint /mnt"},
	} {
		facts.Due, facts.Reason = then, cmp.Or(facts.Reason, breaker.ReasonOverdue)
		entries := []Entry{{"job", &breaker.Alert{Event: breaker.EventOverdue, Facts: facts}}}
		if got := Digests(&to, entries)[0].message.Details; got != "job: overdue | "+want {
			t.Errorf("the line is %q, want the cause %q", got, want)
		}
	}
}
