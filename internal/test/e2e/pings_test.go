package e2e

import (
	"cmp"
	"net/http"
	"strings"
	"testing"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

// pingPaths gives what each ping added to a pager's URL, with "ok" for nothing.
func pingPaths(pings []*testbed.Received) string {
	var paths []string
	for _, ping := range pings {
		paths = append(paths, cmp.Or(strings.TrimPrefix(ping.URL.Path, "/"+rig.AlertSecret), "ok"))
	}
	return strings.Join(paths, " ")
}

func TestPingsToHealthchecks(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		monitor := r.WebPager()
		monitor.Answer(testbed.Enforcing(r, testbed.Healthchecks))
		seen, rids := 0, map[string]bool{}
		for _, c := range []struct {
			flags, script string
			code          int
			paths, body   string
		}{
			{"-q --ok-exit 24", "echo fine; exit 24", 24, "/start ok", ""},
			{"--ignore-exit 9", "exit 9", 9, "/start /log", "ignored: exit code 9"},
			{"", "echo passed through; exit 3", 3, "/start /3", "failed (exit code 3)"},
			{"--keep-output failures", "echo kept; exit 3", 3, "/start /3", "failed (exit code 3)\nkept\n"},
			{"-q --keep-output none", "echo secret; exit 3", 3, "/start /3", "failed (exit code 3)"},
			{"--fail-on ERR", "echo ERR 17", 1, "/start /fail", "failed because of its output: ERR 17"},
			{"--fail-on ERR --keep-output none", "echo ERR 17", 1, "/start /fail", "failed because of its output"},
			{"-q", "yes | head -c 50000; echo end; exit 4", 4, "/start /4", "failed (exit code 4)\n\n" + strings.Repeat("y\n", 4987) + "end\n"},
			{"--retry 2 --retry-delay 1ms", "exit 5", 5, "/start /5", "failed (exit code 5)"},
			{"--timeout 1ms", "exec sleep 600", 124, "/start /124", "timed out, and was ended after …"},
			{"--slow 1ns --threshold 1", "true", 0, "/start /fail", "took …"},
			{"", "true", rig.Skipped, "/log", "skipped: circuit is open (9 failures in a row); next try at …"},
			{"--fallback true", "true", 0, "/log", "skipped: circuit is open (9 failures in a row); next try at …"},
		} {
			r.Job("--threshold 100 --cooldown 1h --ping "+monitor.Webhook+"?create=1 "+c.flags, c.script).Exits(c.code)
			pings := monitor.Accepted()[seen:]
			rig.Equal(r, c.script+": the pings", pingPaths(pings), c.paths)
			first, last := pings[0].URL.Query(), pings[len(pings)-1]
			if start, isCut := strings.CutSuffix(c.body, "…"); !isCut || !strings.HasPrefix(last.Text, start) {
				rig.Equal(r, c.script+": the body", last.Text, c.body)
			}
			rig.Equal(r, c.script+": the query", last.URL.RawQuery, "create=1&rid="+first.Get("rid"))
			rig.Equal(r, c.script+": the rid is another run's", rids[first.Get("rid")], false)
			seen, rids[first.Get("rid")] = seen+len(pings), true
		}
	})
}

func TestPingsToKuma(t *testing.T) {
	r := rig.New(t)
	monitor := r.WebPager()
	monitor.Answer(testbed.Enforcing(t, testbed.Kuma))
	flags := "--threshold 1 --cooldown 1h --ignore-exit 9 --ping kuma+" + monitor.URL + "/api/push/{name}?status=up&msg=OK&ping="
	r.Job(flags, "exit 0").Exits(0).Says(0)
	r.Job(flags, "exit 9").Exits(9)
	r.Job(flags, "exit 3").Exits(3)
	r.Job(flags, "exit 0").Exits(rig.Skipped)
	var got []string
	for _, ping := range monitor.Seen() {
		got = append(got, ping.URL.Path, ping.URL.Query().Get("status"), ping.URL.Query().Get("msg"))
	}
	rig.Equal(t, "the pings", strings.Join(got, " "), "/api/push/j up OK /api/push/j down failed (exit code 3)")
}

func TestASkipThatKumaIsNotToldOfLeavesItsMissedPing(t *testing.T) {
	r := rig.New(t)
	healthchecks, kuma := r.WebPager(), r.WebPager()
	kuma.Answer(func(http.ResponseWriter, *testbed.Received) int { return http.StatusBadRequest })
	flags := "--min-interval 1h --ping " + healthchecks.Webhook + " --ping kuma+" + kuma.URL + "/api/push/j"
	r.Job(flags, "true").Exits(0)
	r.Job(flags, "true").Exits(rig.Skipped)
	r.CB("status", "--check").Exits(1)
}

func TestPingsKeepTheirOrderAndTheJobDoesNotWait(t *testing.T) {
	r := rig.New(t)
	monitor := r.WebPager()
	letThrough := monitor.Stall()
	p := r.Job("--ping "+monitor.Webhook, "true")
	monitor.AwaitRequests(1)
	until(t, "the run is recorded", func() bool { all := r.Circuits(); return len(all) == 1 && all[0].Totals.Successes == 1 })
	rig.Equal(t, "the pings that are out", pingPaths(monitor.Seen()), "/start")
	letThrough()
	p.Exits(0).Says(0)
	rig.Equal(t, "the pings", pingPaths(monitor.Accepted()), "/start ok")
}

func TestPingsThatFailWarnOnceAndAreNotSentLater(t *testing.T) {
	rig.OnEachStore(t, func(r *rig.Rig) {
		monitor := r.WebPager()
		flags := "--ping " + monitor.Webhook
		monitor.Answers(http.StatusInternalServerError)
		r.Job(flags, "true").Exits(0).Says(1, "warning", monitor.URL, "500")
		rig.Equal(r, "the tries", pingPaths(monitor.Seen()), "/start /start /start ok ok ok")
		monitor.Answers(http.StatusNotFound)
		r.Job(flags, "exit 3").Exits(3).Says(0)
		rig.AlertHas(r, r.CB("status", "j").Exits(0).Printed.String(), "did not arrive")

		monitor.Answers(http.StatusOK)
		r.Job(flags, "true").Exits(0).Says(0)
		rig.Equal(r, "the pings", pingPaths(monitor.Accepted()), "/start ok")
		monitor.Answers(http.StatusNotFound)
		r.Job(flags, "true").Exits(0).Says(1, "404")
	})
}

func TestPingsAreSentWhenTheServerGoesDownDuringTheRun(t *testing.T) {
	r := rig.New(t)
	server, monitor := r.Redis(), r.WebPager()
	_, finish := r.Going("gate", "--store-timeout 1s --ping "+monitor.Webhook, 0)
	server.Stop()
	finish().Says(1, "warning")
	rig.Equal(t, "the pings", pingPaths(monitor.Accepted()), "/start ok")
}
