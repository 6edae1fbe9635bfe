package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"cb/internal/test/testbed"
	"cb/internal/test/testbed/rig"
)

// The page's config file and crontab line are used as they stand, but with local receivers.
func TestAlertsPageMonitorsEveryJob(t *testing.T) {
	r, page := rig.New(t), rig.Doc(t, "docs/alerts.md")
	block := func(pattern string) string {
		return regexp.MustCompile("(?s)```" + pattern + "```").FindStringSubmatch(page)[1]
	}
	pager, monitor := r.WebPager(), r.WebPager()
	monitor.Answer(testbed.Enforcing(t, testbed.Healthchecks))
	config := strings.NewReplacer("https://ntfy.example.com", pager.URL, "https://healthchecks.example.com", monitor.URL).Replace(block("toml\n(.*?)"))
	if strings.Count(config, "://") != strings.Count(config, "://127.0.0.1:") {
		t.Fatalf("the example would reach another machine:\n%s", config)
	}
	r.ConfigureAlerts("%s", config)
	send := block("text\n\\S+ \\* \\* \\* \\* (cb alerts.*?)")

	r.CB("run", "--name", "web/feed", "--", "echo", "fine").Exits(0).Prints("").Says(0)
	pager.Answers(http.StatusServiceUnavailable)
	r.CB("run", "--name", "backup", "--", "sh", "-c", "echo 'tar: /srv/data: Cannot open: No such file or directory' >&2; exit 2").Exits(2).Says(3, "warning")
	rig.Equal(t, "the pings", pingPaths(monitor.Accepted()), "/ping/PING_KEY/web-feed/start /ping/PING_KEY/web-feed /ping/PING_KEY/backup/start /ping/PING_KEY/backup/2")
	r.Sh(send).Exits(1).Prints("").Says(0)
	pager.Answers(http.StatusOK)
	r.Sh(send).Exits(0).Prints("").Says(0)
	sameAlert(t, pager.Accepted()[0], block("text\n(backup on .*?)"))
}

// sameAlert compares a message to ntfy with one in the manual, apart from hashes, hosts and times.
func sameAlert(t *testing.T, got *testbed.Received, want string) {
	t.Helper()
	varying := regexp.MustCompile(`-[0-9a-f]{8}|on \S+:|\S+'s crontab, line \d+|[\d-]+ [\d:]+ UTC`)
	rig.Equal(t, "the message", varying.ReplaceAllString(got.Header.Get("Title")+"\n"+got.Text+"\n", "…"), varying.ReplaceAllString(want, "…"))
}
